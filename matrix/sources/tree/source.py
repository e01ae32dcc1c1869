"""A copy of the user's built tree, in place of the stack's TVM. `matrix.sources.tree` reads one from disk."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from harness.machine.mirror import BASE
from harness.protocol import Facts
from matrix.cells.interpreter import Launch
from matrix.cells.layer import Copy, Layer
from matrix.cells.locks import Pin
from matrix.cells.tvm_source import Release, TvmSource, check_hashes
from matrix.config import FFI, Arch
from matrix.config import PACKAGE as MATRIX
from matrix.host.files import key_of

Files = tuple[tuple[str, bytes], ...]

PACKAGE = "python/tvm/"
_MARK = ".tvm-matrix"  # a file of the package, by which a worker shows that it has imported this copy
# They are apart because they change at different rates: libLLVM hardly ever, Python at each edit.
_SYSTEM, _LIBRARIES, _SOURCES, _EDITS = "treesystem", "treelibraries", "tree", "treeedits"


@dataclass(frozen=True)
class Ffi:
    """The tvm-ffi with which a tree runs. Without files, it is the stack's."""

    note: str = "the stack's tvm-ffi"  # for the report, so with no path of this machine
    files: Files = ()  # by path in the layer
    binaries: dict[str, Path] = field(default_factory=dict, compare=False)  # the same
    doubt: str = ""  # why it may not match the tree, and the remedy


@dataclass(frozen=True)
class Libraries:
    """What was compiled, with all that it needs to load."""

    arch: Arch
    loaded: tuple[tuple[str, str], ...]  # the libraries that TVM opens, in order, each with dlopen's mode
    libraries: tuple[Copy, ...]  # TVM's in lib/, and tvm-ffi's in site/
    system: tuple[Copy, ...]  # the distribution's in lib/, and its glibc in glibc/ if the cell's is too old
    loader: str = ""  # of that glibc
    ffi: Ffi | None = None  # None for a TVM from before tvm-ffi
    notes: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        return key_of([(copy.name, copy.sha256) for copy in self.libraries])


@dataclass(frozen=True)
class Tree(TvmSource):
    """The `TvmSource` that is a snapshot of a built tree."""

    build: Libraries
    files: Files  # python/tvm and the headers, by their paths in the tree
    declared_version: str
    title: str = "the user's built tree"
    edits: tuple[tuple[str, bytes | None], ...] = ()  # laid over the package, as a Patch's files are
    on_trial: bool = True  # else it is a baseline, which would fail every case if its parts did not fit
    packages: TvmSource = Release()  # noqa: RUF009 (it is frozen) what gives the stack's other packages

    @property
    def note(self) -> str:
        return f"{self.title} ({', '.join((f'libraries {self.build.digest}', *self.build.notes))})"

    @property
    def may_be_faulty(self) -> bool:
        return self.on_trial

    @property
    def is_made_for_its_ffi(self) -> bool:
        """Nothing ties a wheel to the tvm-ffi that is given beside it."""
        return self.on_trial and not self.doubt and self.packages.is_release

    @property
    def files_to_hash(self) -> tuple[str, ...]:
        return tuple(path for path, _ in self._identifying_files)

    @property
    def replaced_packages(self) -> frozenset[str]:
        return frozenset([FFI] if self.build.ffi and self.build.ffi.files else [])

    @property
    def doubt(self) -> str:
        return self.build.ffi.doubt if self.build.ffi else ""

    def python_file(self, name: str, released: Path) -> bytes:
        return dict(self.edits).get(name, dict(self.files).get(PACKAGE + name)) or b""

    def has_the_libraries_of(self, other: TvmSource) -> bool:
        return isinstance(other, Tree) and (self.build, self.files) == (other.build, other.files)

    def pins(self, locked: tuple[Pin, ...]) -> tuple[Pin, ...]:
        return self.packages.pins(locked)

    def layers(self, stack: Layer) -> tuple[Layer, ...]:
        (stack,) = self.packages.layers(stack)
        return stack, *_layers(self, stack)

    def launch(self, base: Launch, roots: Mapping[str, PurePath]) -> Launch:
        own = roots[_LIBRARIES] / "lib"
        folders = (*base.interpreter.library_folders, str(own), str(roots[_SYSTEM] / "lib"))
        interpreter = replace(base.interpreter, library_folders=folders, options=("-Xtvm_matrix_tree",))
        if self.build.loader:
            interpreter = replace(interpreter, loader=str(roots[_SYSTEM] / self.build.loader))
        for_startup = {
            "python": interpreter.command,
            "needs_ffi": self.build.ffi is not None,
            "libraries": [(str(own / name), mode) for name, mode in self.build.loaded],
        }
        variables = {"TVM_LIBRARY_PATH": str(own), "TVM_MATRIX_TREE": json.dumps(for_startup)}
        return (
            replace(base, interpreter=interpreter, environment=base.environment | variables)
            .importing_first(roots[_LIBRARIES] / "site")
            .importing_first(roots[_EDITS if self.edits else _SOURCES] / "python")
        )

    def check(self, facts: Facts) -> str:
        return check_hashes(facts, self._identifying_files, "tree")

    def version(self, facts: Facts, released: str) -> str:
        return facts.tvm

    def for_compiling(self) -> None:
        """Cross mode would never call the compiler of an AArch64 tree."""

    def as_edits_of(self, base: Tree) -> Tree:
        """The same TVM as a thin layer, so that each attempt at a change compiles only its own bytecode."""
        old, new = dict(base.files), dict(self.files)
        changed = [name for name in sorted(old.keys() | new.keys()) if old.get(name) != new.get(name)]
        if base.build != self.build or not all(name.startswith(PACKAGE) for name in changed):
            return self
        edits = tuple((name.removeprefix(PACKAGE), new.get(name)) for name in changed)
        return replace(self, files=base.files, edits=edits) if edits else base

    @property
    def _identifying_files(self) -> tuple[tuple[str, bytes | None], ...]:
        return self.edits or ((_MARK, self.mark),)

    @functools.cached_property
    def mark(self) -> bytes:
        return key_of(self.files).encode()


@functools.cache
def _layers(tree: Tree, stack: Layer) -> tuple[Layer, ...]:
    build, python = tree.build, stack.python
    startup = ("site/sitecustomize.py", (MATRIX / "sources/tree/startup.py").read_bytes())
    system = Layer(_SYSTEM, "the libraries that your tree links", build.arch, copies=build.system)
    libraries = Layer(
        _LIBRARIES,
        "your tree's libraries",
        build.arch,
        files=(startup, *(build.ffi.files if build.ffi else ())),
        python=python,
        copies=build.libraries,
    )
    files = (*tree.files, (PACKAGE + _MARK, tree.mark))
    sources = Layer(_SOURCES, "your tree's Python", files=files, python=python)
    if not any(path.startswith(("include/tvm/", f"{PACKAGE}include/tvm/")) for path, _ in files):
        # A module with no kernel is compiled as C++, for which the release's headers do.
        sources = replace(sources, base=stack, links=((f"{PACKAGE}include", f"../../{BASE}/tvm/include"),))
    if not tree.edits:
        return system, libraries, sources
    edits = tuple((PACKAGE + path, data) for path, data in tree.edits)
    edited = Layer(_EDITS, "your change", files=edits, python=python, base=sources, mirrors=True)
    return system, libraries, sources, edited
