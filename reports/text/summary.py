"""summary.md, for a CI job's page or a pull request."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap

from harness.results import Result
from reports.changes import Change
from reports.report import Report
from reports.text import commands, scripts, wording
from reports.text.escaping import code, markdown

# GitHub drops a step's summary of over 1 MiB. Fourteen sections of this size leave room for the rest.
_SECTION_BYTES = 60_000
_CAVEATS = 12
_ROWS = 50
_WHOLE_GRID = 60  # cases
_COMMAND = 1000  # characters; a command cut short would do something else


def render(report: Report, changes: Sequence[Change] | None = None) -> str:
    mark = {0: "✅", 1: "❌", 3: "⚠️"}[report.exit_code]
    parts = [f"## {mark} tvm-matrix: {wording.headline(report)}", wording.totals(report)]
    parts += [markdown(caveat, 1000) for caveat in wording.caveats(report)[:_CAVEATS]]
    parts += _table("Verifications", ["Change", "Verdict", "Why"], len(report.rulings), _rulings(report))
    parts += _table("Gaps", ["Cell", "What is missing"], len(report.gaps), _gaps(report))
    unexpected = wording.unexpected(report)
    columns = ["Case", "Cells", "Result in the first", "Rerun"]
    parts += _table("Unexpected results", columns, len(unexpected), starmap(_unexpected, unexpected))
    parts += _scripts(report)
    idle = wording.not_compared(report)
    rows = ([_name(case), "<br>".join(map(_name, cells)), markdown(why)] for case, cells, why in idle)
    parts += _table("Not compared", ["Case", "Cells", "Cause"], len(idle), rows)
    parts += _table("Conflicts", ["Case", "Cell", "Conflict"], len(report.conflicts), _conflicts(report))
    parts += _architectures(report)
    if changes is not None:
        title = f"Since the earlier run: {wording.changes(changes)}"
        rows = ([_name(c.case), _name(c.cell), wording.change(c)] for c in changes)
        parts += _table(title, ["Case", "Cell", "Change"], len(changes), rows) or [f"### {title}"]
    versions = report.version_changes
    rows = ([_name(v.case), markdown(", ".join(v.where)), markdown(v.message)] for v in versions)
    parts += _table("Changes between TVM versions", ["Case", "On", "History"], len(versions), rows)
    rows = ([_name(r.case), _name(r.cell), markdown(wording.unsteadiness(r))] for r in report.unsteady)
    parts += _table("Unsteady results", ["Case", "Cell", "What was seen"], len(report.unsteady), rows)
    columns = ["Cell", "Outcomes", "Versions", "Target", "Ran"]
    parts += _table("Cells", columns, len(report.cells), _cells(report))
    if 0 < len(report.by_case) <= _WHOLE_GRID and len(report.cells) <= 16:
        columns = ["Case", *(markdown(cell.id, 60) for cell in report.cells)]
        parts += _table("All cases", columns, len(report.by_case), _grid(report), _WHOLE_GRID)
        parts.append("Bold is unexpected. Every other failure is a known one.")
    return "\n\n".join(parts) + "\n"


def _table(
    title: str, columns: Sequence[str], total: int, rows: Iterable[Sequence[str]], limit: int = _ROWS
) -> list[str]:
    if not total:
        return []
    lines = [f"| {' | '.join(columns)} |", f"|{' --- |' * len(columns)}"]
    size = shown = 0
    for row in rows:
        text = f"| {' | '.join(row)} |"
        size += len(text.encode())
        if shown == limit or size > _SECTION_BYTES:
            break
        lines.append(text)
        shown += 1
    rest = [f"{total - shown:,} more are in `index.html` and `results.json`."] if shown < total else []
    return [f"### {title}", "\n".join(lines), *rest]


def _name(text: str) -> str:
    return code(text, 160, table=True)


def _rulings(report: Report) -> Iterator[list[str]]:
    for ruling in report.rulings:
        why = (markdown(text, 500) for text in (*ruling.reasons, *ruling.gaps, *ruling.caveats))
        yield [markdown(ruling.change), markdown(ruling.title), "<br>".join(why)]


def _gaps(report: Report) -> Iterator[list[str]]:
    return ([_name(gap.cell), markdown(gap.message, 600)] for gap in report.gaps)


def _conflicts(report: Report) -> Iterator[list[str]]:
    return ([c.case and _name(c.case), _name(c.cell), markdown(c.message)] for c in report.conflicts)


def _unexpected(result: Result, cells: Sequence[str]) -> list[str]:
    said = [markdown(wording.sentence(result)), _reason(wording.further_reason(result), result.issue)]
    rerun = commands.rerun(result)
    shown = code(rerun, _COMMAND, table=True) if 0 < len(rerun) <= _COMMAND else ""
    return [_name(result.case), "<br>".join(map(_name, cells)), "<br>".join(filter(None, said)), shown]


def _reason(reason: str, issue: str) -> str:
    link = markdown(issue, 100)
    if url := wording.issue_url(issue):
        link = f"[{link}]({url})"
    return " ".join(filter(None, (markdown(reason), link)))


def _scripts(report: Report) -> list[str]:
    def verbatim(lines: Sequence[str]) -> str:
        return "<br>".join(code(line, 200, table=True) for line in lines if line.strip())

    accounts = scripts.accounts(report)
    rows = (
        [
            _name(a.case),
            "<br>".join(map(_name, a.cells)),
            "<br>".join(map(markdown, a.said)),
            verbatim(a.output),
        ]
        for a in accounts
    )
    parts = _table("Scripts", ["Case", "Cells", "What happened", "It printed"], len(accounts), rows)
    differing = scripts.output_differences(report)
    rows = ([_name(each.case), markdown(each.title), verbatim(each.lines)] for each in differing)
    return parts + _table("Printed output differs", ["Case", "Where", "First lines"], len(differing), rows)


def _architectures(report: Report) -> list[str]:
    verdicts = wording.architectures(report, "verdict")

    def rows() -> Iterator[list[str]]:
        for case, cells, message in verdicts:
            sides = (report.by_case[case][cell] for cell in cells)
            known = dict.fromkeys(
                _reason(r.reason, r.issue) for r in sides if r.outcome.against_tvm and r.expected
            )
            said = [markdown(message), *(f"Known: {reason}" for reason in known if reason)]
            yield [_name(case), "<br>".join(said)]

    title = "Differences between architectures"
    parts = _table(title, ["Case", "Difference"], len(verdicts), rows())
    if rest := wording.lesser_differences(report):
        parts = [*(parts or [f"### {title}"]), rest]
    return parts


def _cells(report: Report) -> Iterator[list[str]]:
    for cell in report.cells:
        outcomes = ", ".join(f"{number:,} {outcome}" for outcome, number in report.outcomes(cell.id).items())
        versions = [
            f"{name} {cell.versions[name]}"
            for name in ("tvm", "torch", "onnxruntime")
            if name in cell.versions
        ]
        vectors = wording.vectors(report, cell.id)
        facts = (
            [outcomes or "no results"],
            [", ".join([*versions, *([f"LLVM {cell.llvm}"] if cell.llvm else [])]), *cell.notes[:5]],
            [cell.target, vectors and f"vector code: {vectors}"],
            [cell.execution, cell.cpu],
        )
        yield [_name(cell.id), *("<br>".join(markdown(fact) for fact in column if fact) for column in facts)]


def _grid(report: Report) -> Iterator[list[str]]:
    for case in report.by_case:
        yield [_name(case), *(_outcome(report, case, cell.id) for cell in report.cells)]


def _outcome(report: Report, case: str, cell: str) -> str:
    result = report.by_case[case].get(cell)
    if result is None:
        return "**missing**" if (case, cell) in report.missing else ""
    return f"**{result.outcome}**" if result.unexpected else result.outcome.value
