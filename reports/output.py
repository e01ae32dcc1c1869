"""The output folder."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from reports import differences, junit, page, records, summary
from reports.errors import ReportError
from reports.files import replacing
from reports.report import Report
from reports.run import CellRun
from reports.sources import CELLS

FORMAT = 1  # of results.json


def write(report: Report, out: Path, against: Report | None = None) -> None:
    runs: dict[Path, list[CellRun]] = defaultdict(list)
    for run in report.runs:
        runs[cell_path(out, run.cell.id)].append(run)
    _check(out, [out / "junit.xml", *runs], report.foreign_files | (against or report).foreign_files)

    for path, own in runs.items():
        junit.write_runs(own, path)
    for path in (out / CELLS).glob("*.xml"):
        if path not in runs and path.is_file() and junit.written_as(path, junit.CELL_FILE):
            path.unlink()
    junit.write_merged(report, out / "junit.xml")

    changes = None if against is None else differences.since(against.results, report.results)
    _write_json(report, changes, out / "results.json")
    markdown = summary.render(report, changes)
    for name, text in (("summary.md", markdown), ("index.html", page.render(report, changes, markdown))):
        with replacing(out / name) as file:
            file.write(text.encode())


def cell_path(out: Path, cell: str) -> Path:
    """Where a cell's file goes. The user names the cells of other tools, so a name can be anything."""
    name = quote(cell, safe="+", errors="backslashreplace")
    if name.startswith("."):
        name = f"%2E{name[1:]}"
    if len(name) > 150:
        name = f"{name[:130]}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return out / CELLS / f"{name}.xml"


def _check(out: Path, targets: Sequence[Path], inputs: frozenset[Path]) -> None:
    for folder in (out / CELLS, out, *out.parents):
        if folder.exists() and not folder.is_dir():
            raise ReportError(
                f"Cannot write the report: {folder} is not a folder. Choose another with --out."
            )
    for path in targets:
        if path.resolve() in inputs:
            raise ReportError(
                f"The report would replace its own input {path}. Choose another folder with --out."
            )


def _write_json(report: Report, changes: Sequence[differences.Change] | None, path: Path) -> None:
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
    }
    with replacing(path) as file:
        # A result to a line, for grep and diff, and so that the whole text is never in memory.
        file.write(f'{records.dump(head)[:-1]},"results":['.encode())
        for index, result in enumerate(report.results):
            file.write(f"{',' if index else ''}\n{records.dump(records.whole(result))}".encode())
        file.write(b"\n]}\n")
