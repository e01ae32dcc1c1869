"""Writes docs/findings.md from a run of all suites in all default cells: `nox -s bench -- findings out`."""

from __future__ import annotations

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from harness.results import Mode, NativePart, Outcome, Result
from harness.suites import BUILT_IN, ON_REQUEST
from matrix import config
from matrix.cells import selection as cells
from matrix.expectations import rules as expectations
from reports import merge
from reports.differences import ArchitectureDifference
from reports.report import Report
from reports.text import commands, wording
from reports.text.escaping import markdown
from reports.text.wording import count

PAGE = config.PACKAGE.parent / "docs" / "findings.md"
_HUNTED = "hunted"
# The kernels' faults are in the page's first section, and the reports show known faults in other forms.
_ONLY_COUNTED = ("schedules/", "hunted/kernels/", "reports/")
# The page is written by hand before the first of these headings, and from the second on.
_FIRST_GENERATED, _BY_HAND = "## Coverage", "## A plain install"
_KINDS = {
    "Wrong values": (Outcome.WRONG_VALUE,),
    "Wrong shapes and dtypes": (Outcome.WRONG_SHAPE, Outcome.WRONG_DTYPE),
    "Crashes": (Outcome.CRASH, Outcome.TIMEOUT),
}
_FAILURES = ("wrong", "crash or timeout", "error", "unsupported", "broken")

_OPENING = f"""\
{_FIRST_GENERATED}

The run was on x86-64, with AArch64 under QEMU and in cross mode wherever that can serve. A suite's row counts
its cases that were really compared. The last five rows count the failures of all suites together.
"""
_HARMLESS = """\
Neither side is held against TVM. Plain `llvm` has FMA on AArch64 only. The references have other kernels
there too, but [cross mode](performance.md#where-the-reference-and-the-judge-run) runs most of them on x86-64
alone, so another mode shows more such differences.
"""

Groups = dict[str, list[Result]]


def page(everything: Report) -> str:
    """The sections that are not written by hand."""
    listed = [result for result in everything.results if not result.case.startswith(_ONLY_COUNTED)]
    whole = replace(everything, results=listed)
    apart = (*ON_REQUEST, _HUNTED)
    report = replace(whole, results=[result for result in whole.results if result.suite not in apart])
    newest = report.cells[-1].stack
    parts = [
        _OPENING,
        _coverage(everything),
        "## Wrong answers and crashes in the newest TVM\n",
        f"Each entry names the stacks affected, counts its cases in `{newest}`, and gives the judge's "
        "evidence for one of them.\n",
        *_faults(report, newest),
        hunted(whole),
        on_request(whole),
        "## Differences between the architectures\n",
        "These fail on one architecture of a stack alone, or in another way on each.\n",
        "".join(_one_sided(whole)),
        "## Harmless differences\n",
        _HARMLESS,
        "".join(_harmless(report)),
        "TVM's bits differ far more often than the verdict does. The report's filters list those cases.\n",
        _bits(report),
    ]
    return "\n".join(parts)


def hunted(report: Report) -> str:
    """Exceptions too: each is a valid model that TVM cannot take."""
    stack = {cell.id: cell.stack for cell in report.cells}
    failing = (result for result in report.results if result.suite == _HUNTED and result.outcome.against_tvm)
    entries = []
    for reason, group in _by_reason(failing).items():
        if own := [result for result in group if stack[result.cell] == report.cells[-1].stack]:
            example, where = _example(own), sorted({stack[result.cell] for result in group})
            entries.append((-example.outcome.severity, _entry(reason, where, own, example, example.cell, "")))
    opening = (
        "[Hunts](hunting.md) found these in the newest TVM. Each is a reduced case of the `hunted` suite."
    )
    return f"## Faults that need several operators\n\n{opening}\n\n" + "".join(
        text for _, text in sorted(entries)
    )


def on_request(report: Report) -> str:
    """Of every stack, since Paddle has a frontend in the oldest alone."""
    stack = {cell.id: cell.stack for cell in report.cells}
    wrong = (result for result in report.results if result.suite in ON_REQUEST and result.outcome.wrong)
    entries = []
    for reason, group in sorted(_by_reason(wrong).items()):
        example, where = _example(group), sorted({stack[result.cell] for result in group})
        entries.append(_entry(reason, where, group, example, example.cell, ""))
    return "## Wrong answers through Paddle and TFLite\n\n" + "".join(entries)


def _coverage(report: Report) -> str:
    """A column for each cell, and a row for each suite of the run and each kind of failure."""
    compared = Counter((r.suite, r.cell) for r in report.results if r.outcome.accepted or r.outcome.wrong)
    failures = Counter((_kind_of_failure(r.outcome), r.cell) for r in report.results)
    ids = [cell.id for cell in report.cells]
    suites = sorted({result.suite for result in report.results})
    rows = [(suite, [compared[suite, cell] for cell in ids]) for suite in suites]
    rows += [(kind, [failures[kind, cell] for cell in ids]) for kind in _FAILURES]
    return _table(["", *(f"`{cell}`" for cell in ids)], rows)


def _kind_of_failure(outcome: Outcome) -> str:
    if outcome.wrong:
        return "wrong"
    return "crash or timeout" if outcome in _KINDS["Crashes"] else outcome.value


def _faults(report: Report, newest: str) -> Iterator[str]:
    stack = {cell.id: cell.stack for cell in report.cells}
    listed = [outcome for outcomes in _KINDS.values() for outcome in outcomes]
    sections = defaultdict(list)
    for group in _by_reason(r for r in report.results if r.outcome in listed).values():
        if own := [result for result in group if stack[result.cell] == newest]:
            example = _example(own)
            title = next(title for title, outcomes in _KINDS.items() if example.outcome in outcomes)
            sections[title].append((own, sorted({stack[result.cell] for result in group}), example))
    for title in _KINDS:
        ranked = sorted(sections[title], key=lambda item: (-_cases(item[0]), item[2].reason))
        entries = [_entry(one.reason, where, own, one, one.cell, "") for own, where, one in ranked]
        yield from [f"### {title}\n", "".join(entries)] if entries else []


def _one_sided(report: Report) -> Iterator[str]:
    """A fault that one rule allows to vary on both architectures is no difference between them."""
    others: dict[tuple[str, str], Result] = {}
    for difference in _verdicts(report, failing=True):
        one, other = (report.by_case[difference.case][cell] for cell in difference.cells)
        if one.reason != other.reason:
            others |= {(one.case, one.cell): other, (other.case, other.cell): one}
    alone = (result for case, cell in others if (result := report.by_case[case][cell]).outcome.against_tvm)
    for reason, group in sorted(
        _by_reason(alone).items(), key=lambda item: -_example(item[1]).outcome.severity
    ):
        example = _example(group)
        other = others[example.case, example.cell]
        where = sorted({result.cell for result in group})
        yield _entry(reason, where, group, example, _both(example), f" In {other.cell}: `{other.outcome}`.")


def _harmless(report: Report) -> Iterator[str]:
    """Only where each cell ran its own reference, as it does for the entry's command."""
    groups: Groups = defaultdict(list)
    for difference in _verdicts(report, failing=False):
        pair = [report.by_case[difference.case][cell] for cell in difference.cells]
        if all(result.native_part is not NativePart.REFERENCE_AND_JUDGE for result in pair):
            groups[difference.message].append(max(pair, key=lambda result: result.outcome.severity))
    for message, group in sorted(groups.items(), key=lambda item: (-_cases(item[1]), item[0])):
        example, where = _example(group), sorted({result.cell.partition("-")[0] for result in group})
        operators = [name for name, _ in Counter(r.operators[0] for r in group if r.operators).most_common()]
        more = f" Operators: {markdown(wording.listing(operators))}."
        yield _entry(message, where, group, example, _both(example), more)


def _bits(report: Report) -> str:
    """Of TVM's outputs alone, since cross mode says nothing of how the references differ."""
    rows = []
    for stack in dict.fromkeys(cell.stack for cell in report.cells):
        own = [cell.id for cell in report.cells if cell.stack == stack]
        hashes = [
            {row[cell].tvm_hash for cell in own}
            for row in report.by_case.values()
            if all(cell in row and row[cell].tvm_hash for cell in own)
        ]
        rows.append((stack, [len(hashes), sum(len(distinct) > 1 for distinct in hashes)]))
    return _table(["stack", "cases with outputs on both", "of those, with other bits"], rows)


def _verdicts(report: Report, *, failing: bool) -> list[ArchitectureDifference]:
    return [d for d in report.architecture_differences if d.kind == "verdict" and d.failing == failing]


def _by_reason(results: Iterable[Result]) -> Groups:
    groups = defaultdict(list)
    for result in results:
        groups[result.reason].append(result)
    return groups


def _example(group: Sequence[Result]) -> Result:
    """Of the commonest outcome: from a report if there is one, in the newest stack, and quick to run."""
    [(outcome, _)] = Counter(result.outcome for result in group).most_common(1)
    return max(
        (result for result in group if result.outcome is outcome),
        key=lambda r: (bool(r.issue), r.cell, r.mode is Mode.FULL, -len(r.case), r.case),
    )


def _cases(group: Iterable[Result]) -> int:
    return len({result.case for result in group})


def _both(result: Result) -> str:
    return f"{result.cell.partition('-')[0]}-*"


def _entry(
    title: str, where: Sequence[str], group: Sequence[Result], example: Result, cell: str, more: str
) -> str:
    issue = next((f" Reported as {result.issue}." for result in group if result.issue), "")
    evidence = re.sub(r"^Output \S+ \(([^)]*)\):", r"\1:", example.message).rstrip(".")
    command = commands.rerun(replace(example, cell=cell, mode=Mode.FULL))
    return (
        f"- **{markdown(title)}** In {', '.join(where)}. {count(_cases(group), 'case')}.{issue}\n"
        f"  {markdown(evidence)}.{more}\n  `{command}`\n"
    )


def _table(columns: Sequence[str], rows: Sequence[tuple[str, Sequence[int]]]) -> str:
    body = ([f"`{name}`", *(f"{number:,}" for number in numbers)] for name, numbers in rows)
    return "".join(f"| {' | '.join(row)} |\n" for row in (columns, ["---"] * len(columns), *body))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="+", help="the run's output folder, or those of its parts")
    report, settings = merge.load(parser.parse_args().path), config.load()
    report = replace(report, results=list(map(expectations.load(settings).apply, report.results)))
    whole = [cell.id for cell in report.cells] == [cell.id for cell in cells.select(settings, [])]
    if report.exit_code or not whole or {*BUILT_IN} - {result.suite for result in report.results}:
        raise SystemExit(
            "The page needs every suite in the default cells, with every result as expected. "
            f"{wording.headline(report)}."
        )
    old = PAGE.read_text()
    before, after = old.partition(_FIRST_GENERATED)[0], old.partition(_BY_HAND)[2]
    PAGE.write_text(f"{before}{page(report)}\n{_BY_HAND}{after}")


if __name__ == "__main__":
    main()
