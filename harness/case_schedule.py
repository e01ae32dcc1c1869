"""How a scheduled case gets its traces, and what such a case is called. Standard library only."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, replace
from enum import StrEnum

from harness.cases import Frozen
from harness.schedule_trace import ScheduleTrace

_OPTION = "schedule"
_MARK = "/schedule="  # between a case's id and the label of one of its schedules


class Origin(StrEnum):
    """Where the traces come from."""

    GIVEN = "given"
    SAMPLE = "sample"  # of MetaSchedule's design space, for the cell's target
    RANDOM = "random"  # a sequence of primitives that TVM accepts, for a generated kernel
    DLIGHT = "dlight"  # its rules for CPUs
    DATABASE = "tuned"


@dataclass(frozen=True)
class Schedule:
    """The schedule that a case asks for. Any but a given one becomes traces only in a cell."""

    origin: Origin
    traces: tuple[ScheduleTrace, ...] = ()  # the given ones
    seed: int = 0  # of a sample or a random one
    number: int = 0  # of a sample, among those of its seed
    workloads: str = ""  # of a database: the lines of its two files
    records: str = ""

    @staticmethod
    def given(*traces: ScheduleTrace) -> Schedule:
        return Schedule(Origin.GIVEN, traces)

    @staticmethod
    def samples(count: int, seed: int) -> list[Schedule]:
        return [Schedule(Origin.SAMPLE, seed=seed, number=number) for number in range(1, count + 1)]

    @staticmethod
    def of(case: Frozen) -> Schedule | None:
        if not (stored := case.options.get(_OPTION)):
            return None
        traces = tuple(ScheduleTrace(each["function"], tuple(each["steps"])) for each in stored["traces"])
        return Schedule(**stored | {"origin": Origin(stored["origin"]), "traces": traces})

    def applied_to(self, case: Frozen) -> Frozen:
        return replace(case, options=case.options | {_OPTION: dataclasses.asdict(self)})

    def id_for(self, case: str) -> str:
        """The id of a case with this schedule, which runs beside the case itself."""
        label = f"{self.seed}.{self.number}" if self.origin is Origin.SAMPLE else self.origin
        return f"{case}{_MARK}{label}"


def unscheduled_id(case: str) -> str:
    """The case of which this one is a schedule, or else the same id."""
    return case.rpartition(_MARK)[0] or case
