"""Splits a run into the jobs of a CI system."""

from __future__ import annotations

from matrix.cases import naming
from matrix.cases.catalog import Catalog
from matrix.cells import selection as cells
from matrix.cells.cell import Cell
from matrix.ci import jobs, plans
from matrix.errors import UsageError
from matrix.expectations import rules as expectations
from matrix.options import Selection
from matrix.reduce import needed_files
from matrix.run.options import PlanOptions
from matrix.running import planning
from matrix.running.pool import RunnerPool
from matrix.workspace import Workspace
from reports.folder import OutFolder
from reports.text.wording import count


def write(selection: Selection, options: PlanOptions) -> list[jobs.Job]:
    """Freezes the cases into the plan's folder, and returns the jobs that share them."""
    out, mode, shards = options.out, options.mode, options.shards
    with OutFolder(out, for_plan=True).claim([plans.FILE]) as folder:
        folder.reserve([f"{plans.CASES}/{'0' * 64}"])  # for its folder's sake: the digests are not known yet
        workspace = selection.workspace()
        settings = workspace.config
        expectations.load(settings)  # a mistake in them is better found once, here, than by every job
        selected = cells.select(settings, selection.cell)
        naming.require_frontends(selection.suite, settings, selected)
        jobs.check_limit(len(selected), shards or 1)
        pinned = plans.locks_of(settings, selected)
        arm_cpu = jobs.arm_cpu(settings, options.arm_profile, options.arm_runner)
        runners = jobs.Runners(options.x86_runner, options.arm_runner, options.arm, arm_cpu)
        with RunnerPool(workspace) as pool:
            cases = selection.cases(
                Catalog(pool, _collecting(workspace, selected) if selection.tests else ())
            )
            cases = [needed_files.for_plan(case, selected, pool) for case in cases]
        naming.require_applicable(selection.suite, cases, selected)
        optional = planning.layers_of(cases)
        pinned |= plans.locks_of(settings, selected, optional)
        shards = min(shards, len(cases)) or jobs.pick_shards(selected, len(cases), runners, mode)
        whole = planning.plan(selected, cases, shards, selection.named(cases, workspace))
        plans.write(folder, whole, cases, pinned, workspace.frozen)
    cache = selection.engine != "docker"  # images are not made from cached layers without a second copy
    planned = [
        job
        for cell in selected
        for job in jobs.of_cell(settings, cell.with_layers(optional), shards, runners, mode, cache=cache)
    ]
    workspace.progress.say(
        f"Planned in {out}: {count(len(cases), 'case')} in {count(len(selected), 'cell')}, "
        f"as {count(len(planned), 'job')}."
    )
    return planned


def _collecting(workspace: Workspace, selected: list[Cell]) -> list[Cell]:
    if any(cell.arch == "x86_64" != workspace.engine(cell.arch).arch for cell in selected):
        raise UsageError(
            "each cell collects its own tests. Plan on an x86-64 machine, or only for AArch64 cells."
        )
    return selected
