"""One try of a hunt's kernel. It comes with its right outputs, so a try costs one build and no judge."""

from __future__ import annotations

import functools
import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np

from harness import schedule_trace, tensors
from harness.adapters import llvm
from harness.adapters.builds import compile_module, kernel_of, to_tensor
from harness.adapters.memory_guard import GUARD
from harness.adapters.threads import use_threads
from harness.blame import StoppedError, first_lines
from harness.case_schedule import Origin, Schedule
from harness.cases import Frozen
from harness.kinds.kind import Context
from harness.kinds.tvmscript import module_case, parsing
from harness.machine import guarded_memory, machine_code, sve
from harness.protocol import Library
from harness.results import BuildName, Outcome, Result, Stage
from harness.schedule_trace import ScheduleTrace
from harness.schedules import intrinsics, outline, replay, search
from harness.schedules.random_schedule import RandomSchedule
from harness.tensors import Array

_REFERENCE = "the unscheduled kernel in NumPy"
_EXAMINED = 8  # one kernel in so many shows its vector code, which costs a second pass of the back end


def find_schedule(case: Frozen, context: Context) -> BuildName:
    """MetaSchedule has none for some kernels, which then get a random one."""
    schedule, settings = Schedule.of(case), context.settings
    assert schedule
    if schedule.origin is Origin.GIVEN:
        return BuildName(traces=schedule.traces)
    module, target = _parsed(case.model), llvm.target(settings)
    intrinsics.load_intrinsics(settings.target_arch)
    with target:
        if schedule.origin is Origin.SAMPLE and (steps := _sample(schedule, module, target, context)):
            return _build_with(steps)
        features = {*settings.features, *(["asimd"] if settings.target_arch == "aarch64" else [])}
        with context.stages.of_tvm(Stage.COMPILE):
            drawing = RandomSchedule(
                module["main"], schedule.seed, features, lambda steps: _announce(_build_with(steps), context)
            )
        return _build_with(drawing.draw())


def for_another_cell(case: Frozen, context: Context) -> Library:
    compiled = _compile(case, context)
    with context.stages.of_tvm(Stage.COMPILE):
        code = llvm.save(getattr(compiled, "mod", compiled), context.settings.target_arch)
    return {"code": code, "vector": _vector_code(case, compiled, context)}


def run(case: Frozen, context: Context) -> Result:
    """With SVE, at the cell's vector length and then at each shorter one that its CPU has."""
    if context.library:
        with context.stages.of_tvm(Stage.RUN), GUARD.loading():
            kernel = kernel_of(llvm.restore(context.library["code"]), "main", GUARD)
        vector = context.library["vector"]
    else:
        compiled = _compile(case, context)
        with context.stages.of_tvm(Stage.COMPILE):
            kernel = kernel_of(compiled, "main", GUARD)
        vector = _vector_code(case, compiled, context)
    (data,) = case.data_sets
    assert data.outputs
    inputs, (expected, tolerances) = tensors.decode(data.inputs), tensors.decode(data.outputs)
    longest = sve.vector_bits() if "sve" in context.settings.features else 0
    for bits in sve.lengths_up_to(longest) or [0]:
        if not (thread := _thread_with(bits)):
            continue
        given = {
            name: to_tensor(each) if isinstance(each, np.ndarray) else each for name, each in inputs.items()
        }
        with context.stages.of_tvm(Stage.RUN):
            thread.submit(kernel, *given.values()).result()
        faults = [
            _difference(name, given[name].numpy(), expected[name], tolerances[name]) for name in expected
        ]
        fault = guarded_memory.take_fault()
        if message := " ".join(filter(None, [*faults, fault])):
            length = f"With vectors of {bits} bits: " if bits else ""
            return Result(Outcome.WRONG_VALUE, length + message, reference=_REFERENCE, vector=vector)
    return Result(Outcome.PASS, reference=_REFERENCE, vector=vector)


@functools.lru_cache(maxsize=1)
def _parsed(source: bytes) -> Any:
    try:
        return parsing.load(source.decode()).module
    except Exception as error:
        _skip(f"TVM does not take the kernel: {first_lines(error)}")


def _sample(schedule: Schedule, module: Any, target: Any, context: Context) -> tuple[str, ...]:
    traces: tuple[ScheduleTrace, ...] = ()
    with context.stages.of_tvm(Stage.COMPILE), suppress(search.UnavailableError):
        traces = search.find(schedule, module, target, context.settings.target_arch)
    return outline.standing_alone(module["main"], traces[0]) if traces else ()


def _build_with(steps: tuple[str, ...]) -> BuildName:
    return BuildName(traces=(ScheduleTrace("main", steps),) if steps else ())


def _announce(build: BuildName, context: Context) -> None:
    context.stages.begin_build(build)
    context.stages.enter(Stage.COMPILE)


def _compile(case: Frozen, context: Context) -> Any:
    settings, build = context.settings, context.build or find_schedule(case, context)
    module, target = _parsed(case.model), llvm.target(settings)
    needed = schedule_trace.features_of(build.traces)
    if lacking := schedule_trace.unmet(needed, settings.target_arch, settings.features):
        _skip(f"The schedule needs {lacking[0]}, which this cell's target lacks.")
    if schedule_trace.tensorizes(build.traces):
        intrinsics.load_intrinsics(settings.target_arch)
    _announce(build, context)
    with target:
        for trace in build.traces:
            try:
                schedule = replay.new_schedule(module["main"], error_render_level="none")
                replay.steps_of(trace)(schedule)
            except Exception as error:
                _skip(f"TVM refuses the schedule: {first_lines(error)}")
            module = schedule.mod
        with context.stages.of_tvm(Stage.COMPILE):
            return compile_module(module.clone(), target, "default")


def _vector_code(case: Frozen, compiled: Any, context: Context) -> str | None:
    if not context.settings.examine_code or zlib.crc32(case.model) % _EXAMINED:
        return None
    return machine_code.widest_vectors(machine_code.assembly_of(compiled), context.settings.target_arch)


@functools.cache
def _thread_with(bits: int) -> ThreadPoolExecutor | None:
    """TVM keeps a pool for each calling thread, whose members inherit its vector length."""
    thread = ThreadPoolExecutor(1)
    if bits and not thread.submit(sve.set_vector_bits, bits).result():
        return None
    os.environ["TVM_THREAD_POOL_SPIN_COUNT"] = "0"  # or idle members would keep a core busy
    thread.submit(use_threads, module_case.GENERATED_THREADS).result()
    return thread


def _difference(name: str, actual: Array, expected: Array, tolerance: Array) -> str:
    wrong = np.argwhere(~(np.abs(actual.astype(float) - expected) <= tolerance))
    if not len(wrong):
        return ""
    first = tuple(wrong[0].tolist())
    return (
        f"{name} is wrong in {len(wrong)} of {actual.size} elements; "
        f"at {list(first)} it is {actual[first]} and should be {expected[first]:.9g}."
    )


def _skip(reason: str) -> NoReturn:
    raise StoppedError(Result(Outcome.SKIPPED, reason, Stage.LOAD))
