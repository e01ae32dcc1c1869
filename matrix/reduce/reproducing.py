"""Runs a case, and writes its failure out as a reproducer, with only the files that it needs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from harness.cases import Files
from harness.kinds import deciding_model
from harness.results import Outcome, Result
from matrix.errors import BrokenError, UsageError
from matrix.expectations import rules as expectations
from matrix.options import OneCaseOptions
from matrix.reduce import needed_files
from matrix.reduce.diagnosis import NodeLocator
from matrix.reproducer import folder
from matrix.reproducer.changed_tvm import ChangedTvm
from matrix.reproducer.failure import Failure
from matrix.running.pool import RunnerPool
from matrix.running.queues import CellQueue
from matrix.running.scheduler import Policy, Scheduler
from matrix.verify.change import patched_cells


def reproduce(
    options: OneCaseOptions, tests: str | None, trees: Sequence[Path], patch: Path | None, out: Path
) -> None:
    folder.require_unused(out)
    workspace = options.workspace()
    known = expectations.load(workspace.config)
    (selected,) = patched_cells.select(workspace, [workspace.one_cell(options.cell).id], trees, patch)
    changed = ChangedTvm.of(workspace, selected, trees, patch)
    with RunnerPool(workspace) as pool:
        chosen = options.select(pool, selected, tests)
        locator = NodeLocator(workspace, expected_too=True)
        (queue,) = Scheduler(pool, known.apply, Policy(), locator).run([selected], [chosen])
        result = _failing(queue, chosen.id)
        frozen = workspace.frozen.load(chosen)
        frozen = deciding_model(frozen, result) or frozen
        files: Files = {}
        if frozen.bundle:
            with pool.lend_for(chosen, selected) as runner:
                files = needed_files.to_reproduce(frozen, result, runner, workspace)
    failure = Failure(frozen, result, queue.cell, queue.info, workspace.config, files, changed)
    folder.write(failure, out)
    workspace.progress.say(
        f"{result.case} in {result.cell}: {result.outcome}. {result.message}\n"
        + folder.directions(failure, out, options.config)
    )


def _failing(queue: CellQueue, case: str) -> Result:
    result = queue.results.get(case)
    if result is None or result.outcome is Outcome.BROKEN:
        why = result.message if result else queue.info.problem
        raise BrokenError(f"{case} has no result in {queue.cell.id}, so nothing was written. {why}")
    if not result.outcome.against_tvm:
        raise UsageError(
            f"{case} does not fail in {queue.cell.id}, so nothing was written. "
            + f"Its outcome is {result.outcome}. {result.message}".rstrip()
            + "\nChoose a case and a cell that a report shows as failing."
        )
    return result
