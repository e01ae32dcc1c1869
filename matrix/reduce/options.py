"""What a user asks of `tvm-matrix reduce`."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from matrix.options import ConfinedOptions, OutPath, Passes


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ReduceOptions(ConfinedOptions):
    cell: str
    """The cell in which the case fails."""
    case: Path | None = None
    """Your own case: a model, a case.py, a script, or a folder."""
    suite: str | None = None
    """The suite that holds the case."""
    k: Annotated[str | None, Parameter(name="-k")] = None
    """The case's id, or a part of it that no other has."""
    passes: Passes = ()
    """relax.transform passes to apply, as in FoldConstant,FuseOps."""
    control: str | None = None
    """A cell in which the case must stay right. For an AArch64 cell, its x86-64 twin if it is right there."""
    no_control: bool = False
    """Use no such cell."""
    tree: list[Path] = field(default_factory=list)
    """Your built TVM tree, in place of the stack's TVM in --cell."""
    out: OutPath = Path("reduced")
    """A new or empty folder for the reduced case and its reproducer."""
