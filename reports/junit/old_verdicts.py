"""The verdict of a verification whose JUnit files do not carry it. The first release wrote those."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import msgspec

from harness.results import Outcome
from reports import records
from reports.folder import VERDICT, is_ours
from reports.ruling import Ruling
from reports.run import CellRun


class _Change(msgspec.Struct):
    kind: str
    name: str
    sha256: str


class _Row(msgspec.Struct):
    case: str
    cell: str
    after: Outcome | None


class _Record(msgspec.Struct):
    verdict: str
    exit_code: int
    reasons: tuple[str, ...]
    gaps: tuple[str, ...]
    change: _Change
    results: list[_Row]


def with_verdict(run: CellRun, folder: Path) -> CellRun:
    """The run with the verdict that lies in its output folder, if that verdict is about these results."""
    if run.ruling or not is_ours(folder, VERDICT):
        return run
    try:
        text = (folder / VERDICT).read_text(encoding="utf-8")
        record = records.parse(text, _Record)
    except ValueError as error:
        raise ValueError(f"the {VERDICT} of its folder does not open ({error})") from error
    judged = {row.case: row.after for row in record.results if row.cell == run.cell.id and row.after}
    if judged != {result.case: result.outcome for result in run.results}:
        return run
    change = record.change
    summary = (folder / "summary.md").read_bytes() if is_ours(folder, "summary.md") else b""
    ruling = Ruling(
        title=f"{record.verdict} (incomplete)" if record.gaps else record.verdict,
        exit_code=record.exit_code,
        change=f"{change.kind.capitalize()} {change.name}, SHA-256 {change.sha256}",
        reasons=record.reasons,
        gaps=record.gaps,
        summary=summary.decode(errors="replace") if b" verify: " in summary.partition(b"\n")[0] else "",
        record=text,
    )
    results = run.results
    if not record.exit_code:  # what a fix makes unexpected is its own pass
        results = tuple(r if r.expected else replace(r, expected=True, reason="") for r in results)
    return replace(run, plan=replace(run.plan, named=()), results=results, ruling=ruling)
