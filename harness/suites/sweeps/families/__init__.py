"""The sweeps, one module for each family."""
