"""`tvm-matrix index`."""

from __future__ import annotations

from pathlib import Path

from matrix.cases import pytest_cases
from matrix.engines.choice import EngineName
from matrix.errors import UsageError
from matrix.options import Confinement
from matrix.verify import indexing


def index(
    *,
    cell: str | None = None,
    tree: Path | None = None,
    checkout: Path | None = None,
    build: str | None = None,
    suite: list[str] | None = None,
    tests: list[str] | None = None,
    jobs: int | None = None,
    engine: EngineName = "auto",
    config: Path | None = None,
    confinement: Confinement = Confinement(),
) -> None:
    """
    Parameters
    ----------
    cell
        A native cell of the stack that you verify on. With your own build, the default is verify's.
    tree
        Your built TVM tree, in place of the stack's TVM.
    checkout
        With --build: a clone of TVM, whose last commit is indexed.
    build
        The command that builds TVM, just as verify gets it.
    suite
        A suite's name, or 'all', which is the default unless --tests is given.
    tests
        TVM's tests: PATH or PATH::TEST. Those that the index has already are not traced again.
    """
    _check_form(cell, tree, checkout, build)
    workspace = confinement.open_workspace(config, engine)
    pytest_cases.read(tests or [])  # a mistake in them is refused before any build
    chosen = indexing.cell_for(workspace, cell, tree, checkout, build)
    indexing.fill(workspace, chosen, suite or (), tests or (), jobs)


def _check_form(pattern: str | None, tree: Path | None, checkout: Path | None, build: str | None) -> None:
    if (checkout is None) != (build is None):
        raise UsageError("--checkout and --build together say what to build. Give both, or neither.")
    if checkout and tree:
        raise UsageError("--tree and --build each give a build of TVM. Drop one of the two.")
    if not (pattern or tree or checkout):
        raise UsageError("there is no TVM to index. Give --cell, --tree, or --checkout with --build.")
