"""What a user asks of `tvm-matrix hunt`."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from matrix.options import OutPath, SchedulingOptions, WorkspaceOptions

_COUNT = validators.Number(gte=1, lte=100_000)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class HuntOptions(SchedulingOptions, WorkspaceOptions):
    """The options of `tvm-matrix hunt`."""

    cell: list[str]
    """Cells by name or pattern. A plain cell brings its fusing twin for graphs, and on AArch64 its dotprod
    and sve512 cells for kernels."""
    graphs: Annotated[int | None, Parameter(validator=_COUNT)] = None
    """How many graphs to generate, in all shards."""
    kernels: Annotated[int | None, Parameter(validator=_COUNT)] = None
    """How many kernels with random schedules to generate, in place of graphs."""
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))] = 0
    """The same seed gives the same graphs or kernels."""
    avoid: list[str] = field(default_factory=list)
    """An ONNX operator to leave out of the graphs, besides those that a cell lacks. May be repeated."""
    shard: str = "1/1"
    """I/N: the Ith of N even parts of the graphs or kernels."""
    timeout: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=3600))] = 20
    """Seconds for one stage of one graph or kernel, natively. They take under one."""
    out: OutPath = Path("hunt")
    """A new or empty folder for the report and the findings."""
