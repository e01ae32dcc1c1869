"""Refuses a user's code, which may be a stranger's, where it would run unconfined without being asked to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from harness.kinds import KINDS
from matrix.cells.cell import Cell, this_arch
from matrix.workspace import Workspace
from reports.text.wording import listing


def require(workspace: Workspace, cells: Sequence[Cell], kinds: Mapping[str, str]) -> None:
    """`kinds` are those of the user's own cases, by id. This machine's engine freezes them."""
    if code := [case for case, kind in kinds.items() if KINDS[kind].isolation != "shared"]:
        for arch in {this_arch(), *(cell.arch for cell in cells)}:
            workspace.require_confinement(arch, f"the code of {listing(code, limit=3)}")
