"""What runs a cell. The rest of the host sees only the two interfaces here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from matrix.cells.cell import Cell
from matrix.cells.layer import Layer
from matrix.config import Arch

STDOUT, STDERR = 1, 2
ACCESSES = 3  # the sandbox's reports, each of which comes before the output that followed it


class Process(Protocol):
    """A cell's Python. It ends when its input does, so it cannot outlive the command."""

    def write(self, data: bytes, timeout: float) -> None:
        """Raises OSError where it has gone, or does not read."""

    def read(self, timeout: float) -> tuple[int, bytes] | None:
        """The next piece of STDOUT, STDERR or ACCESSES, or None at their end. Raises TimeoutError."""

    def interrupt(self) -> None:
        """Make `read` come to its end soon. Any thread may call this."""

    def close(self) -> str:
        """End it, leave nothing behind, and say how it ended."""


class Engine(Protocol):
    """What builds cells and starts their Pythons: a Docker daemon, or this machine."""

    name: str
    arch: Arch  # of the machine that runs the cells
    machine: str  # names that machine's CPU in the result cache's key, and in nothing that people read
    cpus: int
    memory: int  # bytes

    def obstacle_to_confining(self) -> str:
        """Why it cannot confine the code that it runs, if it cannot."""

    def missing(self, cells: Sequence[Cell]) -> list[Layer]:
        """The layers that `build` would have to make."""

    def check_space(self, cells: Sequence[Cell]) -> None: ...

    def build(self, cell: Cell) -> None: ...

    def start(self, cell: Cell, arguments: Sequence[str]) -> Process:
        """Run the built cell's Python with these arguments."""
