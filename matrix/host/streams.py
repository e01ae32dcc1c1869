"""Standard output and error that outlive their reader, so that `| head` changes no exit code."""

from __future__ import annotations

import io
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _ForgivingFile(io.FileIO):
    def write(self, data: ReadableBuffer, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:  # the reader has seen enough
            return memoryview(data).nbytes


def forgive_closed_pipes() -> None:
    if sys.stdout is sys.__stdout__ and sys.stdout:
        sys.stdout = _forgiving(sys.stdout)
    if sys.stderr is sys.__stderr__ and sys.stderr:
        sys.stderr = _forgiving(sys.stderr)


def _forgiving(stream: TextIO) -> TextIO:
    if stream.isatty():
        return stream
    stream.flush()
    file = io.BufferedWriter(_ForgivingFile(stream.fileno(), "w", closefd=False))
    # A file's name need not be text in the stream's encoding.
    errors = "backslashreplace" if stream.errors == "strict" else stream.errors
    return io.TextIOWrapper(file, stream.encoding, errors, line_buffering=True)
