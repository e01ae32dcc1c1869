"""A merged run: what every output is made from."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.results import Outcome, Result
from reports import differences
from reports.run import CellInfo, CellRun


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


@dataclass(frozen=True)
class Report:
    results: list[Result]  # one per case and cell, by case and then in the order of `cells`
    cells: list[CellInfo]
    gaps: list[Gap]
    conflicts: list[Conflict]
    runs: list[CellRun]  # what the files held
    shard: tuple[int, int] | None = None  # I and N, if this is meant to be one shard only
    foreign_files: frozenset[Path] = frozenset()  # inputs that the output must not replace

    @property
    def exit_code(self) -> int:
        if self.gaps or any(result.outcome is Outcome.BROKEN for result in self.unexpected):
            return 3
        return 1 if self.unexpected else 0

    @cached_property
    def unexpected(self) -> list[Result]:
        """Worst first. A broken result is never expected."""
        found = (result for result in self.results if not result.expected or result.outcome is Outcome.BROKEN)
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
    def version_changes(self) -> list[differences.VersionChange]:
        return differences.between_versions(self.cells, self.by_case)

    @cached_property
    def unsteady(self) -> list[Result]:
        """Results that varied between tries, or between cross and full mode."""
        return [r for r in self.results if r.flaky or r.cross_outcome not in (None, r.outcome)]

    def outcomes(self, cell: str) -> dict[Outcome, int]:
        counts = Counter(result.outcome for result in self.by_cell[cell])
        return {outcome: counts[outcome] for outcome in Outcome if counts[outcome]}

    def vectors(self, cell: str) -> dict[str, int]:
        """How many of a cell's results had which vector code, among those examined."""
        return dict(Counter(result.vector for result in self.by_cell[cell] if result.vector).most_common())
