"""Reads a case.py. The host checks its syntax, and never runs it."""

from __future__ import annotations

import codecs
import importlib.util
import warnings

from matrix.casefiles import limits
from matrix.casefiles.discovery import CaseFile
from matrix.errors import UsageError


def read(case: CaseFile) -> str:
    """The source, with no BOM and with LF line ends."""
    data = limits.read_bytes(case.file, limits.SOURCE_BYTES)
    try:
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # what PowerShell's > writes
            source = data.decode("utf-16").replace("\r\n", "\n")
        else:
            source = importlib.util.decode_source(data)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise UsageError(f"{case.file}: its text cannot be decoded: {error}. Save it as UTF-8.") from None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, "<case.py>", "exec", dont_inherit=True)
    except SyntaxError as error:
        where = f" at line {error.lineno}" if error.lineno else ""
        raise UsageError(f"{case.file}: syntax error{where}: {error.msg}. Correct the file.") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise UsageError(f"{case.file}: Python cannot parse it: {error}. Correct the file.") from None
    return source
