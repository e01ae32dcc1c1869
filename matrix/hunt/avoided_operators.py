"""The operators that a hunt leaves out: one that a cell refuses would hide the rest of its graph."""

from __future__ import annotations

from collections.abc import Sequence

import onnx

from harness.results import Mode
from matrix.cells.cell import Cell
from matrix.errors import unknown
from matrix.hunt.generator import generate
from matrix.running.pool import RunnerPool


def find(pool: RunnerPool, cells: Sequence[Cell], asked: Sequence[str]) -> frozenset[str]:
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    for name in asked:
        if name not in standard:
            raise unknown("ONNX operator", name, sorted(standard))
    lacking = set(asked)
    for cell in {cell.stack_name: cell for cell in reversed(cells)}.values():
        lacking |= standard - _imported_by(pool, cell)
    return frozenset(lacking)


def _imported_by(pool: RunnerPool, cell: Cell) -> set[str]:
    """An emulated cell's native twin has the same importer, and starts sooner."""
    workspace = pool.workspace
    if workspace.mode_for(cell, Mode.CROSS) is Mode.CROSS:
        cell = cell.compiler()
    workspace.require_built(cell)
    with pool.lend(cell) as runner:
        any_graph = generate(seed=0, number=0)
        return set(runner.inspect(any_graph, "operators"))
