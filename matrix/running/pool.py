"""Keeps runners warm between the steps of a command: an emulated worker takes half a minute to start."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Self

from harness.cases import Case
from harness.results import Mode
from matrix.cells.cell import Cell
from matrix.running import planning
from matrix.running.borrowed_runtime import runner_for
from matrix.running.runner import CellRunner
from matrix.workspace import Workspace

_IDLE_MEMORY = 3e9  # bytes of the machine for each idle runner, about half of which it takes
_MOST_IDLE = 8  # both sides of a change, on both architectures and with both pipelines


class RunnerPool:
    """The runners of a command, lent or idle. Leaving the `with` ends all workers."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._idle: list[CellRunner] = []
        self._lent: set[CellRunner] = set()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def lend(self, cell: Cell, mode: Mode = Mode.FULL, *, keep: bool = True) -> Iterator[CellRunner]:
        """A runner of a built cell. `keep` says that a later step may want it again."""
        with self._lock:
            runner = next((idle for idle in self._idle if _serves(idle.cell, cell, mode)), None)
            if runner:
                self._idle.remove(runner)
            runner = runner or runner_for(self.workspace, cell)
            self._lent.add(runner)
        ending = [runner]
        try:
            yield runner
            if keep:
                ending = self._keep(runner)
        finally:
            with self._lock:
                self._lent.remove(runner)
            for each in ending:
                each.close()

    def lend_for(
        self, case: Case, cell: Cell, *, purpose: str = "", keep: bool = True
    ) -> AbstractContextManager[CellRunner]:
        """A runner of the cell with the layers that the case needs, which are built if they are missing."""
        cell = cell.with_layers(planning.layers_of([case]))
        self.workspace.require_built(cell, purpose=purpose)
        return self.lend(cell, keep=keep)

    def interrupt(self) -> None:
        with self._lock:
            lent = list(self._lent)
        for runner in lent:
            runner.interrupt()

    def _keep(self, runner: CellRunner) -> list[CellRunner]:
        """Returns the runners for which there is no room."""
        room = min(_MOST_IDLE, int(self.workspace.engine(runner.cell.arch).memory // _IDLE_MEMORY))
        with self._lock:
            self._idle.append(runner)
            surplus = self._idle[: max(0, len(self._idle) - room)]
            del self._idle[: len(surplus)]
        return surplus


def _serves(have: Cell, wanted: Cell, mode: Mode) -> bool:
    """More layers do no harm, but no cell with those has been built to compile in cross mode."""
    if mode is Mode.CROSS:
        return have == wanted
    return have.optional >= wanted.optional and replace(have, optional=wanted.optional) == wanted
