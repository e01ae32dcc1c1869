"""Applies traces to the TIR functions of a module, and builds it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import tvm
from tvm import relax

from harness.adapters.builds import Build, compile_module, has_relax
from harness.results import Lowering
from harness.schedule_trace import ScheduleTrace, primitive_of
from harness.schedules.names import respelled, scheduling_package, script_namespace

Steps = Callable[[Any], None]  # calls the primitives of a schedule


def lowered(module: Any, pipeline: Lowering, target: Any) -> Any:
    """The module with TIR functions in place of Relax's operators, as it is when people tune it."""
    if not has_relax(module):
        return module
    with target:
        return (relax.get_pipeline("zero") if pipeline == "fusing" else relax.transform.LegalizeOps())(module)


def new_schedule(function: Any, seed: int = 1, **options: str) -> Any:
    return scheduling_package().Schedule(tvm.IRModule({"main": function}), seed=seed, **options)


def compile_scheduled(module: Any, schedules: Mapping[str, Steps], target: Any) -> Any:
    """`module` is lowered. What TVM can prove of `vscale` depends on the current target."""
    module = module.clone()
    with target:
        for name, steps in schedules.items():
            schedule = new_schedule(module[name])
            steps(schedule)
            module[name] = schedule.mod["main"]
        return compile_module(module, target, "default")


def steps_of(trace: ScheduleTrace) -> Steps:
    def replay(schedule: Any) -> None:
        results: dict[str, Any] = {}
        for step in trace.steps:
            apply_step(schedule, step, results)

    return replay


def apply_step(schedule: Any, step: str, results: dict[str, Any]) -> None:
    """`results` has what the earlier steps have assigned, and gets what this one does."""
    names = {"__builtins__": {}, "sch": schedule, "T": script_namespace(), "tvm": tvm}
    exec(_code_of(step), names, results)


@functools.lru_cache(maxsize=4096)
def _code_of(step: str) -> CodeType:
    primitive_of(step)  # which refuses any other code
    return compile(respelled(step), "<trace>", "exec")


@dataclass
class ScheduledBuild(Build):
    """A build that schedules the module's TIR functions, between its pipeline's fusing and its lowering."""

    schedules: Mapping[str, Steps] = field(default_factory=dict)  # by function

    def lower(self, module: Any) -> Any:
        return compile_scheduled(lowered(module, self.pipeline, self.target), self.schedules, self.target)
