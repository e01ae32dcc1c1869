"""Turns `--tests PATH[::ID]` into cases. Every cell collects for itself, since the tests can depend on it."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.casefiles import test_files
from harness.casefiles.discovery import CaseFile, Folder
from harness.casefiles.test_files import Root
from harness.cases import Case, Draft
from harness.kinds import KINDS, TESTS
from matrix.cases.prepare import CasePreparer
from matrix.cells.cell import Cell
from matrix.errors import UsageError
from matrix.host import threads
from matrix.running.pool import RunnerPool


@dataclass
class SelectedFile:
    """A file of pytest tests, with what the user has selected in it."""

    path: Path  # as the user would give it
    root: Root
    draft: Draft
    selectors: set[str] = field(default_factory=set)  # what follows `FILE::`. The empty one selects all
    specs: set[str] = field(default_factory=set)  # the user's --tests that lead to it

    def selects(self, case: str) -> bool:
        return any(selected_by(selector, case, self.draft.source) for selector in self.selectors)

    def check(self, found: Sequence[str]) -> None:
        for selector in filter(None, self.selectors):
            if not any(selected_by(selector, case, self.draft.source) for case in found):
                names = [case.partition("::")[2] for case in found]
                nearest = difflib.get_close_matches(selector, names, n=1)
                hint = f"Did you mean {nearest[0]!r}?" if nearest else "See `tvm-matrix list --tests`."
                raise UsageError(f"{self.path} has no test {selector!r} in any selected cell. {hint}")


def draft_of(file: Path, root: Root) -> Draft:
    draft = TESTS.read(CaseFile(file.name, file, TESTS.name, file, Folder(root.folder, KINDS)))
    assert isinstance(draft, Draft)
    return draft


def selected_by(selector: str, case: str, file: str) -> bool:
    """A case for the whole file says that it could not be collected, and is never left out."""
    name = case.removeprefix(f"{file}::")
    return (
        not selector or case == file or name == selector or name.startswith((f"{selector}::", f"{selector}["))
    )


def read(specs: Sequence[str]) -> list[SelectedFile]:
    """On the host, before any cell is built."""
    if not all(spec.partition("::")[0] for spec in specs):
        raise UsageError("--tests lacks a path. Write it as PATH or PATH::TEST.")
    asked = [(Path(path), selector) for path, _, selector in (spec.partition("::") for spec in specs)]
    root = test_files.root_of([path for path, _ in asked]) if asked else Root(Path())
    files: dict[Path, SelectedFile] = {}
    for spec, (path, selector) in zip(specs, asked, strict=True):
        if selector and path.is_dir():
            raise UsageError(
                f"{path} is a folder, and has no test {selector!r}. Name the file before the '::'."
            )
        for file in test_files.find(path, root):
            whole = test_files.absolute(file)
            if whole not in files:
                files[whole] = SelectedFile(file, root, draft_of(file, root))
            files[whole].selectors.add(selector)
            files[whole].specs.add(spec)
    return list(files.values())


def collect(
    files: Sequence[SelectedFile], cells: Sequence[Cell], preparer: CasePreparer, pool: RunnerPool
) -> list[Case]:
    """Cells that share an id, as before and after a change, share their tests."""
    cells = [cell for cell in cells if cell.tvm.compiles]
    if not cells:
        raise UsageError("tests need a tree of the cell's own architecture. Add one, or select its cell.")
    found: dict[tuple[Cell, Path], list[Case]] = {}

    def collect_in(cell: Cell) -> None:
        for file in files:
            found[cell, file.path] = preparer.collect(file.draft, str(file.path), cell)

    emulated_first = sorted(cells, key=lambda cell: cell.arch == pool.workspace.engine(cell.arch).arch)
    cpus = min(pool.workspace.engine(cell.arch).cpus for cell in cells)
    threads.run_all(collect_in, emulated_first, stop=pool.interrupt, at_once=cpus)
    return [
        case for file in files for case in _merged(file, {cell: found[cell, file.path] for cell in cells})
    ]


def ids_by_option(files: Sequence[SelectedFile], cases: Iterable[str]) -> dict[str, set[str]]:
    """Which of these cases each --tests selects."""
    by_source = {file.draft.source: file for file in files}
    ids: dict[str, set[str]] = {f"--tests {spec}": set() for file in files for spec in sorted(file.specs)}
    for case in cases:
        source = case.partition("::")[0]
        for spec in by_source[source].specs if source in by_source else ():
            if selected_by(spec.partition("::")[2], case, source):
                ids[f"--tests {spec}"].add(case)
    return ids


def _merged(file: SelectedFile, by_cell: dict[Cell, list[Case]]) -> list[Case]:
    cases = {case.id: case for found in by_cell.values() for case in found}
    file.check(list(cases))
    having: dict[str, dict[str, None]] = {name: {} for name in cases}
    for cell, found in by_cell.items():
        for case in found:
            having[case.id][cell.id] = None
    everywhere = {cell.id for cell in by_cell}
    return [
        replace(
            case,
            path=f"{file.path}{name.removeprefix(file.draft.source)}",
            cells=() if having[name].keys() == everywhere else tuple(having[name]),
        )
        for name, case in cases.items()
        if file.selects(name)
    ]
