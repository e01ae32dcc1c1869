"""Notices when an image's files have changed in the daemon's storage, which the daemon itself does not.

A container sums up the names, sizes and times of each layer's files. The first sum is kept in the cache as
the layer's seal, and later ones must equal it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from matrix.cells import launch
from matrix.engines import STDOUT, Process
from matrix.engines.images import Image
from matrix.host.files import write_atomically

FORMAT = 2  # of the sums
_PATIENCE = 600  # seconds for one layer, under QEMU on a cold disk
_SUM_UP = """
import os, sys, zlib
for top in sys.argv[1:]:
    total = 0
    for folder, _, names in os.walk(top):
        for name in names:
            status = os.lstat(f"{folder}/{name}")
            total += zlib.crc32(f"{folder}/{name} {status.st_size} {status.st_mtime_ns}".encode())
    print(f"{total:016x}", flush=True)
"""


class Seals:
    """The checksums of a daemon's images, as they were when each was first used."""

    def __init__(self, place: Callable[[Image], Path]) -> None:
        """`place` names the file of an image's seal."""
        self._place = place
        self._sound: set[str] = set()

    def first_damaged(self, images: Sequence[Image], start: Callable[[list[str]], Process]) -> Image | None:
        """`start` runs the Python of the last image, with these arguments."""
        doubtful = [image for image in images if image.tag not in self._sound]
        if not doubtful:
            return None
        sums = _sums(doubtful, start) or _sums(doubtful, start)  # someone may have removed the container
        if not sums:
            # Python itself is damaged, if it has ever run. If not, the cell's self-check will show why.
            python = next(image for image in images if image.layer.kind == "python")
            return doubtful[0] if python in doubtful and self._read(python) else None
        for image, found in zip(doubtful, sums, strict=True):
            if not (sealed := self._read(image)):
                write_atomically(self._place(image), found)
            elif sealed != found:
                return image
            self._sound.add(image.tag)
        return None

    def _read(self, image: Image) -> bytes:
        """A seal that is itself damaged counts as none."""
        with suppress(FileNotFoundError):
            if re.fullmatch(rb"[0-9a-f]{16}", seal := self._place(image).read_bytes()):
                return seal
        return b""


def _sums(images: Sequence[Image], start: Callable[[list[str]], Process]) -> list[bytes]:
    # The rest of the root folder is the daemon's.
    places = ["/lib64" if image.layer.kind == "os" else launch.in_image(image.layer) for image in images]
    tops = [
        f"..{place}" for place in places
    ]  # from /tmp: QEMU looks for an absolute path in its guest's files
    printed = b""
    with closing(start(["-IS", "-c", _SUM_UP, *tops])) as process:
        while piece := process.read(_PATIENCE):
            printed += piece[1] if piece[0] == STDOUT else b""
    return printed.split() if printed.count(b"\n") == len(images) else []
