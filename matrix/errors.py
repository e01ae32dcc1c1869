"""The errors that end a command. `main` catches them, prints the message and exits with the code."""

from __future__ import annotations

import difflib
import errno
from collections.abc import Iterable

SPACE_REMEDY = (
    "Free some space (see `tvm-matrix clean`), select fewer cells, or set TVM_MATRIX_CACHE to another disk."
)


class MatrixError(Exception):
    """An error that ends a command. The message gives the cause and the next step."""

    exit_code: int


class UsageError(MatrixError):
    """The call, the configuration or an input file is wrong."""

    exit_code = 2


class BrokenError(MatrixError):
    """A cell, an engine or the machine failed."""

    exit_code = 3


def unknown(kind: str, word: str, known: Iterable[str], where: str = "") -> UsageError:
    """The error for a mistyped word, with the nearest real one."""
    names = sorted(known)
    nearest = difflib.get_close_matches(word, names, n=1)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    prefix = f"{where}: " if where else ""
    return UsageError(f"{prefix}unknown {kind} {word!r}. {hint}Choose from: {', '.join(names)}.")


def from_system(error: OSError) -> BrokenError:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    remedy = f"The disk is full. {SPACE_REMEDY}" if full else "Put that right, and run the command again."
    return BrokenError(f"{error}. {remedy}")
