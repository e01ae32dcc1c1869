"""What a cell asks of the source of its TVM. All sources but the stack's release are in `matrix.sources`."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Protocol

from harness.protocol import Facts
from matrix.cells.interpreter import Launch
from matrix.cells.layer import Layer
from matrix.cells.locks import Pin


class TvmSource(Protocol):
    """Where a cell's TVM comes from. It is a frozen dataclass, and its layers' names are its identity.

    A class that inherits from this one gets the defaults, which are those of the stack's own release.
    """

    @property
    def is_release(self) -> bool:
        return False

    @property
    def may_be_faulty(self) -> bool:
        """Whether a failure of the self-check's kernel is a finding about it, and not a broken cell."""
        return not self.is_release

    @property
    def is_made_for_its_ffi(self) -> bool:
        """Whether its tvm-ffi is known to be the right one, so that a misfit is a finding about it."""
        return False

    @property
    def note(self) -> str:
        """What a report says of such a cell."""
        return ""

    @property
    def doubt(self) -> str:
        """Why it may not run as the user's TVM does, and the remedy. No proof rests on such a one."""
        return ""

    @property
    def files_to_hash(self) -> tuple[str, ...]:
        """The files of the tvm package whose hashes `check` wants."""
        return ()

    @property
    def edits_of_release(self) -> Mapping[str, bytes | None] | None:
        """By path in the tvm package, if files laid over the stack's release are all that it is."""
        return None

    @property
    def replaced_packages(self) -> frozenset[str]:
        """The stack's packages of which it brings another version."""
        return frozenset()

    @property
    def compiles(self) -> bool:
        """Whether the cell may compile. If not, all of its results are made in cross mode."""
        return True

    def python_file(self, name: str, released: Path) -> bytes:
        """A file of its tvm package, or nothing if it has none. `released` is the stack's own package."""
        return (released / name).read_bytes() if (released / name).is_file() else b""

    def has_the_libraries_of(self, other: TvmSource) -> bool:
        """Whether both were built, and no compiled file differs between them."""
        return False

    def pins(self, locked: tuple[Pin, ...]) -> tuple[Pin, ...]:
        """The stack's packages, given its lock."""
        return locked

    def layers(self, stack: Layer) -> tuple[Layer, ...]:
        """The stack's layer, and those over it."""
        return (stack,)

    def launch(self, base: Launch, roots: Mapping[str, PurePath]) -> Launch:
        """How the cell's Python starts. `roots` are its layers' folders, by kind."""
        return base

    def check(self, facts: Facts) -> str:
        """How the TVM that a worker has loaded differs from this one, if it does."""
        return ""

    def version(self, facts: Facts, released: str) -> str:
        """`released` is that of the stack's own TVM."""
        return released

    def for_compiling(self) -> TvmSource | None:
        """The TVM that compiles for this one on x86-64 in cross mode. None forbids that mode."""
        return self


@dataclass(frozen=True)
class Release(TvmSource):
    """The TVM that the stack pins."""

    @property
    def is_release(self) -> bool:
        return True


def check_hashes(facts: Facts, files: Iterable[tuple[str, bytes | None]], owner: str) -> str:
    """A `TvmSource.check` that the worker's tvm package has these files. None is one that it must lack."""
    for path, data in files:
        if facts.hashes.get(path, "") != (None if data is None else hashlib.sha256(data).hexdigest()):
            return f"the tvm that it loaded does not have the {owner}'s {path}"
    return ""
