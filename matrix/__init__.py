"""The host side: cells, layers, engines, scheduling, expectations and the command line."""
