"""Turns the schedule that a case asks for into traces. Nothing here is tuned, timed or even compiled."""

from __future__ import annotations

import random
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import tvm

from harness.blame import first_lines
from harness.case_schedule import Origin, Schedule
from harness.schedule_trace import ScheduleTrace
from harness.schedules import intrinsics, names
from harness.schedules.replay import new_schedule, steps_of

_CORES = 4  # that MetaSchedule shares loops among. It is fixed, so that every machine draws the same samples
_DRAWS = 32  # for one function, of which the postprocessors may reject most
_LARGEST_SEED = 2**31 - 2
_SCHEDULED_BY_HAND = re.compile(r"T\.(parallel|vectorized|unroll|thread_binding)\(|\.is_scheduled")
_HAS_BLOCK = re.compile(r"T\.axis\.")

Search = Callable[[str, Any], tuple[str, ...]]  # from a function's name and itself, to its steps


class UnavailableError(Exception):
    """This TVM cannot give the schedule, which is no fault of its own."""


def kernels_of(module: Any) -> dict[str, Any]:
    """The TIR functions, by name."""
    functions = {str(name.name_hint): function for name, function in module.functions.items()}
    return {
        name: functions[name] for name in sorted(functions) if type(functions[name]).__name__ == "PrimFunc"
    }


def find(schedule: Schedule, module: Any, target: Any, arch: str) -> tuple[ScheduleTrace, ...]:
    """A trace for each function that gets one. Raises UnavailableError, and whatever TVM raises."""
    kernels = kernels_of(module)
    search: Search
    match schedule.origin:
        case Origin.GIVEN:
            return tuple(
                replace(trace, steps=tuple(map(names.respelled, trace.steps)))
                for trace in schedule.traces
                if trace.function in kernels
            )
        case Origin.SAMPLE:
            intrinsics.load_intrinsics(arch)  # the rules name them
            search = _Sampler(schedule, target)
        case Origin.RANDOM:
            raise UnavailableError("Only a generated kernel can have a random schedule.")
        case Origin.DLIGHT:
            search = _dlight(target)
        case Origin.DATABASE:
            search = _best_records(schedule, target)
    traces = (ScheduleTrace(name, search(name, function)) for name, function in kernels.items())
    return tuple(trace for trace in traces if trace.primitives)


def _steps(function: Any, schedule: Any) -> tuple[str, ...]:
    """Those of a schedule of the function. Raises UnavailableError unless replaying them gives the same."""
    trace = schedule.trace.simplified(remove_postproc=False)
    steps = tuple(map(_with_index_type, map(str, trace.as_python()), trace.insts))
    again = new_schedule(function)
    with suppress(Exception):
        steps_of(ScheduleTrace("main", steps))(again)
        if _is_same(again.mod["main"], schedule.mod["main"]):
            return steps
    raise UnavailableError("TVM prints the trace in a form that does not give the same schedule again.")


def _with_index_type(step: str, instruction: Any) -> str:
    """TVM prints an index map that has an inverse without its type, and would read that as int64."""
    maps = [each for each in instruction.inputs if type(each).__name__ == "IndexMap"]
    if not maps:
        return step
    index = maps[0].initial_indices[0]
    dtype = index.dtype if hasattr(index, "dtype") else index.ty
    return step.replace(", inverse_index_map=", f', index_dtype="{dtype}", inverse_index_map=')


def _is_same(one: Any, other: Any) -> bool:
    """TVM prints an annotation's True as 1."""
    printed = [re.sub(r"T\.bool\(True\)|True", "1", function.script()) for function in (one, other)]
    return printed[0] == printed[1]


def _is_unscheduled(function: Any) -> bool:
    printed = function.script()
    return bool(_HAS_BLOCK.search(printed)) and not _SCHEDULED_BY_HAND.search(printed)


class _Sampler:
    """Draws as MetaSchedule does: it replays a design without its decisions, and postprocesses it."""

    def __init__(self, schedule: Schedule, target: Any) -> None:
        self._schedule = schedule
        self._target = tvm.target.Target({**target.export(), "num-cores": _CORES})

    def __call__(self, name: str, function: Any) -> tuple[str, ...]:
        if not _is_unscheduled(function):
            return ()
        draws = random.Random(f"{self._schedule.seed} {self._schedule.number} {name}")
        with intrinsics.only_those_loaded():
            context = names.scheduler_package("meta_schedule").TuneContext(
                tvm.IRModule({"main": function}),
                target=self._target,
                space_generator="post-order-apply",
                rand_state=draws.randint(1, _LARGEST_SEED),
                num_threads=1,
            )
        designs = list(context.generate_design_space())
        for _ in range(_DRAWS if designs else 0):
            design = draws.choice(designs).trace.simplified(remove_postproc=True)
            sample = new_schedule(function, draws.randint(1, _LARGEST_SEED))
            with suppress(Exception):  # the search, too, drops a candidate that raises
                type(design)(design.insts, {}).apply_to_schedule(sample, remove_postproc=True)
                sample.enter_postproc()
                if all(each.apply(sample) for each in context.space_generator.postprocs):
                    return _steps(function, sample)
        return ()


def _dlight(target: Any) -> Search:
    try:
        cpu = names.scheduler_package("dlight.cpu")
    except ModuleNotFoundError:
        raise UnavailableError("This TVM's dlight has no rules for CPUs.") from None
    rules = [getattr(cpu, rule)() for rule in ("GEMV", "Reduction") if hasattr(cpu, rule)]

    def search(name: str, function: Any) -> tuple[str, ...]:
        applied = (rule.apply(function, target, False) for rule in rules)
        return next((_steps(function, schedule) for schedule in applied if schedule is not None), ())

    return search


def _best_records(schedule: Schedule, target: Any) -> Search:
    meta_schedule = names.scheduler_package("meta_schedule")
    if "Tensorize" in schedule.records:  # reading a record applies it, whatever it was tuned for
        intrinsics.load_intrinsics("aarch64")
        intrinsics.load_intrinsics("x86_64")
    with tempfile.TemporaryDirectory() as folder:
        workloads, records = Path(folder, "workloads.json"), Path(folder, "records.json")
        workloads.write_text(schedule.workloads)
        records.write_text(schedule.records)
        try:
            database = meta_schedule.database.JSONDatabase(str(workloads), str(records))
        except Exception as error:
            raise UnavailableError(
                f"This TVM cannot read the tuning database, which only the version that wrote it is sure to. "
                f"{first_lines(error)}"
            ) from None

    def search(name: str, function: Any) -> tuple[str, ...]:
        workload = meta_schedule.tune_context._normalize_mod(function)
        record = database.query_tuning_record(workload, target, name)
        if record is None:
            return ()
        tuned = new_schedule(function)
        record.trace.apply_to_schedule(tuned, remove_postproc=False)
        return _steps(function, tuned)

    return search
