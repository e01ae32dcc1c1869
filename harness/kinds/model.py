"""What the kinds share whose cases are models, to be compared with a reference. Standard library only."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness import case_library, pass_calls
from harness.blame import Stages, StoppedError, first_lines
from harness.case_schedule import Schedule
from harness.case_settings import CaseSettings
from harness.cases import Api, CaseError, Frozen
from harness.kinds.kind import Context, Kind
from harness.machine import emulation
from harness.protocol import WARMED_FOR, Library
from harness.results import BuildName, Outcome, Result, Stage

if TYPE_CHECKING:
    from harness.adapters.builds import Build
    from harness.differential import DifferentialRun
    from harness.schedules.searching_build import SearchingBuild
    from harness.subject import Subject

_MOST_RECORDED_BYTES = 1 << 30


class ModelKind(Kind):
    """A kind whose cases are models, which TVM compiles and a reference runs."""

    crosses = True
    schedulable = True
    forks_after_running = False  # whether its reference and arbiter are known to start no thread
    settings = frozenset({"passes", "must_change", "threads", "pipeline", "max_error"})

    @abstractmethod
    def subject(self, case: Frozen) -> Subject: ...

    @abstractmethod
    def probe(self) -> Frozen:
        """The smallest case of the kind."""

    def models(self, case: Frozen) -> Sequence[Frozen]:
        return [] if case_library.is_given(case) else [case]

    def inspect(self, case: Frozen, what: str, context: Context) -> Any:
        """For `reference`, its name and those of its outputs that could be fed to another node.
        For `errors`, how far each of TVM's outputs is from the reference's."""
        from harness import tensors
        from harness.subject import NoReferenceError

        assert what in ("reference", "errors")
        try:
            if what == "errors":
                return self._differential(case, context).relative_errors()
            name, outputs = self.subject(case).reference(0)
        except NoReferenceError as error:
            raise CaseError(str(error)) from None
        except StoppedError as stopped:
            raise CaseError(f"with its values exposed, it is {stopped.result.outcome}") from None
        fed = [item if item is not None and tensors.comparable(item.dtype) else None for item in outputs]
        if sum(item.nbytes for item in fed if item is not None) > _MOST_RECORDED_BYTES:
            raise CaseError("its values are too large to record")
        return [name, fed]

    def load(self, context: Context) -> None:
        """Under QEMU, code is translated when it first runs, so the worker compiles one case for all its
        children. It never runs the kernel: a crash there would cost the worker."""
        if not (stages := WARMED_FOR[context.settings.role]):
            return
        run = self._differential(self.probe(), replace(context, stages=Stages(lambda _: None)))
        rehearses = self.forks_after_running and emulation.VARIABLE in os.environ
        with suppress(StoppedError):
            if rehearses and Stage.JUDGE in stages:
                run.rehearse_judging()
            elif rehearses:
                run.subject.reference(0)
            if Stage.COMPILE in stages:
                compiled = run.compile()
                if rehearses:
                    run.link(compiled)

    def find_schedule(self, case: Frozen, context: Context) -> BuildName:
        build = _scheduled_build(case, _with_pipeline(context, CaseSettings.of(case)))
        module = self.subject(case).to_tvm(context.adapter, context.stages)
        with context.stages.of_tvm(Stage.COMPILE):
            return build.search(module)

    def compile(self, case: Frozen, context: Context) -> Library | None:
        settings = CaseSettings.of(case)
        if case_library.is_given(case):
            return None
        if Schedule.of(case):
            return self._compile_scheduled(case, _with_pipeline(context, settings))
        if not settings.crosses:
            return None
        return self._differential(case, _with_pipeline(context, settings)).for_another_cell()

    def observe(self, case: Frozen, context: Context, *, with_reference: bool) -> bytes | None:
        from harness.differential import observe_library

        settings = CaseSettings.of(case)
        if context.library:
            _use_threads(settings)
            if with_reference:
                return self._differential(case, context).observe(context.library)
            return observe_library(context.library, context.adapter, context.stages)
        is_exported = case.relay and context.adapter.api is Api.RELAY  # its reference runs this TVM's export
        if is_exported or case_library.is_given(case) or Schedule.of(case) or not settings.crosses:
            return None
        return self._differential(case, _with_pipeline(context, settings)).observe()

    def judge(self, case: Frozen, observation: bytes, context: Context) -> Result | None:
        return self._differential(case, context).judge(observation)

    def run(self, case: Frozen, context: Context) -> Result:
        settings = CaseSettings.of(case)
        context = _with_pipeline(context, settings)
        _use_threads(settings)
        if case_library.is_given(case):
            return self._run_users_library(case, context)
        if context.library:
            return self._differential(case, context).from_library(context.library, context.lost)
        if Schedule.of(case):
            return self._differential(case, context, _scheduled_build(case, context)).in_full(context.lost)
        if settings.relax_only and not settings.crosses:
            return self._run_as_set(case, settings, context)
        return self._differential(case, context).in_full(context.lost)

    def _run_users_library(self, case: Frozen, context: Context) -> Result:
        run = self._differential(case, context)
        try:
            runner = context.adapter.open(Path(case_library.FILE).absolute(), list(run.subject.inputs(0)))
        except Exception as error:  # as it must for one that another version has built
            return Result(
                Outcome.SKIPPED, f"This TVM cannot load the library: {first_lines(error)}", Stage.LOAD
            )
        return run.from_library({"vector": None}, context.lost, lambda _: runner)

    def _compile_scheduled(self, case: Frozen, context: Context) -> Library | None:
        from harness import adapters
        from harness.kinds import scheduled

        if not scheduled.crosses(case) or context.settings.pipeline.passes:
            return None
        folding = adapters.load(replace(context.settings, pipeline=BuildName("fusing")))
        build = _scheduled_build(case, context)
        return self._differential(case, replace(context, adapter=folding), build).for_another_cell()

    def _run_as_set(self, case: Frozen, settings: CaseSettings, context: Context) -> Result:
        from harness.adapters import llvm
        from harness.adapters.builds import Build
        from harness.adapters.memory_guard import GUARD
        from harness.kinds import with_passes

        run_of, name = partial(self._differential, case, context), context.settings.pipeline
        build = Build(llvm.target(context.settings), name.pipeline, name.passes, guard=GUARD)
        if settings.passes:
            return with_passes.compare(run_of, build, settings, context.lost)
        return run_of(build).in_full(context.lost)

    def _differential(self, case: Frozen, context: Context, build: Build | None = None) -> DifferentialRun:
        from harness.differential import DifferentialRun

        return DifferentialRun(
            case, self.subject(case), context.adapter, context.settings, context.stages, build
        )


def _scheduled_build(case: Frozen, context: Context) -> SearchingBuild:
    from harness.kinds import scheduled

    return scheduled.build_of(case, context, context.settings.pipeline.passes)


def _use_threads(settings: CaseSettings) -> None:
    if settings.threads > 1:
        from harness.adapters.threads import use_threads

        use_threads(settings.threads)


def _with_pipeline(context: Context, settings: CaseSettings) -> Context:
    """A case's own pipeline takes the place of its cell's."""
    if not settings.pipeline:
        return context
    from harness import adapters

    own = replace(context.settings, pipeline=pass_calls.pipeline(settings.pipeline))
    return replace(context, settings=own, adapter=adapters.load(own))
