"""`tvm-matrix index`."""

from __future__ import annotations

from pathlib import Path

from harness.kinds import TESTS
from matrix.cases import pytest_cases, test_versions
from matrix.cases.catalog import Catalog
from matrix.engines.choice import EngineName
from matrix.errors import UsageError
from matrix.options import Confinement
from matrix.running.pool import RunnerPool
from matrix.verify.guard.index import LineIndex, View
from reports.text.wording import count


def index(
    *,
    tests: list[str],
    cell: str,
    jobs: int | None = None,
    engine: EngineName = "auto",
    config: Path | None = None,
    confinement: Confinement = Confinement(),
) -> None:
    """
    Parameters
    ----------
    tests
        TVM's tests: PATH or PATH::TEST. Those that the index has already are not traced again.
    cell
        A native cell of the stack that you verify on.
    """
    workspace = confinement.open_workspace(config, engine)
    chosen = workspace.one_cell(cell)
    if chosen.arch != workspace.engine(chosen.arch).arch or chosen.profile_name:
        plain = f"{chosen.stack_name}-{workspace.engine(chosen.arch).arch}"
        raise UsageError(f"the guard reads only the index of a plain, native cell. Give --cell {plain}.")
    for line in test_versions.mismatches(workspace, tests, [chosen]):
        workspace.progress.say(f"warning: {line}")
    with RunnerPool(workspace) as pool:
        cases = Catalog(pool, [chosen]).select(tests=pytest_cases.read(tests))
        traces = LineIndex(pool, View(chosen, "run"), TESTS.name, jobs).traces(cases)
    idle = sum(not traced.lines for traced in traces.values())
    workspace.progress.say(
        f"Indexed in {chosen.id}: {count(len(traces), 'test')}, of which {idle:,} ran none of TVM's Python."
    )
