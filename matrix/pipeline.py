"""`tvm-matrix run`, step by step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from harness.cases import Case
from matrix import cells, config, expectations, plans
from matrix.catalog import Catalog
from matrix.errors import UsageError
from matrix.options import RunOptions
from matrix.outfolder import claim, withdraw_report
from matrix.scheduler import Policy, Scheduler, Work
from matrix.site import Site
from reports import junit, merge, output, terminal
from reports.run import CellRun, Plan


def run(options: RunOptions = RunOptions()) -> int:
    shard, shards = options.shard_numbers()
    if options.plan and (options.suite or options.case or options.k):
        raise UsageError("a plan has its own cases. Give --suite, --case and -k to `tvm-matrix plan`.")
    settings = config.load(options.config)
    known = expectations.load(settings, options.expectations)
    selected = cells.select(settings, options.cell)
    site = Site(settings, options.engine)
    selected = site.runnable(selected, options.cell)
    with claim(options.out):
        catalog = Catalog(site, before_slow_work=lambda: site.check_space([*selected, site.preparer()]))
        if options.plan:
            plan, cases = plans.adopt(options.plan, site, selected, shards)
        else:
            cases = {case.id: case for case in catalog.select(options.suite, options.case, options.k)}
            plan = Plan(tuple(cell.id for cell in selected), tuple(cases), shards)
        withdraw_report(options.out)
        scheduler = Scheduler(site, known.apply, policy(options))
        works = scheduler.run(selected, [cases[name] for name in plan.share(shard)])
        report = publish([cell_run(work, plan, shard, cases, options) for work in works], options.out)
    terminal.show(report, Console())
    declared = [cell.id for cell in cells.declared(settings)]
    for line in known.idle(catalog.offered, declared, catalog.unread):
        site.progress.say(f"warning: {line}")
    site.progress.say(f"Report: {options.out / 'index.html'}")
    return report.exit_code


def policy(options: RunOptions) -> Policy:
    return Policy(options.mode, not options.no_cache, not options.no_confirm, options.jobs)


def cell_run(work: Work, plan: Plan, shard: int, cases: dict[str, Case], options: RunOptions) -> CellRun:
    results = (
        replace(result, rerun=_rerun(cases[name], options)) for name, result in sorted(work.results.items())
    )
    return CellRun(work.info, plan, tuple(results), shard)


def publish(runs: Sequence[CellRun], out: Path) -> merge.Report:
    """The report is made from the JUnit files alone, as it is when they come from many machines."""
    paths = [output.cell_path(out, run.cell.id) for run in runs]
    for run, path in zip(runs, paths, strict=True):
        junit.write_cell(run, path)
    report = merge.load(paths, shard=runs[0].shard)
    output.write(report, out)
    return report


def _rerun(case: Case, options: RunOptions) -> tuple[str, ...]:
    settings = ("--config", str(options.config)) if options.config else ()
    return (*settings, *(("--case", case.path) if case.path else ("--suite", case.suite, "-k", case.id)))
