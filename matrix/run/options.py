"""The options that only `tvm-matrix run` or `tvm-matrix plan` has."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from matrix.options import OutPath
from matrix.running.modes import ModeChoice


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Replacements:
    """What takes the place of a part of each cell's TVM."""

    patch: Path | None = None
    """A diff of TVM's Python, to lay over each cell's TVM that takes it."""
    library: Path | None = None
    """With one --case: your built library, to be judged in place of compiling the model."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class PlanOptions:
    """How a run is split into jobs, and where they run."""

    shards: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0
    """Jobs for each cell. 0 picks a number to suit the cases."""
    arm: Literal["native", "qemu"] = "native"
    """Where AArch64 cells run: on Arm runners, or under QEMU on x86-64 ones."""
    mode: ModeChoice = ModeChoice.AUTO
    """The mode of the jobs under QEMU."""
    x86_runner: Annotated[str, Parameter(name="--x86-runner")] = "ubuntu-24.04"
    """The label of the x86-64 runners."""
    arm_runner: str = "ubuntu-24.04-arm"
    """The label of the Arm runners."""
    arm_profile: str = ""
    """The profile whose CPU the Arm runners have. A cell that needs more runs under QEMU."""
    out: OutPath = Path("plan")
    """The folder for the plan, which each job and the merge take as --plan."""
