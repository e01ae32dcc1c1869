"""The build of a scheduled case, which finds its traces once it has the module."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from harness import schedule_trace
from harness.adapters.builds import Build, has_relax
from harness.blame import StoppedError
from harness.case_schedule import Origin, Schedule
from harness.protocol import Settings
from harness.results import BuildName, Lowering, Outcome, Result, Stage
from harness.schedules import intrinsics, names, replay, search

_NONE_FOUND = {
    Origin.GIVEN: "A trace names a function that the module lacks. Its TIR functions are: {}.",
    Origin.SAMPLE: "MetaSchedule has no schedule for it. Its TIR functions are: {}.",
    Origin.DLIGHT: "None of dlight's rules for CPUs applies to it. Its TIR functions are: {}.",
    Origin.DATABASE: "The tuning database has a record for none of its TIR functions, fused or not: {}.",
}


@dataclass(kw_only=True)
class SearchingBuild(Build):
    """A build with a schedule. It always replays the traces that it found, so those are what is judged."""

    schedule: Schedule
    settings: Settings
    announce: Callable[[BuildName], None]  # hears of the traces before anything can crash on them
    found: BuildName | None = None  # given, where another worker has searched

    def search(self, module: Any) -> BuildName:
        """For a cell that would be slow to search, and compiles the module itself."""
        found, _ = self._search(self.transformed(module))
        self._require_features(found)
        return found

    def lower(self, module: Any) -> Any:
        if self.found:
            found, module = self.found, replay.lowered(module, self.found.pipeline, self.target)
        else:
            found, module = self._search(module)
        self._require_features(found)
        self.announce(found)
        _require_primitives(found)
        if schedule_trace.tensorizes(found.traces):
            intrinsics.load_intrinsics(self.settings.target_arch)
        schedules = {trace.function: replay.steps_of(trace) for trace in found.traces}
        return replay.compile_scheduled(module, schedules, self.target)

    def _require_features(self, found: BuildName) -> None:
        needed = schedule_trace.features_of(found.traces)
        if lacking := schedule_trace.unmet(needed, self.settings.target_arch, self.settings.features):
            _skip(f"The schedule needs {lacking[0]}, which this cell's target lacks. Choose another cell.")

    def _search(self, module: Any) -> tuple[BuildName, Any]:
        """In the fused module, unless traces that were made elsewhere fit the unfused one better."""
        origin = self.schedule.origin
        pipelines: list[Lowering] = ["fusing"] if has_relax(module) else ["default"]
        if has_relax(module) and origin in (Origin.GIVEN, Origin.DATABASE):
            pipelines.append("default")
        choices = [self._search_after(module.clone(), pipeline) for pipeline in pipelines]
        found, lowered = max(choices, key=lambda choice: len(choice[0].traces))
        if len(found.traces) < (len(self.schedule.traces) if origin is Origin.GIVEN else 1):
            _skip(_NONE_FOUND[origin].format(", ".join(search.kernels_of(lowered))[:300] or "none"))
        return found, lowered

    def _search_after(self, module: Any, pipeline: Lowering) -> tuple[BuildName, Any]:
        lowered = replay.lowered(module, pipeline, self.target)
        try:
            found = search.find(self.schedule, lowered, self.target, self.settings.target_arch)
        except search.UnavailableError as error:
            _skip(str(error))
        return replace(self.name, pipeline=pipeline, traces=found), lowered


def _require_primitives(found: BuildName) -> None:
    """A trace may come from a later version, which has more of them."""
    for step in (step for trace in found.traces for step in trace.steps):
        primitive = schedule_trace.primitive_of(names.respelled(step))
        if not hasattr(names.scheduling_package().Schedule, primitive):
            message = f"This TVM has no schedule primitive named {primitive}."
            raise StoppedError(Result(Outcome.UNSUPPORTED, message, Stage.COMPILE))


def _skip(reason: str) -> NoReturn:
    raise StoppedError(Result(Outcome.SKIPPED, reason, Stage.LOAD))
