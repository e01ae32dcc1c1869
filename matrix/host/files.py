"""Writing and naming files safely."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from reports.files import replacing


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    with replacing(path) as file:
        file.write(data)


def key_of(*parts: Any) -> str:
    """A short name for some content."""
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="deterministic")).hexdigest()[:16]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_tree(folder: Path) -> dict[str, bytes]:
    """The files below a folder by relative path, bytecode aside."""
    paths = (
        path for path in sorted(folder.rglob("*")) if "__pycache__" not in path.parts[len(folder.parts) :]
    )
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.is_file()}


def size_of(path: Path) -> int:
    """A file that has several links counts in equal parts. Another command may be changing it meanwhile."""
    inside = (Path(root, name) for root, _, names in os.walk(path) for name in names)
    size = 0
    for file in inside if path.is_dir() else [path]:
        with suppress(FileNotFoundError):
            status = file.lstat()
            size += status.st_size // max(1, status.st_nlink)
    return size


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
