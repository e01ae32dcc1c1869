"""A plan folder: a run's plan, frozen cases and locks, so that jobs on other machines get the same bytes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from harness.cases import Case
from harness.kinds import KINDS, TESTS
from harness.machine import local_paths
from matrix.case_store import CaseStore
from matrix.cases import confinement
from matrix.cells import layers, locks
from matrix.cells.cell import Cell
from matrix.cells.locks import Lock, LockRequest
from matrix.config import ARCHES, Config
from matrix.errors import BrokenError, UsageError
from matrix.running import planning
from matrix.workspace import Workspace
from reports import records
from reports.folder import OutFolder
from reports.run import Plan

FORMAT = 1
FILE = "plan.json"
CASES = "cases"


class PlanFile(msgspec.Struct):
    """The content of plan.json."""

    format: int
    plan: Plan
    cases: tuple[Case, ...]
    locks: dict[str, Lock]


def locks_of(config: Config, cells: Sequence[Cell], optional: Collection[str] = ()) -> dict[str, Lock]:
    light = [need for need in _conda_torch(cells) if locks.find(config, need)]
    return {
        need.name: Lock(need.requirements, locks.pins(config, need))
        for need in (*_needs(config, cells, optional), *light)
    }


def write(
    folder: OutFolder, plan: Plan, cases: Sequence[Case], pinned: dict[str, Lock], store: CaseStore
) -> None:
    with folder.publishing() as draft:
        (draft / CASES).mkdir()
        for case in cases:
            CaseStore(draft / CASES).copy(case, store)
        (draft / FILE).write_bytes(
            records.dump(PlanFile(FORMAT, plan, local_paths.remove(tuple(cases)), pinned)).encode()
        )


def read(folder: Path) -> PlanFile:
    try:
        planned = records.parse((folder / FILE).read_text(encoding="utf-8"), PlanFile)
    except (OSError, ValueError) as error:
        raise UsageError(f"{folder} holds no plan ({error}). Make one with `tvm-matrix plan`.") from None
    if planned.format > FORMAT:
        raise UsageError(f"the plan in {folder} is of a later release. Upgrade tvm-matrix.")
    return planned


def adopt(
    folder: Path, workspace: Workspace, cells: Sequence[Cell], shards: int
) -> tuple[Plan, dict[str, Case]]:
    """Take over a plan's cases and locks, for a job that runs these of its cells."""
    planned = read(folder)
    if strangers := [cell.id for cell in cells if cell.id not in planned.plan.cells]:
        raise UsageError(
            f"the plan has no cell {strangers[0]}. Give --cell from: {', '.join(planned.plan.cells)}."
        )
    if shards != planned.plan.shards:
        raise UsageError(f"the plan has {planned.plan.shards} shards. Give --shard I/{planned.plan.shards}.")
    _adopt_locks(planned, workspace.config, cells)
    given = CaseStore(folder / CASES)
    for case in planned.cases:
        try:
            workspace.frozen.copy(case, given)
        except BrokenError:
            raise UsageError(
                f"{folder} lacks the case {case.id}, or it is damaged. Make the plan again."
            ) from None
    confinement.require(workspace, cells, {case.id: case.kind for case in planned.cases if not case.built_in})
    return planned.plan, {case.id: _with_its_test_file(case) for case in planned.cases}


def _with_its_test_file(case: Case) -> Case:
    """In a plan of an earlier release, that is a test's only operator."""
    if KINDS[case.kind] is TESTS and case.operators:
        return replace(case, operators=(), test_file=case.operators[0])
    return case


def _adopt_locks(planned: PlanFile, config: Config, cells: Sequence[Cell]) -> None:
    """Jobs that each resolved for themselves could get different versions under one cell's name."""
    remedy = "Give this job the same tvm-matrix, --config and torch index as `tvm-matrix plan` had."
    for cell in cells:
        cpu_only = locks.need_cpu_torch(cell.stack).name in planned.locks
        if cell.arch == "x86_64" and cpu_only and not config.torch_index:
            raise UsageError(f"the plan takes torch from a CPU-only index, and none is set. {remedy}")
    optional = planning.layers_of(planned.cases)
    light = [need for need in _conda_torch(cells) if need.name in planned.locks]
    for need in (*_needs(config, cells, optional), *light):
        theirs = locks.answer(planned.locks[need.name], need) if need.name in planned.locks else None
        ours = locks.find(config, need)
        if theirs is None or (ours and ours.package != theirs.package):
            raise UsageError(f"the plan was made with other pins for {need.name}. {remedy}")
        if ours is None:
            locks.write(config, need, theirs.package)


def _needs(config: Config, cells: Sequence[Cell], optional: Collection[str]) -> Iterator[LockRequest]:
    """The locks that a configuration can change. Either Python may compile a cell's bytecode, and cross mode
    uses the x86-64 stack."""
    for cell in cells:
        for arch in ARCHES:
            yield locks.need_python(cell.stack.python, arch)
            yield locks.need_stack(cell.stack_name, cell.stack, arch)
        for name in sorted(set(optional) - {layers.TORCH}):
            yield from locks.needs_of_layer(config, name, cell.stack.python)
        if config.torch_index:
            yield locks.need_cpu_torch(cell.stack)


def _conda_torch(cells: Sequence[Cell]) -> list[LockRequest]:
    """A stack may have no such lock, and then gets the torch of its own."""
    return [locks.need_conda_torch(cell.stack) for cell in cells]
