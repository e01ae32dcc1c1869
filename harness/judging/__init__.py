"""Decides whether a difference between TVM and a reference is a bug or rounding."""
