"""Lays a patch layer over the installed tvm package, without touching the package's own layer."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import shutil
import sys
import tempfile
from pathlib import Path


def lay_over() -> list[str]:
    """Put the patched package first on the path, and return the changed and deleted paths.

    The package is mirrored with links, and only the folders that hold a change are real. An import hook would
    not do: TVMScript reads its functions' source from disk.
    """
    if "TVM_MATRIX_PATCH" not in os.environ:
        return []
    layer = Path(os.environ["TVM_MATRIX_PATCH"])
    spec = importlib.util.find_spec("tvm")
    assert spec and spec.origin  # noqa: PT018
    site = Path(spec.origin).parent.parent
    mirror = Path(tempfile.mkdtemp())
    _link_entries(site, mirror)  # libraries are found relative to the package, some of them beside it
    paths = []
    for action in ("changed", "deleted"):
        for file in sorted(path for path in (layer / action).rglob("*") if path.is_file()):
            relative = file.relative_to(layer / action)
            target = mirror / "tvm" / relative
            for folder in reversed((Path("tvm") / relative.parent / "__pycache__" / "_").parents):
                _make_real(mirror / folder)
            for stale in (target, *(target.parent / "__pycache__").glob(f"{target.stem}.*.pyc")):
                stale.unlink(missing_ok=True)
            if action == "changed":
                shutil.copyfile(file, target)
            paths.append(relative.as_posix())
    sys.path[sys.path.index(str(site))] = str(mirror)
    importlib.invalidate_caches()
    return paths


def hashes(paths: list[str]) -> dict[str, str | None]:
    """What the loaded tvm package holds at these paths: a SHA-256, or None for no file."""
    package = Path(sys.modules["tvm"].__path__[0])
    files = {path: package / path for path in paths}
    return {
        path: hashlib.sha256(f.read_bytes()).hexdigest() if f.exists() else None for path, f in files.items()
    }


def _make_real(folder: Path) -> None:
    original = folder.readlink() if folder.is_symlink() else None
    if original:
        folder.unlink()
    folder.mkdir(exist_ok=True)
    if original:
        _link_entries(original, folder)


def _link_entries(source: Path, target: Path) -> None:
    for entry in source.iterdir():
        (target / entry.name).symlink_to(entry)
