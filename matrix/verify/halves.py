"""Runs the cases before and after the change, and repeats what the verdict will rest on."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from harness.cases import Case
from harness.results import Mode, Result
from matrix.cells import Cell
from matrix.expectations import Expectations
from matrix.scheduler import Policy, Scheduler, Work
from matrix.site import Site
from matrix.verify.verdict import Comparison, Pair
from reports.run import CellRun, Plan


def run(
    site: Site,
    changed: Mapping[Cell, Cell],
    cases: Sequence[Case],
    named: Collection[str],
    known: Expectations,
    policy: Policy,
) -> Comparison:
    """`changed` maps each cell to the same cell with the change."""

    def expect(result: Result) -> Result:
        # The scheduler repeats what is unexpected, in a fresh process and in full mode.
        return replace(result, expected=False) if result.case in named else known.apply(result)

    def compare() -> Comparison:
        runs = [
            CellRun(work.info, plan, tuple(known.apply(result) for _, result in sorted(work.results.items())))
            for work in works
        ]
        return Comparison(runs[: len(changed)], runs[len(changed) :], named)

    plan = Plan(tuple(cell.id for cell in changed), tuple(sorted(case.id for case in cases)))
    scheduler = Scheduler(site, expect, policy)
    # Both halves at once: most of an emulated cell's time goes into its start, on one core.
    works = scheduler.run([*changed, *changed.values()], cases)
    if not scheduler.interrupted:
        deciding = [p for p in compare().pairs if p.case in named or p.worse or (p.better and not named)]
        _repeat(site, _unproven(works, deciding), cases, policy)
    return compare()


def _unproven(works: Sequence[Work], deciding: Sequence[Pair]) -> dict[Work, set[str]]:
    """Results of cross mode, and those after the change that were tried only once."""
    found: dict[Work, set[str]] = {}
    for work in works:
        after = bool(work.cell.patch or work.cell.wheels)
        for pair in deciding:
            result = work.results.get(pair.case) if pair.cell == work.cell.id and pair.complete else None
            if result and (
                result.mode is Mode.CROSS or (after and not (result.seen or result.cross_outcome))
            ):
                found.setdefault(work, set()).add(pair.case)
    return found


def _repeat(site: Site, unproven: Mapping[Work, set[str]], cases: Sequence[Case], policy: Policy) -> None:
    if not unproven:
        return
    wanted = [case for case in cases if any(case.id in names for names in unproven.values())]
    policy = replace(policy, mode=Mode.FULL, use_cache=False)
    scheduler = Scheduler(site, lambda result: replace(result, expected=False), policy)
    for work, again in zip(unproven, scheduler.run([work.cell for work in unproven], wanted), strict=True):
        work.info = replace(work.info, problem=work.info.problem or again.info.problem)
        for name in unproven[work]:
            first = work.results.pop(name)
            if (second := again.results.get(name)) is None:
                continue
            if first.mode is Mode.CROSS:
                work.results[name] = replace(second, cross_outcome=first.outcome)
            else:
                worst = max(second, first, key=lambda result: result.outcome.severity)
                work.results[name] = replace(worst, seen=(first.outcome, *second.seen))
