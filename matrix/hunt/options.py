"""What a user asks of `tvm-matrix hunt`."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from matrix.options import OutPath, SchedulingOptions, WorkspaceOptions


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class HuntOptions(SchedulingOptions, WorkspaceOptions):
    """The options of `tvm-matrix hunt`."""

    cell: list[str]
    """Cells by name or pattern. Each also runs with the fusing pipeline, where it has one."""
    graphs: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=100_000))]
    """How many graphs to generate, in all shards."""
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))] = 0
    """The same seed gives the same graphs."""
    avoid: list[str] = field(default_factory=list)
    """An ONNX operator to leave out, besides those that a selected cell lacks. May be repeated."""
    shard: str = "1/1"
    """I/N: the Ith of N even parts of the graphs."""
    timeout: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=3600))] = 20
    """Seconds for one stage of one graph, natively. These graphs take under one."""
    out: OutPath = Path("hunt")
    """A new or empty folder for the report and the findings."""
