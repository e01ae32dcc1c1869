"""The cases that wait in each cell, and which cell a free runner takes."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.cases import Case
from harness.kinds import KINDS
from harness.results import Mode, Result
from matrix.cells.cell import Cell
from matrix.engines import Engine
from matrix.running import planning
from matrix.running.confirm import deciding_mode, tries_of
from reports.run import CellInfo

# Rough seconds. Only their ratios matter.
_START_COST = 3.0
_SLOWDOWN = 8
_SHORT_COST = 60.0


@dataclass(frozen=True, eq=False)
class PendingCase:
    """A case that waits to be run in a cell."""

    case: Case
    tries: int = 0  # the least number in full mode, whatever its outcome
    earlier: Result | None = None  # a try that has been made
    to_measure: bool = False  # only the accuracy of that try's outputs is wanted
    mode: Mode = Mode.FULL  # of its first try

    @property
    def cost(self) -> float:
        return KINDS[self.case.kind].cost + self.case.size / 1e7


@dataclass(eq=False)
class CellQueue:
    """One cell's share of a run. Results are missing where the cell broke or the run was interrupted."""

    cell: Cell
    engine: Engine
    mode: Mode
    info: CellInfo
    results: dict[str, Result] = field(default_factory=dict)
    first_tries: dict[str, Result] = field(default_factory=dict)  # of cases that must be tried again to count
    waiting: deque[PendingCase] = field(default_factory=deque)
    cost: float = 0  # of the waiting cases, as slow as they are in this cell
    deferred: list[PendingCase] = field(default_factory=list)  # until every cell has had its first tries
    running: dict[PendingCase, float] = field(default_factory=dict)  # with the time at which each began
    timed: list[tuple[PendingCase, float]] = field(default_factory=list)  # finished, with their seconds
    runners: int = 0
    built: bool = False
    due: set[str] = field(default_factory=set)
    twin: CellQueue | None = None  # of another TVM, whose libraries run on the same runtime

    def add(self, jobs: Sequence[PendingCase]) -> None:
        """The longest first. Those that share files stay together, as they share the loading of them."""
        self.waiting += sorted(jobs, key=lambda job: (job.case.bundle, -job.cost * self.slowdown(job)))
        self.cost += sum(job.cost * self.slowdown(job) for job in jobs)
        self.first_tries |= {job.case.id: job.earlier for job in jobs if job.earlier}
        self.due |= {job.case.id for job in jobs}
        self.built = False  # the cases may need further layers
        self.cell = self.cell.with_layers(planning.layers_of(job.case for job in jobs))

    def take(self) -> PendingCase:
        job = self.waiting.popleft()
        self.cost -= job.cost * self.slowdown(job)
        return job

    def slowdown(self, job: PendingCase) -> float:
        return _SLOWDOWN if self.emulated and job.mode is Mode.FULL else 1

    def unconfirmed(self) -> tuple[Result, ...]:
        """The results that were to be tried again, and were not."""
        return tuple(result for case, result in sorted(self.first_tries.items()) if case not in self.results)

    def tries_of(self, result: Result) -> int:
        return tries_of(result, deciding_mode(self.cell))

    @property
    def emulated(self) -> bool:
        return self.cell.arch != self.engine.arch

    def gain(self) -> float:
        """The seconds of work that one more runner would get, less its start where another is there."""
        share = self.cost / (self.runners + 1)
        return share - self.start_cost if self.runners else share + self.start_cost

    @property
    def start_cost(self) -> float:
        return _START_COST * (_SLOWDOWN if self.emulated else 1)


def next_to_serve(queues: Sequence[CellQueue]) -> CellQueue | None:
    """One runner stays with the native cells, whose results come soonest. The others take the most work, so
    that all end together. To that end, short native cells wait while another runner is at work: an emulated
    cell is too slow to start to be shared out at the end."""
    ready = [queue for queue in queues if queue.built and queue.waiting and queue.gain() > 0]
    # A twin goes first, so that its results can spare the other's libraries a run.
    ready = [queue for queue in ready if not (queue.twin and queue.twin.waiting and not queue.twin.runners)]
    if not any(queue.runners and not queue.emulated for queue in queues):
        least = _SHORT_COST if any(queue.runners for queue in queues) else -math.inf
        ready = [queue for queue in ready if not queue.emulated and queue.cost > least] or ready
    return max(ready, key=CellQueue.gain, default=None)
