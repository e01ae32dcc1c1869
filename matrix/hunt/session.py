"""One hunt among graphs: generates them, runs them, reduces those that fail, and reports."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from harness.cases import Frozen
from matrix.cells import selection
from matrix.cells.cell import Cell
from matrix.hunt import avoided_operators
from matrix.hunt.hunt import Hunt
from matrix.hunt.options import HuntOptions
from matrix.hunt.triage import Triage
from matrix.running.pool import RunnerPool
from matrix.running.scheduler import Policy, Scheduler
from matrix.workspace import Workspace
from reports.run import Plan


def hunt_among(generate: Callable[[int, int, Collection[str]], Frozen], options: HuntOptions) -> int:
    """`generate` makes a graph from the seed, its number and the operators to avoid."""
    hunt = Hunt(options, "graph", options.graphs or 0)
    workspace = hunt.workspace
    cells = _with_fusing(workspace, workspace.cells(options.cell))
    plan = Plan(tuple(cell.id for cell in cells), tuple(hunt.numbers), hunt.shards, named=())
    with RunnerPool(workspace) as pool:
        avoided = avoided_operators.find(pool, cells, options.avoid)
        with workspace.progress.step("Generating graphs"):
            graphs = (
                (name, generate(options.seed, hunt.numbers[name], avoided)) for name in plan.share(hunt.shard)
            )
            cases = [replace(workspace.frozen.add(name, graph), suite=hunt.suite) for name, graph in graphs]
        scheduler = Scheduler(pool, hunt.known.apply, Policy(hunt.mode, jobs=options.jobs, keep_warm=True))
        queues = scheduler.run(cells, cases)
        results = {queue.cell: queue.results for queue in queues}
        found = Triage(pool, results, hunt.known, interrupted=scheduler.interrupted).run(cases)
    return hunt.publish(plan, queues, found, avoided=sorted(avoided))


def _with_fusing(workspace: Workspace, cells: Sequence[Cell]) -> list[Cell]:
    plain = {(cell.stack_name, cell.arch) for cell in cells if not cell.profile_name}
    return [
        cell
        for cell in selection.declared(workspace.config)
        if cell in cells or (cell.profile.pipeline == "fused" and (cell.stack_name, cell.arch) in plain)
    ]
