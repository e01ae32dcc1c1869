"""A kernel with a schedule, and the case that a cell runs for it."""

from __future__ import annotations

import random
from dataclasses import dataclass, replace

from harness import tensors
from harness.case_schedule import Origin, Schedule
from harness.cases import DataSet, Frozen
from harness.kinds.tvmscript import module_case
from harness.results import Result
from harness.schedule_trace import ScheduleTrace
from matrix.hunt.kernels import generator, reference, script
from matrix.hunt.kernels.kernel import Kernel

_SAMPLED = 0.2  # of the kernels with fixed sizes, the share that MetaSchedule schedules


@dataclass(frozen=True)
class Trial:
    """A kernel with its schedule, or with the seed from which each cell draws one for its own target."""

    kernel: Kernel
    schedule: Schedule

    @property
    def steps(self) -> tuple[str, ...]:
        return tuple(step for trace in self.schedule.traces for step in trace.steps)

    @property
    def primitives(self) -> tuple[str, ...]:
        return ScheduleTrace("main", self.steps).primitives

    def with_steps(self, steps: tuple[str, ...]) -> Trial:
        traces = [ScheduleTrace("main", steps)] if steps else []
        return replace(self, schedule=Schedule.given(*traces))

    def with_fixed_vectors(self) -> Trial:
        """For a target without SVE. They are as long as those of 512 bits."""
        steps = tuple(step.replace("T.vscale()", "4") for step in self.steps)
        return self.with_steps(steps) if steps else self

    def as_in(self, result: Result) -> Trial:
        """With the schedule that a cell has drawn, if it got so far."""
        return replace(self, schedule=Schedule.given(*result.build.traces)) if result.build else self

    def frozen(self) -> Frozen:
        """Raises UnfitError."""
        call = reference.call_of(self.kernel)
        data = DataSet(tensors.encode(call.arguments), tensors.encode([call.expected, call.tolerances]))
        source = script.function_of(self.kernel).encode()
        case = Frozen(
            module_case.KIND, source, (data,), self.kernel.operators, options={module_case.GENERATED: 1}
        )
        return self.schedule.applied_to(case)


def generate(seed: int, number: int) -> Trial:
    """It depends on nothing else."""
    draws = random.Random(f"{seed} {number}")
    kernel = generator.generate(draws)
    share = 0 if "symbolic" in kernel.operators else 2 * _SAMPLED if kernel.multiplies_bytes else _SAMPLED
    origin = Origin.SAMPLE if draws.random() < share else Origin.RANDOM
    return Trial(kernel, Schedule(origin, seed=draws.getrandbits(31)))
