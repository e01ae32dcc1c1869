"""The user's own wheels, in place of the stack's TVM."""

from __future__ import annotations

from dataclasses import dataclass, replace

from harness.protocol import Facts
from matrix.cells.layer import Layer
from matrix.cells.locks import Pin
from matrix.cells.tvm_source import TvmSource


@dataclass(frozen=True)
class Wheels(TvmSource):
    """The `TvmSource` that installs the user's wheels."""

    files: tuple[str, ...]  # absolute paths
    resolved: tuple[Pin, ...]  # the whole stack as resolved with these files, which are among them

    @property
    def note(self) -> str:
        return "the user's own wheel"

    def pins(self, locked: tuple[Pin, ...]) -> tuple[Pin, ...]:
        return self.resolved

    def layers(self, stack: Layer) -> tuple[Layer, ...]:
        return (replace(stack, label=f"{stack.label}, with your wheel", own_files=self.files),)

    def version(self, facts: Facts, released: str) -> str:
        return facts.tvm

    def for_compiling(self) -> None:
        """Cross mode would never call the compiler in an AArch64 wheel."""
