"""What the proof says, as plain text. The terminal and the summary share it, and escape it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from harness.results import Mode, Outcome, Result
from matrix.verify.change import Identity
from matrix.verify.selection import Guard
from matrix.verify.verdict import Comparison, Pair, Verdict, failing, right
from reports import wording
from reports.wording import count, listing

_ARCHES = {"x86_64": "x86-64", "aarch64": "AArch64"}


@dataclass(frozen=True)
class Findings:
    change: Identity
    guard: Guard
    comparison: Comparison

    @property
    def title(self) -> str:
        comparison = self.comparison
        return f"{comparison.verdict}{' (incomplete)' if comparison.gaps else ''}"

    def reasons(self) -> list[str]:
        """The sentences that explain the verdict, the main one first."""
        comparison = self.comparison
        said = [*self._main_reason(), *map(self._partial_fix, comparison.reproduced)]
        if idle := comparison.never_compared:
            said.append(f"Nothing was compared before the change for {listing(idle)}, which proves nothing.")
        ran = {run.cell.arch for run in comparison.before}
        said += [f"No {name} cell was run." for arch, name in _ARCHES.items() if arch not in ran]
        if crossed := sum(p.after is not None and p.after.mode is Mode.CROSS for p in comparison.pairs):
            said.append(
                f"Cross mode made {count(crossed, 'result')} of cases that are not named, "
                "so the change ran on x86-64 for those."
            )
        return list(filter(None, said))

    def guarded(self) -> str:
        guard, comparison = self.guard, self.comparison
        parts = []
        if comparison.named and guard.budget:
            parts.append(
                f"{guard.neighbours_run:,} of the {count(guard.neighbours_found, 'case')} that use "
                f"{listing(guard.operators, 'or') or 'the same operators'} and that the change can reach "
                f"(budget {guard.budget:,})"
            )
        if guard.suites:
            parts.append(f"the suite{'s' * (len(guard.suites) > 1)} {listing(guard.suites)}")
        if not parts:
            return "No other case was run."
        others = [pair for pair in comparison.pairs if pair.case not in comparison.named]
        shard = "" if guard.shard == "1/1" else f", in shard {guard.shard} alone"
        return (
            f"{'Also run' if comparison.named else 'Run'}: {', and '.join(parts)}{shard}. Of "
            f"{count(len(others), 'result')}, {sum(pair.worse for pair in others):,} got worse and "
            f"{sum(pair.better for pair in others):,} got better; "
            f"{sum(right(pair.after) for pair in others):,} are right after the change."
        )

    def rows(self) -> list[Pair]:
        """The named cases and every case that changed, in all cells, with what got worse first."""
        comparison = self.comparison

        def urgency(case: str) -> tuple[bool, ...]:
            unfixed = case in comparison.reproduced and case not in comparison.fixed
            worse = any(pair.worse for pair in comparison.by_case[case])
            return not worse, case not in comparison.named, not unfixed, case not in comparison.fixed

        shown = [
            case
            for case, pairs in comparison.by_case.items()
            if case in comparison.named or any(state(pair.before) != state(pair.after) for pair in pairs)
        ]
        return [pair for case in sorted(shown, key=urgency) for pair in comparison.by_case[case]]

    def stale(self) -> list[Pair]:
        return [pair for pair in self.comparison.pairs if pair.stale]

    def _main_reason(self) -> Iterator[str]:
        comparison = self.comparison
        if worse := list(dict.fromkeys(pair.case for pair in comparison.pairs if pair.worse)):
            yield f"{count(len(worse), 'case')} got worse: {listing(worse)}."
        if comparison.gaps:
            yield "Results are broken or missing, so this is no proof."
            return
        if comparison.fixed:
            verb = "is" if len(comparison.fixed) == 1 else "are"
            rest = ". Nothing got worse" if not worse else ""
            yield f"{listing(comparison.fixed)} failed before, and {verb} now right in every cell{rest}."
        if not comparison.reproduced:
            yield f"No {'named ' if comparison.named else ''}case failed before the change, in any cell."
        elif comparison.verdict is not Verdict.FIXED:
            left = [case for case in comparison.reproduced if case not in comparison.fixed]
            if comparison.named and left:
                yield f"Still not right in every cell: {listing(left)}."
            elif not comparison.fixed:
                yield "No case went from failing to right in every cell."

    def _partial_fix(self, case: str) -> str:
        pairs = self.comparison.by_case[case]
        better = [pair.cell for pair in pairs if pair.better]
        left = [pair for pair in pairs if not right(pair.after)]
        if not (better and left) or not all(pair.complete for pair in pairs):
            return ""
        arch = {run.cell.id: _ARCHES[run.cell.arch] for run in self.comparison.before}
        one_sided = not {arch[cell] for cell in better} & {arch[pair.cell] for pair in left}
        where = f"on {arch[better[0]]}" if one_sided else f"in {listing(better)}"
        rest = listing([f"{state(pair.after)} in {pair.cell}" for pair in left])
        return f"{case} is fixed {where} only: it is {rest}."


def state(result: Result | None) -> str:
    """The outcome, with whatever keeps it from counting as right."""
    if result is None:
        return "missing"
    if result.flaky:
        return f"flaky ({', '.join(result.seen)})"
    if result.outcome is Outcome.DISPUTED:
        return f"disputed ({'with' if result.with_arbiter else 'not with'} the arbiter)"
    return result.outcome.value


def remark(pair: Pair) -> str:
    """What is wrong now, or else what was."""
    if pair.after and not right(pair.after):
        return f"{'WORSE' if pair.worse else 'now'}: {wording.sentence(pair.after)}"
    return f"was {wording.sentence(pair.before)}" if pair.before and failing(pair.before) else ""
