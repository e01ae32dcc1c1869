"""`tvm-matrix reduce`, step by step."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from matrix.cases.catalog import Catalog
from matrix.cells.cell import Cell
from matrix.engines.choice import EngineName
from matrix.errors import BrokenError, UsageError
from matrix.options import Confinement, OutPath, Passes
from matrix.reduce.session import ReduceSession
from matrix.reproducer import folder
from matrix.running.pool import RunnerPool
from matrix.sources.tree import placing
from matrix.workspace import Workspace
from reports.text import wording


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ReduceOptions(Confinement):
    cell: str
    """The cell in which the case fails."""
    case: Path | None = None
    """Your own case: a model, a case.py, a script, or a folder."""
    suite: str | None = None
    """The suite that holds the case."""
    k: Annotated[str | None, Parameter(name="-k")] = None
    """The case's id, or a part of it that no other has."""
    passes: Passes = ()
    """relax.transform passes to apply, as in FoldConstant,FuseOps."""
    control: str | None = None
    """A cell in which the case must stay right. For an AArch64 cell, its x86-64 twin if it is right there."""
    no_control: bool = False
    """Use no such cell."""
    tree: list[Path] = field(default_factory=list)
    """Your built TVM tree, in place of the stack's TVM in --cell."""
    out: OutPath = Path("reduced")
    """A new or empty folder for the reduced case and its reproducer."""
    config: Path | None = None
    """Your configuration, laid over the built-in one."""
    engine: EngineName = "auto"
    """What runs the cells. auto takes Docker where a daemon answers."""
    verbose: bool = False
    """Show all that the workers print."""


def reduce(options: ReduceOptions) -> int:
    if not (options.case or options.k):
        raise UsageError("name the case: --case PATH, or --suite NAME -k ID.")
    if options.control and options.no_control:
        raise UsageError("--control and --no-control contradict each other. Give one.")
    folder.require_unused(options.out)
    workspace = options.open_workspace(options.config, options.engine, verbose=options.verbose)
    cell = workspace.one_cell(options.cell)
    if options.tree:
        (cell,) = placing.cells(workspace, [cell.id], options.tree)
    control = _control_cell(workspace, cell, options)
    with RunnerPool(workspace) as pool, ExitStack() as runners:
        case = Catalog(pool, [cell]).select_one(options.suite, options.case, options.k, None, options.passes)
        session = ReduceSession(pool, runners, cell, case)
        if not session.result.outcome.against_tvm:
            workspace.progress.say(
                f"{case.id} does not fail in {cell.id}, so nothing was written. "
                f"Its outcome is {wording.sentence(session.result)}"
            )
            return 1
        try:
            if control:
                session.keep_right_in(control, required=bool(options.control))
            session.reduce()
        except KeyboardInterrupt:
            workspace.progress.say("Interrupted. The smallest case so far is kept.")
        except BrokenError:
            session.write(options.out, options.config)
            raise
        session.write(options.out, options.config)
    return 0


def _control_cell(workspace: Workspace, cell: Cell, options: ReduceOptions) -> Cell | None:
    if options.control:
        return workspace.one_cell(options.control)
    if (
        options.no_control
        or options.tree
        or cell.arch == "x86_64"
        or workspace.engine("x86_64").arch != "x86_64"
    ):
        return None
    twin = replace(cell, arch="x86_64")
    return Cell(cell.stack_name, cell.stack, "x86_64") if cell.profile.arch else twin
