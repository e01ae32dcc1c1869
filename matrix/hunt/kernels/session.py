"""One hunt among kernels: generates them, runs them with their schedules, reduces failures, and reports."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from matrix.cells import selection
from matrix.cells.cell import Cell
from matrix.hunt.hunt import Hunt
from matrix.hunt.kernels.triage import Triage
from matrix.hunt.kernels.trial import Trial
from matrix.hunt.options import HuntOptions
from matrix.running.pool import RunnerPool
from matrix.running.scheduler import Policy, Scheduler
from matrix.workspace import Workspace
from reports.run import Plan

_DOT_PRODUCTS, _EVERY_VECTOR_LENGTH = "dotprod", "sve512"  # profiles


def hunt_among(generate: Callable[[int, int], Trial], options: HuntOptions) -> int:
    """`generate` makes a kernel with its schedule from the seed and its number."""
    hunt = Hunt(options, "kernel", options.kernels or 0)
    workspace = hunt.workspace
    cells = _with_arm_profiles(workspace, workspace.cells(options.cell))
    with workspace.progress.step("Generating kernels"):
        trials = {name: generate(options.seed, number) for name, number in hunt.numbers.items()}
        plan = _plan(cells, trials, hunt.shards)
        cases = {
            name: replace(
                workspace.frozen.add(name, trials[name].frozen()),
                suite=hunt.suite,
                features=(),  # a cell that lacks one says so itself
                built_in=True,  # its code is ours, and so may share a process
            )
            for name in plan.share(hunt.shard)
        }
    with RunnerPool(workspace) as pool:
        policy = Policy(hunt.mode, confirm=False, jobs=options.jobs, keep_warm=True)  # triage confirms
        scheduler = Scheduler(pool, hunt.known.apply, policy)
        shares = [(cell, [cases[name] for name in plan.share(hunt.shard, cell.id)]) for cell in cells]
        queues = scheduler.run_shares(shares)
        found = Triage(pool, queues, hunt.known, interrupted=scheduler.interrupted).run(trials)
    return hunt.publish(plan, queues, found)


def _with_arm_profiles(workspace: Workspace, cells: Sequence[Cell]) -> list[Cell]:
    plain = {(cell.stack_name, cell.arch) for cell in cells if not cell.profile_name}
    return [
        cell
        for cell in selection.declared(workspace.config)
        if cell in cells
        or (
            cell.profile_name in (_DOT_PRODUCTS, _EVERY_VECTOR_LENGTH)
            and (cell.stack_name, cell.arch) in plain
        )
    ]


def _plan(cells: Sequence[Cell], trials: dict[str, Trial], shards: int) -> Plan:
    """Beside another AArch64 cell, the one for dot products gets only the kernels that may use them."""
    other_arm = {
        cell.stack_name for cell in cells if cell.arch == "aarch64" and cell.profile_name != _DOT_PRODUCTS
    }
    needless = tuple(name for name, trial in trials.items() if not trial.kernel.multiplies_bytes)
    unplanned = tuple(
        (cell.id, needless)
        for cell in cells
        if cell.profile_name == _DOT_PRODUCTS and cell.stack_name in other_arm
    )
    return Plan(tuple(cell.id for cell in cells), tuple(trials), shards, unplanned, named=())
