"""Reads the built trees of `--tree`, which are never written to, and chooses the cells that run them."""
