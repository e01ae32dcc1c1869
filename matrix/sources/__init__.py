"""The sources of a cell's TVM. A new one is a module that defines a `TvmSource`, and a line here."""

from matrix.cells.tvm_source import Release, TvmSource
from matrix.sources.patch import Patch
from matrix.sources.tree.borrowed_runtime import BorrowedRuntime
from matrix.sources.tree.source import Tree
from matrix.sources.wheel import Wheels

__all__ = ["SOURCES", "BorrowedRuntime", "Patch", "Release", "Tree", "TvmSource", "Wheels"]

SOURCES: dict[str, type[TvmSource]] = {
    "release": Release,
    "patch": Patch,
    "wheel": Wheels,
    "tree": Tree,
    "borrowed-runtime": BorrowedRuntime,
}
