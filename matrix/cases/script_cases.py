"""Freezes a script with its models, which are captured in a cell that can run it, selected or not."""

from __future__ import annotations

from dataclasses import replace

from harness.cases import Case, Draft
from harness.kinds.script import script_case, script_files
from matrix.cases.prepare import CasePreparer
from matrix.cells.cell import Cell
from matrix.workspace import Workspace


def freeze(draft: Draft, title: str, preparer: CasePreparer) -> Case:
    store = preparer.workspace.frozen
    for cell in _capturing_cells(draft, preparer.workspace):
        (case,) = preparer.collect(draft, title, cell)
        if not case.unfed:
            return replace(case, made_up=script_case.MADE_UP in store.load(case).options)
    store.add_bundle(draft.bundle)
    return store.add("", script_case.freeze(draft))


def _capturing_cells(draft: Draft, workspace: Workspace) -> list[Cell]:
    """The likeliest first. The selected cells play no part, so that every run judges the same bytes."""
    if not script_files.may_import_a_model(draft):
        return []
    usual = workspace.preparer()
    stacks = workspace.config.stacks
    newest_first = workspace.config.newest_first
    fitting = [name for name in newest_first if stacks[name].api == draft.options.get(script_case.API)]
    order = [*fitting, usual.stack_name, *newest_first]
    return [Cell(name, stacks[name], usual.arch) for name in dict.fromkeys(order)]
