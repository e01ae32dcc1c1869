"""Reads the user's own cases on the host, so that bad input is refused before any cell is built."""
