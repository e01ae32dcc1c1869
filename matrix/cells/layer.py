"""A layer: one folder of a cell. It is named by its content, and never changes once built."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from pathlib import Path

from matrix.cells.locks import Pin
from matrix.config import Arch
from matrix.host.files import key_of

RECIPE = 2  # raise it when the same pins come to give other files


@dataclass(frozen=True)
class Copy:
    """A library of the user's, too large to hold in memory."""

    name: str  # its path in the layer
    sha256: str
    size: int
    source: Path = field(compare=False)


@dataclass(frozen=True)
class Layer:
    """The description of one immutable folder of a cell, from which the store builds it."""

    kind: str  # a cell has one of each: os, tools, python, stack, harness, and what its cases and TVM add
    label: str
    arch: Arch | None = None
    pins: tuple[Pin, ...] = ()
    files: tuple[tuple[str, bytes | None], ...] = ()  # None takes a file of the base away
    python: str = ""  # the version that its bytecode is for
    only_from: str = ""  # the index of a CPU-only torch
    own_files: tuple[str, ...] = ()  # wheels on disk that serve some of the pins
    base: Layer | None = None  # another layer of the cell, to which links may lead through BASE
    mirrors: bool = False  # whether it shows all of the base, with its own files laid over it
    links: tuple[tuple[str, str], ...] = ()  # a path, and where it leads
    copies: tuple[Copy, ...] = ()

    @functools.cached_property
    def name(self) -> str:
        """Where the files came from is no part of it: the hashes say what they are."""
        pins = [(pin.name, pin.version, pin.sha256) for pin in self.pins]
        content = [RECIPE, self.kind, self.arch, self.python, pins, self.files]
        if self.base or self.links:
            content += [self.base and self.base.name, self.mirrors, self.links]
        content += [(copy.name, copy.sha256) for copy in self.copies]
        return f"{self.kind}-{key_of(*content)}"

    @property
    def of_wheels(self) -> bool:
        return bool(self.pins) and not self.pins[0].file

    @property
    def download_size(self) -> int:
        return sum(pin.size or 50_000_000 for pin in self.pins)

    @property
    def estimated_size(self) -> int:
        """Bytes on disk. Programs and bytecode unpack to more than CUDA's libraries do."""
        download = self.download_size
        return int(download * (1.7 if download > 2e9 else 3.8)) + sum(copy.size for copy in self.copies)
