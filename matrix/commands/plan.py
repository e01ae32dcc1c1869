"""`tvm-matrix plan`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from cyclopts import Parameter, validators

from harness.results import Mode
from matrix import cells, config, expectations, jobs, outfolder, plans
from matrix.catalog import Catalog
from matrix.options import Selection
from matrix.site import Site
from reports.wording import count


def plan(
    selection: Selection = Selection(),
    *,
    shards: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0,
    arm: Literal["native", "qemu"] = "native",
    mode: Mode = Mode.FULL,
    x86_runner: Annotated[str, Parameter(name="--x86-runner")] = "ubuntu-24.04",
    arm_runner: str = "ubuntu-24.04-arm",
    out: Path = Path("plan"),
) -> None:
    """Prints the jobs as one line of JSON, in the form of GitHub's `strategy.matrix`.

    Parameters
    ----------
    shards
        Jobs for each cell. 0 picks a number to suit the cases.
    arm
        Where AArch64 cells run: on Arm runners, or under QEMU on x86-64 ones.
    mode
        The mode of the jobs under QEMU.
    x86_runner
        The label of the x86-64 runners.
    arm_runner
        The label of the Arm runners.
    out
        The folder for the plan, which each job and the merge take as --plan.
    """
    settings = config.load(selection.config)
    expectations.load(settings)  # a mistake in them is better found once, here, than by every job
    selected = cells.select(settings, selection.cell)
    jobs.check_limit(len(selected), shards or 1)
    pinned = plans.locks_of(settings, selected)
    runners = jobs.Runners(x86_runner, arm_runner, arm)
    site = Site(settings, selection.engine)
    with outfolder.claim(out):
        plans.withdraw(out)
        catalog = Catalog(site, before_slow_work=lambda: site.check_space([site.preparer()]))
        cases = catalog.select(selection.suite, selection.case, selection.k)
        shards = min(shards, len(cases)) or jobs.pick_shards(selected, len(cases), runners, mode)
        plans.write(out, selected, cases, shards, pinned, site.frozen)
    cache = selection.engine != "docker"  # images are not made from cached layers without a second copy
    planned = [
        job for cell in selected for job in jobs.of_cell(settings, cell, shards, runners, mode, cache=cache)
    ]
    site.progress.say(
        f"Planned in {out}: {count(len(cases), 'case')} in {count(len(selected), 'cell')}, "
        f"as {count(len(planned), 'job')}."
    )
    print(msgspec.json.encode({"include": planned}).decode())
