"""A layer as a Docker build context, streamed so that no copy of it is written on this side.

The layer is a tar inside the context's tar, which the daemon adds three times as fast as a folder.
"""

from __future__ import annotations

import os
import stat
import tarfile
from collections.abc import Iterator
from pathlib import Path

from harness.machine.mirror import BASE
from matrix.cells import launch
from matrix.cells.layer import Layer
from matrix.config import DOCKER

_END = bytes(2 * tarfile.BLOCKSIZE)
# containerd takes a whole second for a truncated time, and then compares the file's bytes at each build step.
_TIME = 1_000_000_000.5


def dockerfile() -> bytes:
    return (DOCKER / "Dockerfile").read_bytes()


def stream(folder: Path, layer: Layer) -> Iterator[bytes]:
    """The context in which the layer, built in `folder`, lands at its place in the image."""
    entries = list(_entries(folder, layer))
    size = sum(len(header) + length + len(_padding(length)) for header, _, length in entries) + len(_END)
    recipe = dockerfile()
    pending = bytearray(_header("Dockerfile", size=len(recipe)) + recipe + _padding(len(recipe)))
    pending += _header("layer.tar", size=size)
    for header, path, length in entries:
        pending += header
        if length:
            with path.open("rb") as file:
                while block := file.read(1 << 22):
                    pending += block
                    if len(pending) >= 1 << 22:
                        yield bytes(pending)
                        pending.clear()
            pending += _padding(length)
    yield bytes(pending) + _END + _END


def _entries(folder: Path, layer: Layer) -> Iterator[tuple[bytes, Path, int]]:
    """All belongs to root and is readable by all, whatever the user's umask was."""
    place = launch.in_image(layer)
    for parent in reversed((place / "_").parents[:-1]):
        yield _header(str(parent.relative_to("/")), tarfile.DIRTYPE, 0o755), folder, 0
    for root, folders, files in os.walk(folder):
        for path in (Path(root, name) for name in sorted(folders + files)):
            name = str(place.relative_to("/") / path.relative_to(folder))
            status = path.lstat()
            if layer.base and path == folder / BASE:
                yield _header(name, tarfile.SYMTYPE, 0o777, link=str(launch.in_image(layer.base))), path, 0
            elif stat.S_ISLNK(status.st_mode):
                yield _header(name, tarfile.SYMTYPE, 0o777, link=str(path.readlink())), path, 0
            elif stat.S_ISDIR(status.st_mode):
                # A tmpfs takes the mode of the folder that it covers.
                yield _header(name, tarfile.DIRTYPE, 0o1777 if name == "tmp" else 0o755), path, 0
            else:
                mode = 0o755 if status.st_mode & stat.S_IXUSR else 0o644
                yield _header(name, mode=mode, size=status.st_size), path, status.st_size


def _header(
    name: str, kind: bytes = tarfile.REGTYPE, mode: int = 0o644, size: int = 0, link: str = ""
) -> bytes:
    info = tarfile.TarInfo(name)
    info.type, info.mode, info.size, info.linkname = kind, mode, size, link
    info.mtime = _TIME
    return info.tobuf(tarfile.PAX_FORMAT)


def _padding(length: int) -> bytes:
    return bytes(-length % tarfile.BLOCKSIZE)
