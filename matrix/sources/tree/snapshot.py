"""Takes from a built tree all that a cell needs to run it, wherever the cell is."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from matrix.cells import layers
from matrix.cells.cell import Cell
from matrix.cells.launch import LOADERS
from matrix.errors import UsageError
from matrix.sources.tree import elf, ffi
from matrix.sources.tree.digests import Digests
from matrix.sources.tree.elf import SharedLibrary
from matrix.sources.tree.layout import COMPILER, OPTIONAL, RUNTIME, SINGLE, BuiltTree
from matrix.sources.tree.linking import LIBC, Linker, MissingLibraryError
from matrix.sources.tree.source import Libraries, Tree
from matrix.workspace import Workspace

_OPENED = {
    COMPILER: ((RUNTIME, "RTLD_GLOBAL"), (COMPILER, "RTLD_LOCAL")),
    SINGLE: ((SINGLE, "RTLD_GLOBAL"),),
}


def take(workspace: Workspace, tree: BuiltTree, cell: Cell) -> Tree:
    """For a cell of this one's stack."""
    python = workspace.store.ensure(layers.python_layer(workspace.config, cell.stack.python, tree.arch))
    in_cell = {path.name for path in (python / "lib").glob("*.so*")}
    build = read_build(tree, cell.stack.python, in_cell, Digests(workspace.store.folder))
    return Tree(build, tuple(sorted(tree.files.items())), str(tree.version))


def read_build(tree: BuiltTree, python: str, in_cell: Collection[str], digests: Digests) -> Libraries:
    linker = Linker(tree.arch, [tree.libraries], {*in_cell, ffi.LIBRARY})
    opened = _OPENED[tree.compiler]
    linked = linker.closure({name: _own(tree, name) for name, _ in opened})
    notes = []
    for name in (name for name in OPTIONAL if (tree.libraries / name).is_file()):
        try:
            linked = linker.closure(linked | {name: _own(tree, name)})
        except MissingLibraryError:
            notes.append(f"without {name}, which does not load")

    needs_ffi = any(ffi.LIBRARY in library.needed for library in linked.values())
    own_ffi = ffi.find(tree, python) if needs_ffi else None
    of_ffi = {name: elf.read(path) for name, path in own_ffi.binaries.items()} if own_ffi else {}
    by_name = {Path(name).name: library for name, library in of_ffi.items()}
    linked = {name: each for name, each in linker.closure(linked | by_name).items() if name not in by_name}
    glibc = linker.glibc_for([*linked.values(), *of_ffi.values()])

    own = dict(of_ffi)
    system = {f"glibc/{name}": library for name, library in glibc.items()}
    for name, library in linked.items():
        (own if library.path.parent == tree.libraries else system)[f"lib/{Path(name).name}"] = library
    if glibc:
        notes.append(f"glibc {glibc[LIBC].offers_glibc}")
    if needs_ffi:
        notes.append(f"tvm-ffi {own_ffi.version} from {own_ffi.where}" if own_ffi else "the stack's tvm-ffi")
    return Libraries(
        tree.arch,
        opened,
        tuple(digests.copy_of(own[name].path, name) for name in sorted(own)),
        tuple(digests.copy_of(system[name].path, name) for name in sorted(system)),
        f"glibc/{LOADERS[tree.arch]}" if glibc else "",
        needs_ffi,
        own_ffi.files if own_ffi else (),
        tuple(notes),
    )


def _own(tree: BuiltTree, name: str) -> SharedLibrary:
    if not (tree.libraries / name).is_file():
        raise MissingLibraryError(f"{tree.libraries}: it lacks {name}. Build all of TVM, or copy all of it.")
    library = elf.read(tree.libraries / name)
    if library.arch != tree.arch:
        raise UsageError(f"{library.path}: it is not for {tree.arch}, as {tree.compiler} is. Build it again.")
    return library
