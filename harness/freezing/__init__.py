"""Turns models and inputs into frozen cases, so that every cell gets the same bytes."""
