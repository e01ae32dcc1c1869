"""The `sitecustomize` of a cell with a built tree: every Python of the cell runs it first.

The host copies this file, and never imports it.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
from pathlib import Path

_BROKEN = 3  # tvm-matrix's exit code for a cell that has failed


class LibraryCheck:
    """Opens the tree's libraries just before TVM does, as TVM would go on without its compiler in silence."""

    def __init__(self, libraries: list[tuple[str, str]], needs_ffi: bool) -> None:
        self._libraries = libraries
        self._needs_ffi = needs_ffi

    def find_spec(self, name: str, *_: object) -> None:
        if name != "tvm" or os.environ.get("TVM_USE_RUNTIME_LIB"):
            return
        import ctypes

        opening = "tvm-ffi"
        try:
            if self._needs_ffi:
                importlib.import_module("tvm_ffi")
            for path, mode in self._libraries:
                opening = Path(path).name
                ctypes.CDLL(path, getattr(ctypes, mode))
        except (ImportError, OSError) as error:
            remedy = "Build it again, and install its own tvm-ffi in it: see docs/trees.md."
            print(f"error: the tree's {opening} does not load: {error}\n{remedy}", file=sys.stderr)
            raise SystemExit(_BROKEN) from error


def start(settings: str) -> None:
    importlib.import_module(
        "harness.machine.emulation"
    ).start()  # as the harness's sitecustomize, which this hides
    tree = json.loads(settings)
    # A child is started as sys.executable, and so without the loader and the folders that the tree needs.
    if "tvm_matrix_tree" not in sys._xoptions:
        os.execv(tree["python"][0], [*tree["python"], *sys.orig_argv[1:]])
    sys.meta_path.insert(0, LibraryCheck(tree["libraries"], tree["needs_ffi"]))


if __name__ == "sitecustomize" and "TVM_MATRIX_TREE" in os.environ:
    start(os.environ["TVM_MATRIX_TREE"])
