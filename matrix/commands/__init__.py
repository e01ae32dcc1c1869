"""The commands other than run and verify."""
