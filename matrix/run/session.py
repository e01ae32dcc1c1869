"""One run, from the user's options to its report."""

from __future__ import annotations

from dataclasses import replace

from rich.console import Console

from harness.cases import Case
from matrix.cases import naming, test_versions
from matrix.cases.built_library import BuiltLibrary
from matrix.cases.catalog import Catalog
from matrix.cells import selection
from matrix.ci import plans
from matrix.errors import UsageError
from matrix.expectations import rules as expectations
from matrix.options import RunOptions
from matrix.reduce.diagnosis import NodeLocator
from matrix.run import rerun
from matrix.run.options import Replacements
from matrix.running import needed_cells, planning
from matrix.running.pool import RunnerPool
from matrix.running.queues import CellQueue
from matrix.running.scheduler import Scheduler
from matrix.verify.change import patched_cells
from reports import merge, output
from reports.folder import PAGE, REPORT, OutFolder
from reports.junit import own_format
from reports.page import live
from reports.report import Report
from reports.run import CellRun, Plan
from reports.text import terminal


def run(options: RunOptions, replacements: Replacements) -> int:
    """Writes and shows the report, and returns the exit code."""
    with OutFolder(options.out).claim(REPORT) as out:
        _check(options, replacements)
        with RunnerPool(options.workspace()) as pool:
            session = RunSession(options, replacements, pool, out)
            session.run()
        report = session.publish()
    terminal.show(report, Console())
    session.warn_of_idle_expectations()
    pool.workspace.progress.say(f"Report: {options.out / PAGE}")
    return report.exit_code


def _check(options: RunOptions, replacements: Replacements) -> None:
    options.shard_numbers()
    selects = options.suite or options.case or options.k or options.tests
    if options.plan and (selects or options.passes or options.samples() or options.shape):
        raise UsageError(
            "a plan has its own cases. Give --suite, --case, --tests, --passes, --schedules, --shape and -k "
            "to `tvm-matrix plan`."
        )
    if replacements.library and (len(options.case) != 1 or options.suite or options.tests):
        raise UsageError("--library is judged against one model. Give one --case, and no other.")


class RunSession:
    """Making one selects the cells and freezes the cases, so that bad input is refused before any is run."""

    def __init__(
        self, options: RunOptions, replacements: Replacements, pool: RunnerPool, out: OutFolder
    ) -> None:
        self._options, self._replacements, self._out = options, replacements, out
        self._workspace = workspace = pool.workspace
        self._shard, self._shards = options.shard_numbers()
        self._known = expectations.load(workspace.config, options.expectations)
        self._library = BuiltLibrary.read(replacements.library) if replacements.library else None
        self._cells = patched_cells.select(workspace, options.cell, options.tree, replacements.patch)
        if self._library:
            self._cells = self._library.cells_among(workspace, self._cells)
        out.reserve(output.cell_files(cell.id for cell in self._cells))
        for line in test_versions.mismatches(workspace, options.tests, self._cells):
            workspace.progress.say(f"warning: {line}")
        self._catalog = Catalog(pool, self._cells, use_cache=not options.no_cache)
        self._plan, self._cases = self._planned()
        locator = None if options.no_confirm else NodeLocator(workspace)
        policy = options.policy(self._cases.values(), self._plan.named or ())
        self._in_selected_cells = Scheduler(pool, self._known.apply, policy, locator)
        self._in_needed_cells = Scheduler(pool, self._known.apply, policy, locator)

    def run(self) -> None:
        say = self._workspace.progress.say
        with live.shown(self._out, self._so_far, lambda: say(f"Results so far: {self._options.out / PAGE}")):
            self._in_selected_cells.run(
                self._cells, [self._cases[name] for name in self._plan.share(self._shard)]
            )
            if not self._in_selected_cells.interrupted:
                self._run_where_scripts_need()

    def publish(self) -> Report:
        """The report is made from the JUnit files alone, as it is when they come from many machines."""
        runs = self._so_far()
        with self._out.publishing() as draft:
            paths = [output.cell_path(draft, run.cell.id) for run in runs]
            for run, path in zip(runs, paths, strict=True):
                own_format.write_runs([run], path)
            report = merge.load(paths, shard=runs[0].shard)
            output.write_files(report, draft)
        return report

    def warn_of_idle_expectations(self) -> None:
        declared = [cell.id for cell in selection.declared(self._workspace.config)]
        offered = {*self._catalog.offered, *self._plan.cases}
        for line in self._known.idle(offered, declared, self._catalog.unread):
            self._workspace.progress.say(f"warning: {line}")

    def _planned(self) -> tuple[Plan, dict[str, Case]]:
        options, workspace = self._options, self._workspace
        if options.plan:
            return plans.adopt(options.plan, workspace, self._cells, self._shards)
        naming.require_frontends(options.suite, workspace.config, self._cells)
        chosen = options.cases(self._catalog)
        if self._library:
            chosen = [self._library.in_place_of_compiling(workspace, chosen)]
        naming.require_applicable(options.suite, chosen, self._cells)
        plan = planning.plan(self._cells, chosen, self._shards, options.named(chosen, workspace))
        return plan, {case.id: case for case in chosen}

    def _run_where_scripts_need(self) -> None:
        queues, is_planned = self._in_selected_cells.queues, bool(self._options.plan)
        needed = needed_cells.find(self._workspace.config, queues, self._plan, is_planned)
        self._out.reserve(output.cell_files(cell.id for cell in needed))
        for line in needed_cells.announcements(needed):
            self._workspace.progress.say(line)
        shares = [(cell, [self._cases[name] for name in names]) for cell, names in needed.items()]
        self._in_needed_cells.run_shares(shares)

    def _so_far(self) -> list[CellRun]:
        runs = [self._cell_run(queue, self._plan, self._shard) for queue in self._in_selected_cells.queues]
        return runs + [self._cell_run(queue, _own_plan(queue), 1) for queue in self._in_needed_cells.queues]

    def _cell_run(self, queue: CellQueue, plan: Plan, shard: int) -> CellRun:
        results = (
            replace(
                result, rerun=tuple(rerun.arguments(self._cases[name], self._options, self._replacements))
            )
            for name, result in sorted(queue.results.items())
        )
        return CellRun(queue.info, plan, tuple(results), shard)


def _own_plan(queue: CellQueue) -> Plan:
    """For a cell that only some scripts' needs added to the run."""
    return Plan((queue.cell.id,), tuple(sorted({*queue.due, *queue.results})), named=())
