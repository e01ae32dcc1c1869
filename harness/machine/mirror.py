"""Lays files over a copy of a layer that is made of links, so that only the changed folders are real.

An import hook would not do: TVMScript reads its functions' source from disk, and tests start other Pythons.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

BASE = ".base"  # a layer's link to its base, which lies elsewhere in an image than in the cache


def show_base(root: Path) -> None:
    _link_entries(root, root)


def make_room(root: Path, names: Iterable[str]) -> None:
    """Take these files and their bytecode out of what is shown. Their folders become real."""
    for name in names:
        file = root / name
        # Bytecode that is written into a linked __pycache__ would land in the base.
        for folder in reversed((Path(name).parent / "__pycache__" / "_").parents[:-1]):
            _make_real(root, root / folder)
        for stale in (file, *(file.parent / "__pycache__").glob(f"{file.stem}.*.pyc")):
            stale.unlink(missing_ok=True)


def _make_real(root: Path, folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink()
        folder.mkdir()
        _link_entries(root, folder)
    else:
        folder.mkdir(exist_ok=True)


def _link_entries(root: Path, folder: Path) -> None:
    for entry in (root / BASE / folder.relative_to(root)).iterdir():
        if folder / entry.name != root / BASE:  # the base may have a base of its own
            (folder / entry.name).symlink_to(os.path.relpath(entry, folder))
