"""Hashes of large files, each read again only when the file has been touched."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from pathlib import Path

from matrix.host.files import key_of, sha256_of, write_atomically

_CLOCK_TICK = 2_000_000_000  # nanoseconds within which a file system may give two writes the same time


def cached_sha256(file: Path, cache: Path) -> str:
    """The time of the last change of status is in the key, since no program can set that one back."""
    status = file.stat()
    state = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    remembered = cache / f"digest-{key_of(bytes(file.resolve()), state)}"
    with suppress(FileNotFoundError):
        if re.fullmatch(rb"[0-9a-f]{64}", known := remembered.read_bytes()):
            return known.decode()
    settled = time.time_ns() - status.st_ctime_ns > _CLOCK_TICK
    sha256 = sha256_of(file)
    if settled:
        write_atomically(remembered, sha256.encode())
    return sha256
