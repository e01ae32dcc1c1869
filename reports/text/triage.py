"""Answers a triager's question in one sentence: is it a bug, where, and in which version was it fixed?"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from harness.kinds import KINDS
from harness.results import Outcome, Result, Stage
from reports import histories
from reports.histories import Step
from reports.report import Report
from reports.text.wording import Entry, listing

Places = dict[str, list[Step]]  # by architecture and profile, the oldest version first


def answers(report: Report) -> list[Entry]:
    """For each case that was asked for, but for tests, and each in which only the reference moved."""
    if report.rulings:
        return []
    lines = histories.version_lines(report.cells)
    changed = {change.case for change in report.version_changes}
    entries = []
    for case, row in report.by_case.items():
        if case not in report.named and case not in changed:
            continue
        places = {where: steps for where, line in lines.items() if (steps := histories.steps_of(line, row))}
        asked_for = case in report.named and not any(result.test_file for result in row.values())
        if places and (asked_for or any(_reference_moves(places))):
            entries.append(Entry(case, list(row), _answer(case, places)))
    return sorted(entries, key=lambda entry: entry.case not in report.named)


def _answer(case: str, places: Places) -> str:
    results = [step.result for steps in places.values() for step in steps]
    failures = [result for result in results if result.outcome.against_tvm]
    unjudged = list(_unjudged(places))
    if not any(result.outcome.judged for result in results):
        return f"Whether {case} is a bug is not known: {'; '.join(unjudged)}."
    if failures:
        doubt = _doubt(failures)
        opening = f"{case} {doubt or 'is a bug'}: "
        clauses = _by_place(places, _failures if doubt else _history)
    else:
        opening = f"{case} shows no bug "
        clauses = [_where(places, lambda result: result.outcome.judged)]
        if stood_in := _where(places, lambda result: result.by_stand_in):
            clauses.append(f"only its captured model ran {stood_in}")
        if disputed := _where(places, lambda result: result.outcome.accepted and not result.right):
            clauses.append(f"its references disagree {disputed}")
    clauses += dict.fromkeys(_reference_moves(places))
    return f"{opening}{'; '.join(clauses + unjudged)}."


def _unjudged(places: Places) -> Iterator[str]:
    """Of a script that was to crash or raise, it is news that it ended."""

    def ended(result: Result) -> bool:
        is_clean = result.script is not None and result.script.outcome is Outcome.PASS
        return is_clean and not result.outcome.judged

    if where := _where(places, ended):
        yield f"it ran to its end, with nothing to check it, {where}"
    if where := _where(places, lambda result: not (result.outcome.judged or ended(result))):
        yield f"it was not judged {where}"


def _doubt(failures: Sequence[Result]) -> str:
    """What is said in place of "is a bug", where no failure shows one."""
    if all(result.outcome is Outcome.UNSUPPORTED for result in failures):
        return "needs something that TVM does not support"
    if all(result.build_fault for result in failures):
        return "shows a fault of one build, and not of TVM"
    if all(result.hit_limit for result in failures):
        return "may be a bug, or may need more time or memory"
    if all((result.outcome, result.stage) == (Outcome.FAILED, Stage.JUDGE) for result in failures):
        return "shows no bug, but is beyond the limit in its settings"
    if all(result.users_library for result in failures):
        return "is a bug of the TVM that built your library, if it built it from this very model"
    if all(map(_is_too_strict, failures)):
        return "is probably no bug, as the judge accepts the outputs that its own check refuses"
    if all(_failed_by(result) == "other" for result in failures):
        return "may be at fault itself, as it raises outside TVM"
    if all(map(_is_refused, failures)):
        return "is a bug only if its module is valid, as TVM's parser refuses that with a message"
    return ""


def _is_refused(result: Result) -> bool:
    is_parsed = result.kind in KINDS and not KINDS[result.kind].imported
    is_an_error = (result.outcome, result.stage) == (Outcome.ERROR, Stage.IMPORT)
    return (is_parsed and is_an_error) or _failed_by(result) == "parser"


def _is_too_strict(result: Result) -> bool:
    """Another of TVM's builds may share the fault, so only a model's own reference overrules a script."""
    script = result.script
    if not (script and script.judged and script.judged.accepted) or result.reference_build:
        return False
    return _failed_by(result) == "check"


def _failed_by(result: Result) -> str:
    return result.script.failed_by if result.script and result.outcome is Outcome.FAILED else ""


def _failures(steps: Sequence[Step]) -> tuple[str, str]:
    """What comes before the architectures in a clause, and what comes after them."""
    judged = [step for step in steps if step.result.outcome.judged]
    by_way = defaultdict(list)
    for step in (step for step in judged if step.result.outcome.against_tvm):
        whose = " of its captured model" if step.result.by_stand_in else ""
        by_way[f"{step.result.outcome}{whose}"].append(step)
    if not by_way:
        return f"no failure in {_versions(judged)}" if judged else "", ""
    return ", ".join(f"{way} in {_versions(own)}" for way, own in by_way.items()), ""


def _history(steps: Sequence[Step]) -> tuple[str, str]:
    """The failures, and then the versions before them and the fix."""
    failed, _ = _failures(steps)
    judged = [step for step in steps if step.result.outcome.judged]
    failing = [step for step in judged if step.result.outcome.against_tvm]
    if not failing:
        return failed, ""
    last = judged.index(failing[-1])
    others = [step for step in judged[:last] if step not in failing]
    rest = f", but not in {_versions(others)}" if others else ""
    if last + 1 == len(judged):
        return failed, f"{rest}, with no fix seen"
    after = judged[last + 1]
    if histories.same_answer(failing[-1].result, after.result):
        return failed, f"{rest}, and not fixed in {after.name}, where the same output is accepted"
    by_model = " (as far as its captured model shows)" if after.result.by_stand_in else ""
    return failed, f"{rest}, and fixed {histories.when(failing[-1], after)}{by_model}"


def _reference_moves(places: Places) -> Iterator[str]:
    for steps in places.values():
        for old, new in pairwise(step for step in steps if step.result.outcome.judged):
            if histories.only_reference_moved(old.result, new.result):
                yield f"between {old.name} and {new.name} only the reference moved, and TVM's output did not"


def _where(places: Places, holds: Callable[[Result], bool]) -> str:
    """Such as "in 0.26 and 0.27 on x86_64", or nothing where it never holds."""

    def versions(steps: Sequence[Step]) -> tuple[str, str]:
        chosen = [step for step in steps if holds(step.result)]
        return f"in {_versions(chosen)}" if chosen else "", ""

    return ", or ".join(_by_place(places, versions))


def _by_place(places: Places, describe: Callable[[Sequence[Step]], tuple[str, str]]) -> list[str]:
    """Architectures of which the same is said share a clause. Those with a failure come first."""
    groups = defaultdict(list)
    for where, steps in sorted(places.items(), key=lambda each: not _fails(each[1])):
        groups[describe(steps)].append(where)
    return [f"{start} on {listing(names)}{end}" for (start, end), names in groups.items() if start]


def _fails(steps: Sequence[Step]) -> bool:
    return any(step.result.outcome.against_tvm for step in steps)


def _versions(steps: Sequence[Step]) -> str:
    return listing([step.name for step in steps])
