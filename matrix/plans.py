"""A plan folder: a run's plan, frozen cases and locks, so that jobs on other machines get the same bytes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from harness.cases import Case, Frozen
from matrix import locks
from matrix.cells import Cell
from matrix.config import ARCHES, Config
from matrix.errors import BrokenError, UsageError
from matrix.files import write_atomically
from matrix.frozen import FrozenStore
from matrix.locks import Lock, Need
from matrix.site import Site
from reports.run import Plan

FORMAT = 1


class Planned(msgspec.Struct):
    format: int
    plan: Plan
    cases: tuple[Case, ...]
    locks: dict[str, Lock]


def locks_of(config: Config, cells: Sequence[Cell]) -> dict[str, Lock]:
    return {need.name: Lock(need.requirements, locks.pins(config, need)) for need in _needs(config, cells)}


def withdraw(folder: Path) -> None:
    """If planning fails, an earlier plan must not pass for the new one."""
    (folder / "plan.json").unlink(missing_ok=True)


def write(
    folder: Path,
    cells: Sequence[Cell],
    cases: Sequence[Case],
    shards: int,
    pinned: dict[str, Lock],
    store: FrozenStore,
) -> None:
    for case in cases:
        write_atomically(folder / "cases" / case.digest, store.read(case))
    plan = Plan(tuple(cell.id for cell in cells), tuple(case.id for case in cases), shards)
    write_atomically(folder / "plan.json", msgspec.json.encode(Planned(FORMAT, plan, tuple(cases), pinned)))


def read(folder: Path) -> Planned:
    try:
        planned = msgspec.json.decode((folder / "plan.json").read_bytes(), type=Planned)
    except (OSError, msgspec.DecodeError) as error:
        raise UsageError(f"{folder} holds no plan ({error}). Make one with `tvm-matrix plan`.") from None
    if planned.format > FORMAT:
        raise UsageError(f"the plan in {folder} is of a later release. Upgrade tvm-matrix.")
    return planned


def adopt(folder: Path, site: Site, cells: Sequence[Cell], shards: int) -> tuple[Plan, dict[str, Case]]:
    """Take over a plan's cases and locks, for a job that runs these of its cells."""
    planned = read(folder)
    if strangers := [cell.id for cell in cells if cell.id not in planned.plan.cells]:
        raise UsageError(
            f"the plan has no cell {strangers[0]}. Give --cell from: {', '.join(planned.plan.cells)}."
        )
    if shards != planned.plan.shards:
        raise UsageError(f"the plan has {planned.plan.shards} shards. Give --shard I/{planned.plan.shards}.")
    _adopt_locks(planned, site.config, cells)
    given = FrozenStore(folder / "cases")
    for case in planned.cases:
        try:
            site.frozen.add(case.id, Frozen.unpack(given.read(case)))
        except BrokenError:
            raise UsageError(
                f"{folder} lacks the case {case.id}, or it is damaged. Make the plan again."
            ) from None
    return planned.plan, {case.id: case for case in planned.cases}


def _adopt_locks(planned: Planned, config: Config, cells: Sequence[Cell]) -> None:
    """Jobs that each resolved for themselves could get different versions under one cell's name."""
    remedy = "Give this job the same tvm-matrix, --config and torch index as `tvm-matrix plan` had."
    for cell in cells:
        cpu_only = locks.need_cpu_torch(cell.stack).name in planned.locks
        if cell.arch == "x86_64" and cpu_only and not config.torch_index:
            raise UsageError(f"the plan takes torch from a CPU-only index, and none is set. {remedy}")
    for need in _needs(config, cells):
        theirs, ours = planned.locks.get(need.name), locks.find(config, need)
        if (
            theirs is None
            or sorted(theirs.requirements) != sorted(need.requirements)
            or (ours and ours.package != theirs.package)
        ):
            raise UsageError(f"the plan was made with other pins for {need.name}. {remedy}")
        if ours is None:
            locks.write(config, need, theirs.package)


def _needs(config: Config, cells: Sequence[Cell]) -> Iterator[Need]:
    """The locks that a configuration can change. Either Python may compile a cell's bytecode, and cross mode
    uses the x86-64 stack."""
    for cell in cells:
        for arch in ARCHES:
            yield locks.need_python(cell.stack.python, arch)
            yield locks.need_stack(cell.stack_name, cell.stack, arch)
        if config.torch_index:
            yield locks.need_cpu_torch(cell.stack)
