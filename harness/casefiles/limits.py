"""Limits on a case's size, and the checks that every file passes before it is parsed."""

from __future__ import annotations

import stat
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from pathlib import Path

from harness.cases import CaseError

MIB = 1 << 20
MODEL_BYTES = 1536 * MIB  # with its weights; protobuf itself stops at 2 GiB
TEXT_BYTES = 64 * MIB  # a model in a text format
DATA_BYTES = 512 * MIB  # all inputs and stored outputs of one case, unpacked
SOURCE_BYTES = 16 * MIB  # a case.py, a script or a saved issue
WHOLE_FOLDER_BYTES = 64 * MIB  # beyond this, code gets only the files that it names
ARCHIVE_FILES, ARCHIVE_BYTES = 10_000, 2048 * MIB  # unpacked
_MAX_RANK = 32  # NumPy 1's

_LFS = b"version https://git-lfs."
_PAGES = (b"<!doctype html", b"<html")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns the system's refusal of a file at or near this path into a CaseError."""
    try:
        yield
    except OSError as error:
        where = error.filename or path
        raise CaseError(f"{where}: {error.strerror}. Check the path and its permissions.") from None


def check_size(file: Path, what: str, size: int, limit: int) -> None:
    if size > limit:
        raise CaseError(
            f"{file}: {what} would take {-(-size // MIB):,} MiB, and the limit is {limit // MIB:,} MiB. "
            "Cut the case down to the part that shows the fault."
        )


def check_ranks(file: Path, shapes: Iterable[Sized]) -> None:
    if any(len(shape) > _MAX_RANK for shape in shapes):
        raise CaseError(f"{file}: an input has over {_MAX_RANK} dimensions, NumPy's limit. Merge some.")


def check_file(file: Path, limit: int) -> None:
    """Refuse what is missing, empty or too large, and what a failed download leaves in a file's place."""
    with reading(file):
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise CaseError(f"{file}: it is not a regular file. Save its content to one.")
        with file.open("rb") as stream:
            head = stream.read(256).removeprefix(b"\xef\xbb\xbf").lstrip()
    if not status.st_size:
        raise CaseError(f"{file}: the file is empty. Save or download it again.")
    if head.startswith(_LFS):
        raise CaseError(f"{file}: this is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    if head.lower().startswith(_PAGES):
        raise CaseError(f"{file}: this is a web page, not the file itself. Download the raw file.")
    check_size(file, "the file", status.st_size, limit)


def read_bytes(file: Path, limit: int) -> bytes:
    check_file(file, limit)
    return file.read_bytes()
