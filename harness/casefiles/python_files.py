"""Reads a user's Python. The host checks its syntax, and never runs it. Standard library only."""

from __future__ import annotations

import importlib.util
import re
import warnings
from pathlib import Path

from harness.casefiles import companions, limits
from harness.casefiles.folders import head_text
from harness.cases import CaseError
from harness.text import decode

NEVER_RUN = ("__init__.py", "conftest.py", "setup.py", "noxfile.py")
# In a notebook too, and in TVMScript as it is printed.
IMPORTS_TVM = re.compile(r"""(^|[;"])[ \t]*(from|import)[ \t]+([\w. ]+,[ \t]*)*tvm\b|@[ITR]\.\w+""", re.M)


def uses_tvm(file: Path) -> bool:
    """Whether Python imports TVM, itself or through a module beside it."""
    code = companions.imported_code(file, head_text(file, limits.SOURCE_BYTES))
    return any(IMPORTS_TVM.search(source.decode()) for source in code.values())


def read(file: Path) -> str:
    """The source, with no BOM and with LF line ends."""
    data = limits.read_bytes(file, limits.SOURCE_BYTES)
    try:
        source = _text(data)
    except (UnicodeError, LookupError) as error:
        raise CaseError(f"{file}: its text cannot be decoded: {error}. Save it as UTF-8.") from None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, file.name, "exec", dont_inherit=True)
    except SyntaxError as error:
        where = f" at line {error.lineno}" if error.lineno else ""
        raise CaseError(f"{file}: syntax error{where}: {error.msg}. Correct the file.") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise CaseError(f"{file}: Python cannot parse it: {error}. Correct the file.") from None
    return source


def _text(data: bytes) -> str:
    """As Python reads it, with its `coding:` line. What Python refuses may still be UTF-16."""
    try:
        return importlib.util.decode_source(data)
    except (SyntaxError, UnicodeError):
        return re.sub(r"\r\n?", "\n", decode(data))
