"""What the host and a worker say to each other, one frame each. Standard library only.

The host sends {"op": NAME, ...}. The worker sends any number of {"stage": STAGE}, then one of
{"reply": VALUE}, {"failed": TRACEBACK}, {"died": HOW} or {"stalled": SECONDS}.

| op      | fields                                | reply                                            |
| hello   | settings                              | the cell's facts, and a probe case, or a problem |
| load    | kind                                  | nothing, once that kind's libraries are loaded   |
| try     | case, fresh, lost, library (optional) | a Result                                         |
| compile | case, fresh                           | {"result": ...} or {"library": ... or null}      |
| list    | module                                | the names of a suite's cases                     |
| freeze  | module and name, or source            | {"frozen": BYTES} or {"refused": TEXT}           |
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Settings:
    role: Literal["full", "compile", "run"]  # in cross mode, one worker compiles and another runs
    target_arch: str
    mcpu: str = ""
    features: tuple[str, ...] = ()  # that the CPU must have to run the kernels
    pipeline: str = "default"
    examine_code: bool = False  # costs a second pass of LLVM's back end
    timeout: float = 120  # seconds for one stage
