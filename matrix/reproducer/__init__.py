"""Writes one failure out as a folder that needs only its stack's packages."""
