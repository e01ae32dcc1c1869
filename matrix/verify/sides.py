"""Runs the cases before and after the change, and repeats what the verdict will rest on."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.cases import Case
from harness.results import Outcome
from matrix.cells.cell import Cell
from matrix.expectations.rules import Expectations
from matrix.running import planning
from matrix.running.confirm import PROOF
from matrix.running.pool import RunnerPool
from matrix.running.queues import CellQueue
from matrix.running.scheduler import Policy, Scheduler
from matrix.verify.change.forms import CellPair
from matrix.verify.verdict import Verification
from reports.changes import Pair
from reports.compare import Movement, Reason
from reports.run import CellRun

_TRIES_AGAINST_CHANCE = 6
_FEW = 3  # more cases than these do not all get worse by chance
_ROUND = 50  # dispensable cases that run before a first look at the results


@dataclass(frozen=True)
class CaseSet:
    """The cases of a verification."""

    cases: Sequence[Case]
    named: Collection[str]
    earlier: Mapping[str, Case] = field(default_factory=dict)  # what runs before the change in a case's place
    dispensable: Sequence[str] = ()  # in order of merit, those that need not run once something got worse


def run(
    pool: RunnerPool, cells: Sequence[CellPair], case_set: CaseSet, known: Expectations, policy: Policy
) -> Verification:
    # Only what differs between the sides is worth another try, so none is made for being unexpected.
    scheduler = Scheduler(pool, known.apply, replace(policy, confirm=False, keep_warm=True))
    sides = _Sides(scheduler, cells, case_set)
    for cases in _rounds(case_set):
        sides.run(cases)
        sides.confirm()
        if any(pair.worse for pair in sides.compare().pairs):
            break
    return sides.compare()


def _rounds(case_set: CaseSet) -> Iterator[list[Case]]:
    """The first has all that must run. There are only two, as each may have to start every cell again."""
    by_id = {case.id: case for case in case_set.cases}
    waiting = [by_id.pop(name) for name in case_set.dispensable if name not in case_set.named]
    yield [*by_id.values(), *waiting[:_ROUND]]
    if rest := waiting[_ROUND:]:
        yield rest


class _Sides:
    """The cells before and after the change, with their results so far."""

    def __init__(self, scheduler: Scheduler, cells: Sequence[CellPair], case_set: CaseSet) -> None:
        self._scheduler = scheduler
        self._cells = cells
        self._case_set = case_set
        self._cases: list[Case] = []
        self._queues: list[CellQueue] = []  # those before the change, and then those after it
        self._repeated: set[tuple[str, str]] = set()

    def run(self, cases: Sequence[Case]) -> None:
        """Both sides at once: most of an emulated cell's time goes into its start, on one core."""
        self._cases += cases
        shares = self._shares(cases)
        if self._queues:
            self._scheduler.extend({queue: own for queue, (_, own) in zip(self._queues, shares, strict=True)})
            return
        twins = [pair for pair in self._cells if not any(cell.tvm.compiles for cell in pair)]
        self._queues = self._scheduler.run_shares(shares, prove=self._case_set.named, twins=twins)

    def confirm(self) -> None:
        self._scheduler.measure(self._by_queue(_to_measure(self.compare().pairs)))
        while due := _next_to_repeat(self.compare().pairs, self._repeated):
            self._scheduler.prove(self._by_queue(due), PROOF)
            self._repeated |= {(pair.case, pair.cell) for pair in due}
        suspect = _perhaps_by_chance(self.compare().pairs)
        self._scheduler.prove(self._by_queue(suspect), _TRIES_AGAINST_CHANCE)

    def compare(self) -> Verification:
        plan = planning.plan([after for _, after in self._cells], self._cases, 1, ())

        def runs(queues: Sequence[CellQueue]) -> list[CellRun]:
            return [
                CellRun(queue.info, plan, tuple(result for _, result in sorted(queue.results.items())))
                for queue in queues
            ]

        before, after = self._queues[: len(self._cells)], self._queues[len(self._cells) :]
        return Verification(
            runs(before),
            runs(after),
            frozenset(self._case_set.named),
            unconfirmed_before=[result for queue in before for result in queue.unconfirmed()],
            unconfirmed_after=[result for queue in after for result in queue.unconfirmed()],
        )

    def _shares(self, cases: Sequence[Case]) -> list[tuple[Cell, Sequence[Case]]]:
        old_cases = [replace(self._case_set.earlier.get(case.id, case), cells=case.cells) for case in cases]
        return [
            *((before, old_cases) for before, _ in self._cells),
            *((after, cases) for _, after in self._cells),
        ]

    def _by_queue(self, pairs: Sequence[Pair]) -> dict[CellQueue, list[Case]]:
        places = {(pair.case, pair.cell) for pair in pairs}
        return {
            queue: [case for case in cases if (case.id, cell.id) in places]
            for queue, (cell, cases) in zip(self._queues, self._shares(self._cases), strict=True)
        }


def is_deciding(pair: Pair) -> bool:
    """Whether the verdict may rest on a pair, so that both of its results must be tried repeatedly."""
    return pair.complete and (pair.named or pair.differs)


def _to_measure(pairs: Sequence[Pair]) -> list[Pair]:
    """Those that are right on both sides with other bits. Where the verdict is plain already, some do."""
    moved = [pair for pair in pairs if pair.reason is Reason.OTHER_BITS]
    return moved[:_ROUND] if _many_are_worse(pairs) else moved


def _many_are_worse(pairs: Sequence[Pair]) -> bool:
    return len({pair.case for pair in pairs if pair.worse}) > _FEW


def _next_to_repeat(pairs: Sequence[Pair], repeated: Collection[tuple[str, str]]) -> list[Pair]:
    """All that decide, unless many got worse: a few confirmed ones are the verdict."""
    waiting = [pair for pair in pairs if is_deciding(pair) and (pair.case, pair.cell) not in repeated]
    if not _many_are_worse(pairs):
        return waiting
    confirmed = sum(pair.worse and (pair.case, pair.cell) in repeated for pair in pairs)
    # From as few cells as can be, since a worker may have to start again.
    cells = list(dict.fromkeys(pair.cell for pair in pairs))
    worse = sorted((pair for pair in waiting if pair.worse), key=lambda pair: cells.index(pair.cell))
    return worse[: max(0, _FEW - confirmed)]


def _perhaps_by_chance(pairs: Sequence[Pair]) -> list[Pair]:
    """A few cases that may have got worse, and ended failures of the kind that memory decides."""
    suspect = [pair for pair in pairs if pair.worse or (pair.movement is Movement.UNKNOWN and pair.complete)]
    if len({pair.case for pair in suspect}) > _FEW:
        return []
    fickle = [
        pair
        for pair in pairs
        if pair.movement is Movement.FIXED
        and pair.before
        and (pair.before.varies or pair.before.outcome is Outcome.CRASH)
    ]
    # A hang is too slow to repeat.
    return [pair for pair in (*suspect, *fickle) if pair.after and pair.after.outcome is not Outcome.TIMEOUT]
