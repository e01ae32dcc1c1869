"""Keeps once, by hard links, the files that several layers hold, such as the packages that stacks repeat."""

from __future__ import annotations

import filecmp
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_SMALLEST = 2048  # bytes. Below it, comparing costs more time than the space is worth


def link_repeats(root: Path, built: Sequence[Path]) -> None:
    """Each file of `root` that a built layer holds at the same place becomes a link to that one.

    All bytes are compared, so a layer that has been damaged passes nothing on.
    """
    spare = root.with_name("link")
    for folder, _, names in os.walk(root):
        alike = [there for other in built if (there := other / Path(folder).relative_to(root)).is_dir()]
        for name in names if alike else ():
            _link_to_equal(Path(folder, name), [there / name for there in alike], spare)


def _link_to_equal(file: Path, candidates: Sequence[Path], spare: Path) -> None:
    status = file.lstat()
    if not stat.S_ISREG(status.st_mode) or status.st_size < _SMALLEST:
        return
    for candidate in candidates:
        with suppress(OSError):  # it is not there, or this file system has no hard links
            if candidate.lstat().st_mode == status.st_mode and filecmp.cmp(file, candidate, shallow=False):
                spare.hardlink_to(candidate)
                spare.replace(file)
                return
