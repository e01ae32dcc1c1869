"""Freezes a TVMScript module in a cell whose TVM can parse it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from harness.cases import Case, Draft
from harness.kinds.tvmscript import module_case
from matrix.cases.prepare import CasePreparer
from matrix.cells.cell import Cell


def freeze(draft: Draft, title: str, preparer: CasePreparer, cells: Sequence[Cell]) -> Case:
    """After the preparing stack, those of the selected cells are tried: they have to be built anyway."""
    usual = preparer.workspace.preparer()
    others = {cell.stack_name: Cell(cell.stack_name, cell.stack, usual.arch) for cell in cells}
    for cell in [None, *(cell for name, cell in others.items() if name != usual.stack_name)]:
        (case,) = preparer.collect(draft, title, cell)
        options = preparer.workspace.frozen.load(case).options
        if module_case.UNREAD not in options:
            break
    return replace(case, made_up=module_case.MADE_UP in options)
