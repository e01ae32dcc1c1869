"""The files of a report."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from reports import records
from reports.changes import Change
from reports.files import replacing
from reports.folder import CELLS, VERDICT, OutFolder
from reports.junit import own_format
from reports.page import document
from reports.report import Report
from reports.run import CellRun
from reports.text import summary

FORMAT = 1  # of results.json


def write(report: Report, out: Path, against: Report | None = None) -> None:
    with OutFolder(out).publishing() as draft:
        write_files(report, draft, against)


def write_files(report: Report, folder: Path, against: Report | None = None) -> None:
    """Into a folder from `OutFolder.publishing`, to which a command may add files of its own."""
    runs: dict[Path, list[CellRun]] = defaultdict(list)
    for run in report.runs:
        runs[cell_path(folder, run.cell.id)].append(run)
    for path, own in runs.items():
        own_format.write_runs(own, path)
    own_format.write_merged(report, folder / "junit.xml")

    changes = report.changes_since(against)
    _write_json(report, changes, folder / "results.json")
    ruling = report.verification
    markdown = summary.render(report, changes)
    if ruling and ruling.summary and against is None:
        markdown = ruling.summary
    (folder / "summary.md").write_bytes(markdown.encode())
    (folder / "index.html").write_bytes(document.render(report, changes, markdown).encode())
    if ruling:
        (folder / VERDICT).write_bytes(ruling.record.encode())


def cell_files(cells: Iterable[str]) -> list[Path]:
    """The names that these cells' files take in an output folder."""
    return [cell_path(Path(), cell) for cell in cells]


def cell_path(out: Path, cell: str) -> Path:
    """Where a cell's file goes. The user names the cells of other tools, so a name can be anything."""
    name = quote(cell, safe="+", errors="backslashreplace")
    if name.startswith("."):
        name = f"%2E{name[1:]}"
    if len(name) > 150:
        name = f"{name[:130]}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return out / CELLS / f"{name}.xml"


def _write_json(report: Report, changes: Sequence[Change] | None, path: Path) -> None:
    head = {
        "format": FORMAT,
        "exit_code": report.exit_code,
        "shard": report.shard,
        "cells": report.cells,
        "gaps": report.gaps,
        "conflicts": report.conflicts,
        "architecture_differences": report.architecture_differences,
        "version_changes": report.version_changes,
        "against": changes,
        "verdicts": [ruling.title for ruling in report.rulings],
    }
    with replacing(path) as file:
        # A result to a line, for grep and diff, and so that the whole text is never in memory.
        file.write(f'{records.dump(head)[:-1]},"results":['.encode())
        for index, result in enumerate(report.results):
            file.write(f"{',' if index else ''}\n{records.dump(records.whole(result))}".encode())
        file.write(b"\n]}\n")
