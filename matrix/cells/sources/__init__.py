"""The sources of a cell's TVM. A new one is a module that defines a `TvmSource`, and a line here."""

from matrix.cells.sources.borrowed_runtime import BorrowedRuntime
from matrix.cells.sources.patch import Patch
from matrix.cells.sources.source import Release, TvmSource
from matrix.cells.sources.tree import Tree
from matrix.cells.sources.wheel import Wheels

__all__ = ["SOURCES", "BorrowedRuntime", "Patch", "Release", "Tree", "TvmSource", "Wheels"]

SOURCES: dict[str, type[TvmSource]] = {
    "release": Release,
    "patch": Patch,
    "wheel": Wheels,
    "tree": Tree,
    "borrowed-runtime": BorrowedRuntime,
}
