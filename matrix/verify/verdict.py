"""The verdict: a fold over what each case did in each cell, and over the doubts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from harness.results import Outcome, Result
from matrix.verify import not_run
from matrix.verify.change.doubt import Doubt
from matrix.verify.not_run import NotRun
from reports.changes import Pair
from reports.compare import Movement, Reason, Standing, cannot_be_collected, standing
from reports.run import CellRun
from reports.text import wording

SELF_CHECK = "(self-check)"  # it counts as a case only where the change makes it fail

_RIGHT_NOW = (Movement.FIXED, Movement.STILL_RIGHT)
_NOT_MEANT_FOR_THE_CELL = (Reason.SKIPPED, Reason.XFAIL)


class Verdict(StrEnum):
    FIXED = "fixed"
    REGRESSED = "regressed"
    NOT_FIXED = "not-fixed"
    NOT_REPRODUCED = "not-reproduced"
    NO_REGRESSION = "no-regression"
    NOT_APPLICABLE = "not-applicable"

    @property
    def green(self) -> bool:
        return self in (Verdict.FIXED, Verdict.NO_REGRESSION, Verdict.NOT_APPLICABLE)


@dataclass(frozen=True)
class Verification:
    """The results of both sides of a change, with what is known of how they were made."""

    before: Sequence[CellRun]
    after: Sequence[CellRun]  # the same cells, in the same order
    named: Collection[str]
    optional: Collection[str] = ()  # of those, the ones that may go without a comparison
    doubts_of_setup: tuple[Doubt, ...] = ()
    traced: Collection[str] = ()  # the cases that a trace shows to run the changed code
    added_cells: Collection[str] = ()  # those that the guard added to the user's
    gate: bool = False  # the question is whether the change may merge, and not whether it fixes something
    smoke: Collection[str] = ()  # the cases that ran only to show that TVM works at all
    beside_tvm: bool = False  # nothing that TVM runs or tests has changed, so there are no runs
    # The first tries of results that were never repeated. They are shown, and count as missing.
    unconfirmed_before: Sequence[Result] = ()
    unconfirmed_after: Sequence[Result] = ()

    @cached_property
    def by_case(self) -> dict[str, list[Pair]]:
        pairs = defaultdict(list)
        for old, new in zip(self.before, self.after, strict=True):
            before, after = ({result.case: result for result in run.results} for run in (old, new))
            for case in old.plan.cases_of(old.cell.id):
                pair = Pair(case, old.cell.id, before.get(case), after.get(case), case in self.named)
                may_not_run = self.gate and case in self.optional
                pairs[case].append(not_run.recognised(pair) if may_not_run else pair)
            if new.cell.failed_self_check and not (old.cell.failed_self_check or old.cell.problem):
                failure = new.cell.failed_self_check
                pairs[SELF_CHECK].append(Pair(SELF_CHECK, old.cell.id, Result(Outcome.PASS), failure))
        return dict(pairs)

    @cached_property
    def pairs(self) -> list[Pair]:
        return [pair for pairs in self.by_case.values() for pair in pairs]

    @cached_property
    def unrun(self) -> list[NotRun]:
        """The pairs of the change's own tests that a cell cannot run, which only the gate allows."""
        return [pair for pair in self.pairs if isinstance(pair, NotRun)]

    @cached_property
    def selected_cells(self) -> list[str]:
        return [run.cell.id for run in self.after if run.cell.id not in self.added_cells]

    def unconfirmed(self, pair: Pair) -> tuple[Result | None, Result | None]:
        """Before and after the change, the first try of a result that is missing for lack of its repeats."""
        before, after = (side.get((pair.case, pair.cell)) for side in self._unconfirmed)
        return before, after

    @cached_property
    def _unconfirmed(self) -> list[dict[tuple[str, str], Result]]:
        return [
            {(result.case, result.cell): result for result in side}
            for side in (self.unconfirmed_before, self.unconfirmed_after)
        ]

    def applicable(self, case: str) -> list[Pair]:
        """A case's pairs, less those of the cells for which it is not meant."""
        return [pair for pair in self.by_case.get(case, ()) if pair.reason not in _NOT_MEANT_FOR_THE_CELL]

    def right_in(self, case: str) -> list[str]:
        """The cells in which a case is right after the change."""
        return [pair.cell for pair in self.by_case[case] if pair.movement in _RIGHT_NOW]

    @cached_property
    def reproduced(self) -> list[str]:
        """The named cases that failed at every try before, in some cell; with none named, all that did."""
        return [
            case
            for case, pairs in self.by_case.items()
            if (case in self.named or not self.named) and any(map(_failed_before, pairs))
        ]

    @cached_property
    def fixed(self) -> list[str]:
        """The reproduced cases that are now right wherever they apply."""
        return [
            case
            for case in self.reproduced
            if all(pair.movement in _RIGHT_NOW for pair in self.applicable(case))
        ]

    @cached_property
    def unfixed(self) -> list[str]:
        """The named cases that still fail in some cell."""
        failing = (pair for pair in self.pairs if pair.named and _still_fails(pair))
        return list(dict.fromkeys(pair.case for pair in failing))

    @cached_property
    def never_compared(self) -> list[str]:
        """The named cases that no cell compared before the change."""
        return [
            case
            for case in sorted(self.named)
            if all(
                pair.complete and pair.before and standing(pair.before) is Standing.UNCOMPARED
                for pair in self.applicable(case)
            )
        ]

    @cached_property
    def gaps(self) -> list[Doubt]:
        """The doubts that come of results which are broken or missing."""
        found = [
            Doubt(f"{run.cell.id}, {side} the change: {gap}", cell=run.cell.id)
            for side, runs, unconfirmed in zip(
                ("before", "after"), (self.before, self.after), self._unconfirmed, strict=True
            )
            for run in runs
            for gap in _gaps(run, unconfirmed)
        ]
        for pair in (pair for pair in self.pairs if pair.reason is Reason.UNFINISHED):
            found.append(Doubt(f"In {pair.cell}, {pair.case} {pair.reason}.", _limit_met(pair), pair.cell))
        for case in self.never_compared:
            results = [pair.after for pair in self.by_case.get(case, ()) if pair.after]
            if case not in self.optional and not any(result.outcome.judged for result in results):
                found.append(Doubt(wording.never_compared(case, results)))
        if self.named and not self.gate and len(self.never_compared) == len(self.named):
            found.append(Doubt("No named case was compared in any cell before the change."))
        return found

    @cached_property
    def doubts(self) -> list[Doubt]:
        """All of them, with the gaps first."""
        failing_cells = {pair.cell for pair in self.pairs if self._speaks_against(pair)}
        found = [
            *self.gaps,
            *(
                each
                for each in self.doubts_of_setup
                if each.cell in failing_cells or not each.only_on_failure
            ),
            *self._doubts_of_cases(),
        ]
        if not (found or self.after or self.pairs or self.beside_tvm):
            found.append(Doubt("No cell was run.", "Select one, with --cell and --arch."))
        if (self.gate or self.fixed) and not (self.gaps or failing_cells):
            found += self._lack_of_evidence() if self.gate else map(_no_fix_in, self.cells_without_the_fix)
        return list({str(doubt): doubt for doubt in found}.values())

    @cached_property
    def verdict(self) -> Verdict:
        if any(pair.worse for pair in self.pairs):
            return Verdict.REGRESSED
        if self.unfixed or self.doubts:
            return Verdict.NOT_FIXED
        if self.beside_tvm:
            return Verdict.NOT_APPLICABLE
        if self.fixed and not self.cells_without_the_fix:
            return Verdict.FIXED
        if self.gate:
            return Verdict.NO_REGRESSION
        return Verdict.NOT_FIXED if self.reproduced else Verdict.NOT_REPRODUCED

    @cached_property
    def cells_without_the_fix(self) -> list[str]:
        """Those in which no case that reaches the change is right. A case is known to reach it if the change
        fixes it somewhere, or if its trace shows so."""
        reaching = {*self.traced, *(pair.case for pair in self.pairs if pair.movement is Movement.FIXED)}
        shown = {pair.cell for pair in self.pairs if pair.case in reaching and pair.movement in _RIGHT_NOW}
        return [cell for cell in self.selected_cells if cell not in shown]

    @property
    def exit_code(self) -> int:
        return 3 if self.doubts else int(not self.verdict.green)

    def judged_runs(self) -> list[CellRun]:
        """The runs after the change, in which a result is unexpected only if it speaks against the change."""
        pairs = {(pair.case, pair.cell): pair for pair in self.pairs}

        def judged(result: Result, cell: str) -> Result:
            pair = pairs.get((result.case, cell))
            if pair is None or not pair.complete:
                return result
            if pair.worse:
                return replace(result, expected=False, reason="The change makes this worse.")
            if self._speaks_against(pair):
                return replace(result, expected=False, reason="The change does not fix this.")
            if pair.movement is Movement.UNKNOWN:
                return replace(result, expected=False, reason=f"This {pair.reason}.")
            if result.expected:
                return result
            if isinstance(pair, NotRun):
                return replace(result, expected=True, reason=f"This is not run: {pair.cause}.", issue="")
            reason = "" if pair.movement in _RIGHT_NOW else "This was no better before the change."
            return replace(result, expected=True, reason=reason, issue="")

        # Whether the named cases were compared is for the verdict to say: it knows both sides.
        return [
            replace(
                run,
                plan=replace(run.plan, named=()),
                results=tuple(judged(result, run.cell.id) for result in run.results),
            )
            for run in self.after
        ]

    def _speaks_against(self, pair: Pair) -> bool:
        return pair.worse or (pair.named and _still_fails(pair))

    def _doubts_of_cases(self) -> Iterator[Doubt]:
        for pair in self.pairs:
            if pair.named and not self.gate and all(map(cannot_be_collected, (pair.before, pair.after))):
                yield Doubt(f"{pair.case} cannot be collected, before or after the change.")
            elif pair.movement is Movement.UNKNOWN and pair.complete and not self._speaks_against(pair):
                yield Doubt(
                    f"In {pair.cell}, {pair.case} {pair.reason}, so the change may have made it worse.",
                    "Verify again with --no-cache, or look at it with `run` on each side.",
                    pair.cell,
                )
            elif pair.named and pair.reason is Reason.UNCOMPARED and pair.case in self.reproduced:
                assert pair.after
                yield Doubt(
                    f"In {pair.cell}, {pair.case} {pair.reason} ({wording.sentence(pair.after)}).",
                    "Give it stored outputs, or name a case that this cell can compare.",
                    pair.cell,
                )

    def _lack_of_evidence(self) -> Iterator[Doubt]:
        """What keeps the gate from saying that nothing regressed, where nothing was seen to."""
        right = [pair for pair in self.pairs if pair.movement in _RIGHT_NOW]
        for cell in (cell for cell in self.selected_cells if all(pair.cell != cell for pair in right)):
            yield Doubt(
                f"In {cell}, no case was judged right, so nothing shows that TVM still works there.",
                "Leave the guard on, or name a case that runs there.",
                cell,
            )
        packages = sorted({pair.package for pair in self.unrun if pair.package})
        if packages and all(pair.case in self.smoke for pair in right):
            yield Doubt(
                f"The change's tests need {wording.listing(packages)}, and nothing else comes to the change.",
                not_run.remedy(packages),
            )


def _no_fix_in(cell: str) -> Doubt:
    return Doubt(
        f"In {cell}, no case that reaches the change was judged right.",
        "Name a case that the change fixes and that runs there: a model, with --case, runs in every "
        "cell. With a built tree, tests need a --tree of the cell's own architecture.",
        cell,
    )


def _limit_met(pair: Pair) -> str:
    """What stopped an unfinished pair, with the remedy."""
    stopped = next(side for side in (pair.after, pair.before) if side and (side.transient or side.hit_limit))
    if stopped.outcome is Outcome.TIMEOUT:
        return f"{stopped.message} Unless it hangs, raise `timeout` in your configuration."
    return stopped.message


def _gaps(run: CellRun, unconfirmed: Collection[tuple[str, str]]) -> Iterator[str]:
    broken = [result for result in run.results if Outcome.BROKEN in (result.outcome, *result.seen)]
    yield from (f"{result.case} is broken: {result.message}" for result in broken)
    planned = run.plan.cases_of(run.cell.id)
    if run.cell.problem:
        yield run.cell.problem
    elif missing := set(planned) - {result.case for result in run.results}:
        tried = (min(missing), run.cell.id) in unconfirmed
        yield f"there is no {'confirmed ' if tried else ''}result for {min(missing)}."
    elif planned and not broken and not any(result.outcome.judged for result in run.results):
        yield "no case was judged."


def _failed_before(pair: Pair) -> bool:
    """At every try: any other failure may end by chance."""
    counts = pair.movement is not Movement.NOT_APPLICABLE
    return counts and pair.before is not None and standing(pair.before) is Standing.FAILING


def _still_fails(pair: Pair) -> bool:
    return pair.complete and pair.movement in (Movement.STILL_FAILING, Movement.WORSE, Movement.UNKNOWN)
