"""Hashes of large files, each read again only when the file has been touched."""

from __future__ import annotations

import hashlib
import re
import time
from contextlib import suppress
from pathlib import Path

from matrix.cells.layer import Copy
from matrix.host.files import key_of, write_atomically

_CLOCK_TICK = 2_000_000_000  # nanoseconds within which a file system may give two writes the same time


class Digests:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def copy_of(self, source: Path, name: str) -> Copy:
        """The time of the last change of status is in the key, since no program can set that one back."""
        status = source.stat()
        state = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        remembered = self._folder / f"digest-{key_of(bytes(source.resolve()), state)}"
        with suppress(FileNotFoundError):
            if re.fullmatch(rb"[0-9a-f]{64}", known := remembered.read_bytes()):
                return Copy(name, known.decode(), status.st_size, source)
        settled = time.time_ns() - status.st_ctime_ns > _CLOCK_TICK
        with source.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        if settled:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_atomically(remembered, sha256.encode())
        return Copy(name, sha256, status.st_size, source)
