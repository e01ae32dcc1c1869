"""Fills the guard's index ahead of a verification."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from harness.kinds import TESTS
from matrix.cases import pytest_cases, test_versions
from matrix.cases.catalog import Catalog
from matrix.cells.cell import Cell, this_arch
from matrix.errors import BrokenError, UsageError
from matrix.expectations import rules
from matrix.host.git import commit_named
from matrix.running.pool import RunnerPool
from matrix.sources.builds.cache import BuildError, Builds
from matrix.sources.builds.command import BuildCommand
from matrix.sources.builds.state import SourceState
from matrix.sources.tree import layout, placing, snapshot
from matrix.sources.tree.placing import Placement
from matrix.verify.change.revisions import PACKAGE, Revision
from matrix.verify.guard.built_in import BuiltInCases
from matrix.verify.guard.index import LineIndex, View
from matrix.workspace import Workspace
from reports.text.wording import count


def cell_for(
    workspace: Workspace, pattern: str | None, tree: Path | None, checkout: Path | None, build: str | None
) -> Cell:
    """The cell that a verification of this TVM would trace in."""
    named = _named_cell(workspace, pattern) if pattern else None
    if tree:
        return _with_tree(workspace, named, tree)
    if checkout and build is not None:
        return _with_build(workspace, named, checkout, BuildCommand(build))
    assert named
    return named


def fill(
    workspace: Workspace, chosen: Cell, suite: Sequence[str], tests: Sequence[str], jobs: int | None
) -> None:
    """With neither suites nor tests, all suites are traced."""
    files = pytest_cases.read(tests)
    for line in test_versions.mismatches(workspace, tests, [chosen]):
        workspace.progress.say(f"warning: {line}")
    with RunnerPool(workspace) as pool:
        if suite or not tests:
            models = BuiltInCases(pool, rules.load(workspace.config), suite, jobs).index_all(chosen)
            workspace.progress.say(f"Indexed in {chosen.id}: {count(models, 'model')}.")
        if tests:
            cases = Catalog(pool, [chosen]).select(tests=files)
            traces = LineIndex(pool, View(chosen, "run"), TESTS.name, jobs).traces(cases)
            idle = sum(not traced.lines for traced in traces.values())
            workspace.progress.say(
                f"Indexed in {chosen.id}: {count(len(traces), 'test')}, "
                f"of which {idle:,} ran none of TVM's Python."
            )


def _named_cell(workspace: Workspace, pattern: str) -> Cell:
    cell = workspace.one_cell(pattern)
    if not _is_plain_and_native(workspace, cell):
        plain = f"{cell.stack_name}-{workspace.engine(cell.arch).arch}"
        raise UsageError(f"the guard reads only the index of a plain, native cell. Give --cell {plain}.")
    return cell


def _with_tree(workspace: Workspace, named: Cell | None, tree: Path) -> Cell:
    cells = placing.cells(workspace, [named.id] if named else [], [tree])
    if native := [cell for cell in cells if _is_plain_and_native(workspace, cell)]:
        return native[0]
    raise UsageError(f"{tree} runs only under emulation here. Index it on a machine of its architecture.")


def _with_build(workspace: Workspace, named: Cell | None, clone: Path, command: BuildCommand) -> Cell:
    commit = commit_named(clone, "HEAD")
    if not (package := commit and Revision(clone, commit).package()):
        raise UsageError(f"{clone} has no commit with {PACKAGE}. Give --checkout the root of a clone of TVM.")
    placement = Placement([this_arch()], layout.api_of(package), "")
    cell = named or workspace.one_cell(f"{placement.nearest_stack(workspace.config)}-{this_arch()}")
    placement.fitting(workspace, [cell], [cell.id])
    try:
        built = Builds(workspace, clone, command).of(SourceState(clone, commit), cell.arch, commit[:10])
    except BuildError as error:
        raise BrokenError(f"The build of {commit[:10]} {error}") from None
    return cell.with_tvm(snapshot.take(workspace, built.tree(package), cell))


def _is_plain_and_native(workspace: Workspace, cell: Cell) -> bool:
    return cell.arch == workspace.engine(cell.arch).arch and not cell.profile_name
