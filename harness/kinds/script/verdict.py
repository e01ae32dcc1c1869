"""Runs a script, judges its outputs or its captured models, and makes one result of it all."""

from __future__ import annotations

import os
import signal
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.adapters import Runner, llvm
from harness.adapters.builds import Build
from harness.blame import Stages, StoppedError
from harness.cases import Api, Draft, Frozen
from harness.kinds import forked
from harness.kinds.kind import Context
from harness.kinds.script import clean_exit, execution, outputs, script_case, script_files
from harness.kinds.script.capture import listening, selection
from harness.kinds.script.journal import Call, Event, Import
from harness.machine import outside_files
from harness.protocol import Died, Library
from harness.results import Outcome, Result, Stage


def capture(draft: Draft, context: Context) -> Frozen:
    """The script with its models. It has `skip` set if another stack may run it, where this one cannot."""
    name, source = draft.options[script_case.FILE], draft.source.encode()
    ran = execution.execute(name, source, context, listening.for_models)
    if ran.unmet and not ran.unmet.cpu:
        return replace(script_case.freeze(draft), skip=ran.result.message if ran.unmet.stack_specific else "")
    case = script_case.freeze(draft, *selection.choose(ran.finished))
    options: dict[str, Any] = {}
    if imports := ran.finished.reported(Import):
        options[script_case.API] = imports[0].api.value
    if not (ran.unmet or Event.WENT_ITS_OWN_WAY in ran.events or script_files.may_transform(draft)):
        options[script_case.ONLY_RUNS_ITS_MODEL] = True
    if ran.result.transient:  # another try may get further, so this one is not to be remembered
        options[outside_files.OPTION] = ""
    return replace(case, options=case.options | options)


def run(case: Frozen, context: Context) -> Result:
    ran = execution.execute(case.options[script_case.FILE], case.model, context, listening.for_outputs)
    own = ran.result
    if own.outcome is Outcome.BROKEN or (ran.unmet and ran.unmet.cpu):
        return own
    verdicts = outputs.judge(ran.finished.reported(Call), context)
    result = own
    if compared := [verdict for verdict in verdicts.values() if verdict.outcome.judged or verdict.undecided]:
        worst = script_case.worst_judged(compared)
        result = script_case.with_opinion(own, worst, "its outputs")
        if worst.outcome.wrong:
            return _with_the_model_that_fails_alike(case, result, context)
    judged = {origin for origin, verdict in verdicts.items() if verdict.outcome.accepted}
    imported = {each.origin for each in ran.finished.reported(Import)}
    if own.outcome is Outcome.SKIPPED or not imported or imported - judged:
        result = _with_its_models(case, own, result, context)
    elif result.script and _builds_as_the_script_does(case, context):
        result = replace(result, script=replace(result.script, model=0))
    if result.outcome.accepted and own.outcome is Outcome.PASS:
        return clean_exit.conclude(case, ran, result, list(verdicts.values()))
    return result


def _with_the_model_that_fails_alike(case: Frozen, result: Result, context: Context) -> Result:
    """Only such a model can be located, reduced or written out in the script's place."""
    assert result.script
    models = script_case.captured(case) if _builds_as_the_script_does(case, context) else []
    for index, model in enumerate(models):
        if _build_and_judge(model, context).outcome is result.outcome:
            return replace(result, script=replace(result.script, model=index))
    return result


def _with_its_models(case: Frozen, own: Result, otherwise: Result, context: Context) -> Result:
    """For a script that did not get outputs of all its models here, those are built in the usual way."""
    is_alike = _builds_as_the_script_does(case, context)
    if not is_alike and case.options[script_case.API] == Api.RELAX:
        context = replace(context, adapter=_RelaxBesideRelay(context))
    judged = [_build_and_judge(model, context) for model in script_case.captured(case)]
    if not judged:
        return otherwise
    worst = script_case.worst_judged(judged)
    counts = worst.outcome.against_tvm or worst.undecided
    if own.outcome is Outcome.SKIPPED and not counts and script_case.ONLY_RUNS_ITS_MODEL not in case.options:
        note = "its model does not stand in for it, as it does more than import, build and run that"
        return replace(otherwise, notes=(*otherwise.notes, note))
    if (
        not counts
        and own.outcome is not Outcome.SKIPPED
        and (otherwise is not own or own.outcome.against_tvm)
    ):
        return otherwise
    result = script_case.combine(own, worst, judged.index(worst), len(judged))
    assert result.script
    stack = case.options.get(script_case.CAPTURED_IN, "") if result.by_stand_in else ""
    model = None if isinstance(context.adapter, _RelaxBesideRelay) else result.script.model
    return replace(result, script=replace(result.script, stand_in_from=stack, model=model))


def _builds_as_the_script_does(case: Frozen, context: Context) -> bool:
    return bool(case.options.get(script_case.API, context.adapter.api) == context.adapter.api)


class _RelaxBesideRelay:
    """The adapter for a Relax script's model in a TVM that has both, where Relay would not speak for it."""

    api = Api.RELAX
    folds_constants = guards_memory = False

    def __init__(self, context: Context) -> None:
        self._build = Build(llvm.target(context.settings), "default")

    def compile(self, module: Any) -> Any:
        return self._build.compile(module)

    def runner(self, compiled: Any) -> Runner:
        return self._build.runner(compiled)

    def save(self, compiled: Any) -> Library:
        raise TypeError("a script's model is never compiled for another cell")

    def restore(self, library: Library) -> Runner:
        raise TypeError("a script's model is never compiled by another cell")

    def open(self, path: Path, inputs: Sequence[str]) -> Runner:
        raise TypeError("a script's model is never compiled by the user")


def _build_and_judge(model: Frozen, context: Context) -> Result:
    """In a process of its own, so that a crash of TVM's does not lose what the script said."""

    def work(report: forked.Report) -> None:
        def announce(stage: Stage) -> None:
            report(stage)
            context.stages.enter(stage)

        try:
            report(outputs.kind_of(model).run(model, replace(context, stages=Stages(announce))))
        except StoppedError as stopped:
            report(stopped.result)

    context.stages.enter(Stage.LOAD)
    finished = forked.run(work)
    for result in finished.reported(Result):
        return replace(result, notes=model.notes + result.notes)
    ending, stage = finished.ending, [Stage.LOAD, *finished.reported(Stage)][-1]
    assert isinstance(ending, Died)
    if not stage.is_tvm:  # the host knows what to make of a death in each other stage
        if ending.code < 0 and not ending.from_outside:
            signal.signal(-ending.code, signal.SIG_DFL)
        os.kill(os.getpid(), -ending.code if ending.code < 0 else signal.SIGKILL)
    message = f"In TVM's {stage} stage, the process {ending}."
    return Result(Outcome.CRASH, message, stage, notes=model.notes, transient=ending.from_outside)
