"""A merged run: what every output is made from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.results import Outcome, Result
from reports import differences, histories
from reports.changes import Change, since
from reports.ruling import Ruling
from reports.run import CellInfo, CellRun, Plan


@dataclass(frozen=True)
class Gap:
    """Something that should have been judged, and was not."""

    cell: str
    message: str
    cases: tuple[str, ...] = ()  # those that have no result


@dataclass(frozen=True)
class Conflict:
    """Files that disagree about a result or, where `case` is empty, about what the cell is."""

    cell: str
    case: str
    message: str
    results: tuple[Result, ...] = ()


def named_cases(plan: Plan, results: Iterable[Result]) -> Collection[str]:
    """Where a plan is too old to tell, they are the cases that were given by path."""
    if plan.named is not None:
        return plan.named
    return sorted({result.case for result in results if not result.suite} & set(plan.cases))


@dataclass(frozen=True)
class Report:
    """The merged results of one or more runs, with what is missing from them or disputed."""

    results: list[Result]  # one per case and cell, by case and then in the order of `cells`
    cells: list[CellInfo]
    gaps: list[Gap]
    conflicts: list[Conflict]
    runs: list[CellRun]  # what the files held
    shard: tuple[int, int] | None = None  # I and N, if this is meant to be one shard only

    @property
    def exit_code(self) -> int:
        if self.gaps or any(result.outcome is Outcome.BROKEN for result in self.unexpected):
            return 3
        return max([int(bool(self.unexpected)), *(ruling.exit_code for ruling in self.rulings)])

    @cached_property
    def rulings(self) -> list[Ruling]:
        """The verdicts of the verifications among the runs, worst first."""
        found = dict.fromkeys(run.ruling for run in self.runs if run.ruling)
        return sorted(found, key=lambda ruling: -ruling.exit_code)

    @cached_property
    def verification(self) -> Ruling | None:
        """The verdict, if this is the report of one whole verification and nothing else."""
        if len(self.rulings) != 1 or self.rulings[0].exit_code != self.exit_code:
            return None
        return self.rulings[0] if all(run.ruling for run in self.runs) else None

    @cached_property
    def named(self) -> frozenset[str]:
        return frozenset(case for plan in self.plans for case in named_cases(plan, self.results))

    @property
    def plans(self) -> set[Plan]:
        return {run.plan for run in self.runs}

    @cached_property
    def unexpected(self) -> list[Result]:
        """Worst first."""
        found = (result for result in self.results if result.unexpected)
        return sorted(found, key=lambda result: -result.outcome.severity)

    @cached_property
    def by_case(self) -> dict[str, dict[str, Result]]:
        cases: dict[str, dict[str, Result]] = {}
        for result in self.results:
            cases.setdefault(result.case, {})[result.cell] = result
        return cases

    @cached_property
    def by_cell(self) -> dict[str, list[Result]]:
        cells: dict[str, list[Result]] = {cell.id: [] for cell in self.cells}
        for result in self.results:
            cells[result.cell].append(result)
        return cells

    @cached_property
    def missing(self) -> frozenset[tuple[str, str]]:
        """The cases and cells that were planned and have no result."""
        return frozenset((case, gap.cell) for gap in self.gaps for case in gap.cases)

    @cached_property
    def architecture_differences(self) -> list[differences.ArchitectureDifference]:
        return differences.between_architectures(self.cells, self.by_case)

    @cached_property
    def version_changes(self) -> list[histories.VersionChange]:
        return histories.between_versions(self.cells, self.by_case)

    @cached_property
    def unmatched_tests(self) -> dict[tuple[str, str], list[str]]:
        """By the cell that has them and the one that lacks them, the tests of one architecture alone.

        Only for other tools' files. Ours have a plan, by which an absent result is a gap or is meant.
        """
        planned = {cell for plan in self.plans for cell in plan.cells}
        found = {}
        for a, b in differences.architecture_pairs([cell for cell in self.cells if cell.id not in planned]):
            for has, lacks in ((a.id, b.id), (b.id, a.id)):
                if cases := [r.case for r in self.by_cell[has] if lacks not in self.by_case[r.case]]:
                    found[has, lacks] = cases
        return found

    def changes_since(self, earlier: Report | None) -> Sequence[Change] | None:
        """With no earlier run, a verification has those that its change made."""
        if earlier is not None:
            return since(earlier.results, self.results)
        return self.verification.changes if self.verification else None

    def outcomes(self, cell: str) -> dict[Outcome, int]:
        counts = Counter(result.outcome for result in self.by_cell[cell])
        return {outcome: counts[outcome] for outcome in Outcome if counts[outcome]}
