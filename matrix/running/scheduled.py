"""Says of a scheduled case's result whether the schedule is to blame."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from harness.results import BuildName, Result, Stage

_EXPLAINED = re.compile(
    r"(?:With|Before) [\w ]*schedule[\w ]*: (.*) (?:The|Whether the) unscheduled build .*", re.S
)


def explained(result: Result, try_build: Callable[[BuildName], Result]) -> Result:
    """Only a failure pays for a build without the schedule. It is a try of its own, as either may crash."""
    build = result.build
    if build and build.traces:
        result = replace(result, notes=(*result.notes, _summary(build)))
    if not result.outcome.against_tvm:
        return result
    message = result.message if result.message.endswith(".") else f"{result.message}."
    if result.stage is Stage.IMPORT:
        return replace(result, message=f"Before any schedule: {message}", unscheduled=result.outcome)
    without = replace(build or BuildName("fusing"), traces=())
    if result.outcome.wrong and result.reference_build == without:
        said, outcome = "The unscheduled build is the reference.", None
    else:
        baseline = try_build(without)
        said, outcome = _verdict_on(baseline), baseline.outcome
    return replace(
        result,
        message=f"{'With the schedule' if build else 'Before the schedule was found'}: {message} {said}",
        detail="\n\n".join(filter(None, [result.detail, _listing(build) if build else ""])),
        unscheduled=outcome,
    )


def without_explanation(result: Result) -> Result:
    """With the message of the failure itself again."""
    found = _EXPLAINED.fullmatch(result.message)
    return replace(result, message=found[1]) if found else result


def _verdict_on(baseline: Result) -> str:
    if baseline.outcome.against_tvm:
        return f"The unscheduled build fails too ({baseline.outcome}), so the schedule may not be to blame."
    if not baseline.right:
        return f"Whether the unscheduled build is right is not known ({baseline.outcome})."
    if baseline.reference_build and baseline.reference_build == baseline.build:
        return "The unscheduled build runs, and is the reference."
    return "The unscheduled build is right."


def _summary(build: BuildName) -> str:
    counts = Counter(primitive for trace in build.traces for primitive in trace.primitives)
    shown = ", ".join(name for name in counts if not name.endswith("annotate")) or "annotations alone"
    scheduled = build.traces[0].function if len(build.traces) == 1 else f"{len(build.traces)} functions"
    return f"schedule of {scheduled}: {shown}"


def _listing(build: BuildName) -> str:
    return "\n\n".join("\n".join([f"# The trace of {each.function}", *each.steps]) for each in build.traces)
