"""From the paths that a user gives to the runs that their files hold."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from reports.errors import ReportError
from reports.folder import CELLS, UNFINISHED, is_ours
from reports.junit import old_verdicts, other_tools, own_format, xmlfiles
from reports.run import CellInfo, CellRun, Plan

_NO_PLAN = Plan((), ())


@dataclass(frozen=True)
class _File:
    path: Path
    cell: str  # the user's name for it, if any
    found: bool  # in a folder, rather than named


def read(paths: Sequence[str | Path], *, may_be_empty: bool = False) -> list[CellRun]:
    """`may_be_empty` is for a caller whose plan will show what a missing or empty folder should have held."""
    runs: list[CellRun] = []
    arguments = [(path, list(_files(path, may_be_empty))) for path in paths]
    names = _cell_names([file.path for _, files in arguments for file in files if not file.cell])
    holds_runs: dict[tuple[Path, str], bool] = {}
    refusals = []
    for argument, files in arguments:
        keys = [(file.path.resolve(), file.cell) for file in files]
        for key, file in zip(keys, files, strict=True):
            if key not in holds_runs:
                try:
                    holds_runs[key] = _read_file(file, file.cell or names[key[0]], runs)
                except ReportError as error:
                    holds_runs[key] = True
                    refusals.append(str(error))
        if not may_be_empty and not any(holds_runs[key] for key in keys):
            refusals.append(
                f"{argument} holds no JUnit file. Give a run's output folder, or JUnit XML files."
            )
    if refusals:
        raise ReportError("\n".join(refusals))
    return runs


def split(argument: str | Path) -> tuple[str, Path]:
    """The cell, if one is given, and the path of a PATH or a CELL=PATH."""
    cell, path = "", Path(argument)
    if "=" in str(argument) and not os.path.lexists(path):
        name, _, rest = str(argument).partition("=")
        if "/" not in name:
            if not name.strip() or not rest:
                raise ReportError(f"{str(argument)!r} lacks a cell or a path. Write it as CELL=PATH.")
            cell, path = name, Path(os.path.expanduser(rest))  # noqa: PTH111 (Path's raises for no such user)
    return cell, path


def _files(argument: str | Path, may_be_empty: bool) -> Iterator[_File]:
    cell, path = split(argument)
    if not os.path.lexists(path):
        if not may_be_empty:
            raise ReportError(f"{path} does not exist. Give a run's output folder, or JUnit XML files.")
    elif path.is_dir():
        yield from (_File(file, cell, found=True) for file in _walk(path))
    elif own_format.is_merged(path):
        if not (path.parent / CELLS).is_dir():
            raise ReportError(
                f"{path} is a report's summary for CI servers, and lacks the figures and the plan. "
                f"Give its whole output folder, or the files of {CELLS}/ in it."
            )
        yield from _files(path.parent / CELLS, may_be_empty)
    else:
        yield _File(path, cell, found=False)


def _walk(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise ReportError(f"Cannot list {error.filename}: {error.strerror}. Check its permissions.")

    visited = set()
    for folder, folders, names in os.walk(top, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if is_ours(Path(folder), UNFINISHED):
            yield Path(folder, UNFINISHED)
        for name in sorted(names):
            path = Path(folder, name)
            is_xml = name.lower().endswith(".xml") and not name.startswith(".")
            # A merged file whose cells/ is gone is refused later: skipping it would lose its results.
            if is_xml and not (CELLS in folders and own_format.is_merged(path)):
                yield path


def _cell_names(paths: Sequence[Path]) -> dict[Path, str]:
    """A file's stem. Files that share one, like x86_64/junit.xml and aarch64/junit.xml, add their folders."""
    by_stem: dict[str, dict[Path, Path]] = defaultdict(dict)
    for path in paths:
        by_stem[path.stem].setdefault(path.resolve(), Path(os.path.abspath(path)))  # noqa: PTH100 (keeps links)
    names = {}
    for stem, files in by_stem.items():
        shared = set.intersection(*(set(path.parent.parts) for path in files.values()))
        for real, path in files.items():
            names[real] = "-".join([*(part for part in path.parent.parts if part not in shared), stem])
    return names


def _read_file(file: _File, name: str, found: list[CellRun]) -> bool:
    """Add the file's runs to `found`. False if it is no JUnit file and only lay in a folder."""
    path = file.path
    if path.name == UNFINISHED and file.found:
        problem = (
            f"The command that writes to {path.parent} has not finished: it is still at work, was stopped, "
            f"or refused its input. Run it again, or see {path}."
        )
        found.append(CellRun(CellInfo("(unfinished)", problem=problem), _NO_PLAN, ()))
        return True
    document = xmlfiles.parse(path)
    root, damage = document.root, document.damage
    if document.other and file.found:
        return False
    if root is not None and root.get("name") == own_format.MERGED_FILE:
        raise ReportError(f"{path} is a report's summary for CI servers. Give the files of its {CELLS}/ too.")
    suites = [] if root is None else list(root) if root.tag == "testsuites" else [root]
    own = [suite for suite in suites if own_format.is_ours(suite)]
    runs = []
    for suite in own:
        try:
            run = own_format.read_run(suite, path)
            in_output = path.parent.name == CELLS
            runs.append(old_verdicts.with_verdict(run, path.parent.parent) if in_output else run)
        except ValueError as error:
            damage = damage or f"is damaged: {error}"
    if file.cell and any(run.cell.id != file.cell for run in runs):
        raise ReportError(f"{path} is tvm-matrix's own and names its cell. Give it without '{file.cell}='.")

    if own or (path.parent.name == CELLS if root is None else root.get("name") == own_format.CELL_FILE):
        cell = CellInfo(runs[0].cell.id if runs else unquote(path.stem))
        if len(own) < len(suites) or not runs:
            damage = damage or "is damaged: a suite lacks its cell and plan"
    else:
        cell = other_tools.cell_named(name)
        if root is None and not document.cut_short:
            raise ReportError(f"{path} {damage}. Leave it out, or run the tool that wrote it again.")
        if results := other_tools.read_results(suites, name):
            runs.append(CellRun(cell, _NO_PLAN, results))
        elif not damage:
            raise ReportError(
                f"{path} holds no test case. Leave it out, or run the tool that wrote it again."
            )
        if root is not None:
            damage = damage or other_tools.shortfall(root)
    if damage:
        # As a run of its own, the gap is written to the output folder and outlives a second merge.
        problem = f"{path} {damage}. Fetch the file again, or rerun the job that made it."
        runs.append(CellRun(replace(cell, problem=problem), _NO_PLAN, ()))
    found += runs
    return True
