"""The Python of a stack's released TVM, to hold against a checkout's."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from matrix.cells import layers
from matrix.cells.cell import Cell
from matrix.cells.store import LayerStore
from matrix.cells.tvm_source import Release
from matrix.config import Config


def package(config: Config, store: LayerStore, cell: Cell) -> Path:
    """The installed tvm package. Its layer is built if need be."""
    stacked = layers.of_cell(config, cell.with_tvm(Release()), cell.arch)
    return store.ensure(next(layer for layer in stacked if layer.kind == "stack")) / "tvm"


def differing(files: Mapping[str, bytes], installed: Path) -> dict[str, bytes | None]:
    """Those Python files of a checkout's package that differ from the release's: as it has them, or None."""
    found = {}
    for name, data in files.items():
        if name.endswith(".py"):
            released = (installed / name).read_bytes() if (installed / name).is_file() else None
            if released is None or released.splitlines() != data.splitlines():
                found[name] = released
    return found
