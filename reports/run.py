"""What a run sets out to do, and what one cell hands to the report."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from harness.results import Result


@dataclass(frozen=True)
class Plan:
    """Every cell runs every case. Each JUnit file carries this, so that a merge sees what is missing."""

    cells: tuple[str, ...]
    cases: tuple[str, ...]  # ids, sorted
    shards: int = 1

    def share(self, shard: int) -> tuple[str, ...]:
        """The cases of a shard, counted from 1. Dealing them in turn spreads each slow family evenly."""
        return self.cases[shard - 1 :: self.shards]


@dataclass(frozen=True)
class CellInfo:
    id: str
    stack: str = ""
    arch: str = ""
    profile: str = ""
    versions: dict[str, str] = field(
        default_factory=dict
    )  # tvm, torch, onnx, onnxruntime, numpy, python, ...
    llvm: str = ""
    target: str = ""
    cpu: str = ""
    execution: Literal["native", "emulated", "cross-compiled", ""] = ""
    engine: str = ""
    notes: tuple[str, ...] = ()  # what sets this build apart: a patch, the user's wheel, CPU-only torch
    problem: str = ""  # why the cell could not be built or started


@dataclass(frozen=True)
class CellRun:
    """One cell's results for one shard: the content of one JUnit file."""

    cell: CellInfo
    plan: Plan
    results: tuple[Result, ...]
    shard: int = 1
