"""A plan folder: a run's plan with its frozen cases, so that jobs on other machines get the same bytes."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec

from harness.cases import Case, Frozen
from matrix.cells import Cell
from matrix.errors import BrokenError, UsageError
from matrix.files import write_atomically
from matrix.frozen import FrozenStore
from matrix.site import Site
from reports.run import Plan

FORMAT = 1


class Planned(msgspec.Struct):
    format: int
    plan: Plan
    cases: tuple[Case, ...]


def write(folder: Path, plan: Plan, cases: Sequence[Case], store: FrozenStore) -> None:
    (folder / "cases").mkdir(parents=True, exist_ok=True)
    for case in cases:
        shutil.copyfile(store.folder / case.digest, folder / "cases" / case.digest)
    write_atomically(folder / "plan.json", msgspec.json.encode(Planned(FORMAT, plan, tuple(cases))))


def read(folder: Path) -> Planned:
    try:
        planned = msgspec.json.decode((folder / "plan.json").read_bytes(), type=Planned)
    except (OSError, msgspec.DecodeError) as error:
        raise UsageError(f"{folder} holds no plan ({error}). Make one with `tvm-matrix plan`.") from None
    if planned.format > FORMAT:
        raise UsageError(f"the plan in {folder} is of a later release. Upgrade tvm-matrix.")
    return planned


def adopt(folder: Path, site: Site, cells: Sequence[Cell], shards: int) -> tuple[Plan, dict[str, Case]]:
    """Take a plan's cases into the cache, for a job that runs these of its cells."""
    planned = read(folder)
    if strangers := [cell.id for cell in cells if cell.id not in planned.plan.cells]:
        raise UsageError(
            f"the plan has no cell {strangers[0]}. Give --cell from: {', '.join(planned.plan.cells)}."
        )
    if shards != planned.plan.shards:
        raise UsageError(f"the plan has {planned.plan.shards} shards. Give --shard I/{planned.plan.shards}.")
    given = FrozenStore(folder / "cases")
    for case in planned.cases:
        try:
            site.frozen.add(case.id, Frozen.unpack(given.read(case)))
        except BrokenError:
            raise UsageError(
                f"{folder} lacks the case {case.id}, or it is damaged. Make the plan again."
            ) from None
    return planned.plan, {case.id: case for case in planned.cases}
