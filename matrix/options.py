"""The options that several commands share."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from harness.results import Mode
from matrix.errors import UsageError
from matrix.site import EngineName


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Selection:
    cell: list[str] = field(default_factory=list)
    """Cells by name or pattern, such as 'tvm27-*'."""
    suite: list[str] = field(default_factory=list)
    """A suite's name, or 'all'."""
    case: list[Path] = field(default_factory=list)
    """Your own case: a model, a case.py, or a folder. Without --suite, only these run."""
    k: Annotated[list[str], Parameter(name="-k")] = field(default_factory=list)
    """Only the cases whose id holds this text."""
    engine: EngineName = "auto"
    """What runs the cells. auto takes Docker where a daemon answers."""
    config: Path | None = None
    """Your configuration, laid over the built-in one."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class RunOptions(Selection):
    mode: Mode = Mode.FULL
    """cross compiles AArch64 kernels with the x86-64 TVM, and emulates only their run."""
    shard: str = "1/1"
    """I/N: the Ith of N even parts of the cases."""
    no_cache: bool = False
    """Run again what the result cache holds."""
    no_confirm: bool = False
    """Do not repeat unexpected outcomes. For a first survey."""
    expectations: list[Path] = field(default_factory=list)
    """More expectations: a file, or a folder of them."""
    jobs: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=1024))] = None
    """Workers at once. By default, as many as the cores and the memory allow."""
    plan: Path | None = None
    """A folder from `tvm-matrix plan`: take the cases, already frozen, from there."""
    out: Path = Path("out")
    """The folder for the report."""

    def shard_numbers(self) -> tuple[int, int]:
        found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", self.shard)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise UsageError(f"--shard {self.shard!r} is not I/N with I from 1 to N. Write it as in 2/4.")
        return int(found[1]), int(found[2])
