"""The verdict, from each case's results before and after the change."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from harness.results import Outcome, Result
from reports.run import CellRun


class Verdict(StrEnum):
    FIXED = "fixed"
    REGRESSED = "regressed"
    NOT_FIXED = "not-fixed"
    NOT_REPRODUCED = "not-reproduced"


def right(result: Result | None) -> bool:
    return result is not None and result.right and not result.flaky


def failing(result: Result | None) -> bool:
    """Judged and not right. A result with nothing compared is neither right nor failing."""
    return result is not None and (result.outcome.judged or result.flaky) and not right(result)


def _sound(result: Result | None) -> bool:
    return result is not None and result.outcome is not Outcome.BROKEN


@dataclass(frozen=True)
class Pair:
    """One case in one cell. A result is None where it is missing."""

    case: str
    cell: str
    before: Result | None
    after: Result | None

    @property
    def complete(self) -> bool:
        return _sound(self.before) and _sound(self.after)

    @property
    def worse(self) -> bool:
        if self.before is None or self.after is None or not self.complete:
            return False
        before, after = self.before.outcome, self.after.outcome
        return (
            (right(self.before) and not right(self.after))
            or (after.wrong and not before.wrong)
            or (after.against_tvm and not before.against_tvm)
        )

    @property
    def better(self) -> bool:
        return self.complete and failing(self.before) and right(self.after)

    @property
    def stale(self) -> bool:
        """An expectation held before the change, and no longer does."""
        before, after = self.before, self.after
        return bool(
            before and after and self.complete and before.expected and before.reason and not after.expected
        )


@dataclass(frozen=True)
class Comparison:
    before: Sequence[CellRun]
    after: Sequence[CellRun]  # the same cells, in the same order
    named: Collection[str]

    @cached_property
    def by_case(self) -> dict[str, list[Pair]]:
        pairs = defaultdict(list)
        for old, new in zip(self.before, self.after, strict=True):
            before, after = ({result.case: result for result in run.results} for run in (old, new))
            for case in old.plan.cases:
                pairs[case].append(Pair(case, old.cell.id, before.get(case), after.get(case)))
        return dict(pairs)

    @cached_property
    def pairs(self) -> list[Pair]:
        return [pair for pairs in self.by_case.values() for pair in pairs]

    @cached_property
    def reproduced(self) -> list[str]:
        """The named cases that failed before in some cell; with none named, all that did."""
        cases = [case for case in self.by_case if case in self.named or not self.named]
        return [case for case in cases if any(failing(pair.before) for pair in self.by_case[case])]

    @cached_property
    def fixed(self) -> list[str]:
        """Of those, the ones that are now right in every cell."""
        return [case for case in self.reproduced if all(right(pair.after) for pair in self.by_case[case])]

    @cached_property
    def never_compared(self) -> list[str]:
        """Named cases that prove nothing either way."""
        return [
            case
            for case, pairs in self.by_case.items()
            if case in self.named
            and all(pair.complete and not (right(pair.before) or failing(pair.before)) for pair in pairs)
        ]

    @cached_property
    def gaps(self) -> list[str]:
        """Why this is no proof, whatever the results say."""
        found = []
        for half, runs in (("before", self.before), ("after", self.after)):
            for run in runs:
                where = f"{run.cell.id}, {half} the change"
                broken = [result for result in run.results if result.outcome is Outcome.BROKEN]
                found += [f"{where}: {result.case} is broken: {result.message}" for result in broken]
                if run.cell.problem:
                    found.append(f"{where}: {run.cell.problem}")
                elif missing := set(run.plan.cases) - {result.case for result in run.results}:
                    found.append(f"{where}: there is no result for {min(missing)}.")
                elif not broken and not any(result.outcome.judged for result in run.results):
                    found.append(f"{where}: no case was judged.")
        if self.named and len(self.never_compared) == len(self.named):
            found.append("No named case was compared in any cell before the change.")
        return found

    @cached_property
    def verdict(self) -> Verdict:
        if any(pair.worse for pair in self.pairs):
            return Verdict.REGRESSED
        if self.gaps:
            return Verdict.NOT_FIXED
        if not self.reproduced:
            return Verdict.NOT_REPRODUCED
        proven = self.fixed == self.reproduced if self.named else bool(self.fixed)
        return Verdict.FIXED if proven else Verdict.NOT_FIXED

    @property
    def exit_code(self) -> int:
        return 3 if self.gaps else int(self.verdict is not Verdict.FIXED)
