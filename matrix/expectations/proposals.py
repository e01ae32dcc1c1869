"""Drafts expectations from a run's unexpected results, one rule for each cause."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

import tomli_w

from harness.results import Outcome, Result
from matrix.expectations import rules as expectations
from matrix.expectations.rules import Rule
from reports.run import CellInfo
from reports.text.escaping import line

_WIDTH = 110
_CAUSE_WORDS = 9

Cause = tuple[tuple[str, ...], str, str]  # outcomes, stage, and what tells this fault from others


def propose(results: Sequence[Result], cells: Sequence[CellInfo], *, wildcards: bool) -> Iterator[str]:
    """TOML for each rule. A wrong answer's is commented out, and has no reason until someone gives one."""
    groups: dict[Cause, list[Result]] = defaultdict(list)
    for result in results:
        if (
            not result.expected
            and result.outcome is not Outcome.BROKEN
            and (result.flaky or not result.outcome.accepted)
        ):
            groups[_cause(result)].append(result)
    every_case = {result.case for result in results} if wildcards else None
    for (outcomes, stage, _), group in sorted(
        groups.items(), key=lambda item: (not _has_wrong_answer(item[1]), item[0])
    ):
        example = max(group, key=lambda result: result.cell)
        shared = _shared_start([result.message for result in group])
        if _has_wrong_answer(group):
            reason, shared = "", ""
        elif example.outcome is Outcome.UNSUPPORTED:
            reason, shared = "The frontend has no converter for an operator of these cases.", ""
        else:
            reason = line(example.message, 200)
        rule = Rule(
            scopes(group, cells, every_case),
            outcomes[0] if len(outcomes) == 1 else outcomes,
            reason,
            stage=example.stage if stage else None,
            message=shared if example.outcome is Outcome.ERROR else "",
        )
        text = render(rule)
        if _has_wrong_answer(group):
            heading = f"WRONG ANSWER in {example.cell}, {example.case}: {example.message}"
            advice = "Look at it. If the fault is TVM's, give the reason and remove the # signs."
            text = "".join(
                f"# {row}\n" for row in (line(heading, 600), advice, *text.rstrip("\n").split("\n"))
            )
        yield text


def scopes(
    group: Sequence[Result], cells: Sequence[CellInfo], every_case: Collection[str] | None
) -> dict[str, tuple[str, ...]]:
    """The group's cases by the cells that they fail in. Given every case, whole families become patterns."""
    failing: dict[str, set[str]] = defaultdict(set)
    for result in group:
        failing[result.case].add(result.cell)
    by_cells: dict[str, list[str]] = defaultdict(list)
    for case, where in sorted(failing.items()):
        by_cells[" ".join(_cell_patterns(where, cells))].append(case)
    return {
        key: tuple(_families(names, every_case) if every_case else names)
        for key, names in sorted(by_cells.items())
    }


def render(rule: Rule) -> str:
    fields = {
        "reason": rule.reason,
        "issue": rule.issue,
        "outcome": rule.outcome,
        "stage": rule.stage,
        "message": rule.message,
    }
    given = {key: value for key, value in fields.items() if value or key == "reason"}
    # tomli_w gives each item of a list a line, and a rule may have hundreds of cases.
    rows = []
    for cells, cases in rule.scopes():
        patterns = [_quoted(case.encode(errors="backslashreplace").decode()) for case in cases]
        rows += _filled(f"cases.{_quoted(' '.join(cells))} = [", patterns)
    return "[[rule]]\n" + tomli_w.dumps(given) + "".join(f"{row}\n" for row in rows)


def header() -> str:
    return tomli_w.dumps({"format": expectations.FORMAT})


def _has_wrong_answer(group: Sequence[Result]) -> bool:
    return any(outcome.wrong for result in group for outcome in (result.outcome, *result.seen))


def _cause(result: Result) -> Cause:
    outcomes = tuple(sorted(map(str, {result.outcome, *result.seen})))
    if _has_wrong_answer([result]):
        return outcomes, "", result.operators[0] if result.operators else result.test_file or result.case
    words = re.sub(r"\d+(\.\d+)?|'[^']*'|\"[^\"]*\"|\[[^]]*\]", "#", result.message).split()[:_CAUSE_WORDS]
    return outcomes, result.stage or "", "" if result.outcome is Outcome.UNSUPPORTED else " ".join(words)


def _shared_start(messages: list[str]) -> str:
    """The words that all begin with, up to the first figure: that may change while the fault stays."""
    shared = os.path.commonprefix(messages)  # noqa: RUF071 (they are not paths)
    start = re.split(r"(?<![\w.])\d|[\ud800-\udfff]", shared)[0][:80]  # TOML holds no surrogate
    return start if start in messages else start.rpartition(" ")[0]


def _cell_patterns(where: set[str], cells: Sequence[CellInfo]) -> Iterator[str]:
    """A plain cell's pattern covers its profiles too, as most faults are the same there."""
    for stack in dict.fromkeys(cell.stack for cell in cells):
        own = [cell for cell in cells if cell.stack == stack]
        if all(cell.id in where for cell in own) and len({cell.arch for cell in own if not cell.profile}) > 1:
            yield f"{stack}-*"
        else:
            for cell in (cell for cell in own if cell.id in where):
                rest = [other for other in own if other.id.startswith(cell.id) and other.id not in where]
                yield cell.id if cell.profile or rest else f"{cell.id}*"


def _families(names: list[str], every_case: Collection[str]) -> list[str]:
    def starts(name: str) -> list[str]:
        return [name[: found.end()] for found in re.finditer(r"[/_,]", name)][1:]  # never a whole suite

    chosen = Counter(start for name in names for start in starts(name))
    shared = [start for start, count in chosen.items() if count > 1]
    whole = {start for start in shared if sum(name.startswith(start) for name in every_case) == chosen[start]}
    return list(
        dict.fromkeys(next((f"{start}*" for start in starts(name) if start in whole), name) for name in names)
    )


def _quoted(text: str) -> str:
    return tomli_w.dumps({"key": text}).removeprefix("key = ").removesuffix("\n")


def _filled(opening: str, items: list[str]) -> list[str]:
    if len(single := f"{opening}{', '.join(items)}]") <= _WIDTH:
        return [single]
    rows = ["   "]
    for item in items:
        if len(rows[-1]) + len(item) + 2 > _WIDTH and rows[-1].strip():
            rows.append("   ")
        rows[-1] += f" {item},"
    return [opening, *rows, "]"]
