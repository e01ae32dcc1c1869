"""Turns the bytes of a user's text file into text. Only the host reads such files."""

from __future__ import annotations


def decode(data: bytes, errors: str = "strict") -> str:
    """The text as UTF-8, or as the UTF-16 that its byte order mark names, which PowerShell's `>` writes."""
    import webencodings  # here, since a cell imports this module too, and has only its locked packages

    return str(webencodings.decode(data, "utf-8", errors)[0])
