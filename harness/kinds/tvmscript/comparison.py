"""One try of a module: each of its builds against its reference(), or else against its plainest build."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from harness import tensors
from harness.adapters import Adapter, llvm
from harness.adapters.builds import Build, has_relax
from harness.adapters.threads import use_threads
from harness.blame import Stages, first_lines
from harness.case_settings import CaseSettings
from harness.cases import CaseError, Frozen
from harness.differential import DifferentialRun
from harness.judging.floats import DType
from harness.kinds import with_passes
from harness.kinds.kind import Context
from harness.kinds.tvmscript import calling, freezing, module_case, requirements
from harness.kinds.tvmscript.parsing import ParsedModule
from harness.machine import machine_code
from harness.results import BuildName, Lowering, Outcome, Result, Stage
from harness.subject import AgainstBuild, NoReferenceError, Subject
from harness.tensors import Array, Outputs

_ONLY_RUN = "It was only compiled and run: {}. Add a reference() to have it judged."


def run(case: Frozen, context: Context) -> Result:
    settings = CaseSettings.of(case)
    if settings.threads > 1:
        use_threads(settings.threads)
    try:
        parsed = freezing.parse(case.model.decode(), context.stages)
        notes = parsed.notes
        if module_case.UNPARSED in case.options:
            case = freezing.freeze(case.model.decode(), parsed, case.options)
            notes += case.notes
    except CaseError as error:
        return Result(Outcome.SKIPPED, f"In this cell, {error}", Stage.LOAD)
    if reason := case.skip or requirements.unmet(parsed.module):
        return Result(Outcome.SKIPPED, reason, Stage.LOAD)
    result = _Builds(case, parsed, context).compare(settings)
    return replace(result, notes=notes + result.notes)


class _Builds:
    def __init__(self, case: Frozen, parsed: ParsedModule, context: Context) -> None:
        self._case = case
        self._parsed = parsed
        self._context = context
        self._made: list[Build] = []
        self._base: Build | None = None  # the first that ran, where there is no reference()

    def compare(self, settings: CaseSettings) -> Result:
        parsed, lost = self._parsed, self._context.lost
        pipelines: list[Lowering] = ["plainest", "default"]
        pipelines += ["fusing"] if has_relax(parsed.module) else []
        bind = calling.binder(parsed.module[parsed.entry], bool(parsed.reference))
        results: dict[Lowering, Result] = {}
        for pipeline in pipelines:
            build = Build(llvm.target(self._context.settings), pipeline, entry=parsed.entry, bind=bind)
            if settings.passes and pipeline != "plainest":
                result = with_passes.compare(self._run_of, build, settings, lost)
            else:
                result = self._run_of(build).attempt(BuildName(pipeline), lost)
            if self._base and not result.reference_build:
                result = replace(result, reference_build=self._base.name)
            if not (parsed.reference or self._base) and result.tvm_hash:
                self._base = build
            results[pipeline] = result
        return self._together(results)

    def _run_of(self, build: Build) -> DifferentialRun:
        self._made.append(build)
        subject: Subject = _ModuleSubject(self._case, self._parsed)
        if self._base and self._base.run:
            subject = AgainstBuild(subject, str(BuildName(self._base.pipeline)), self._base.run)
        context = self._context
        return DifferentialRun(self._case, subject, context.adapter, context.settings, context.stages, build)

    def _together(self, results: Mapping[Lowering, Result]) -> Result:
        counted = dict(results)
        plainest = counted.pop("plainest")
        # No user builds in that way, so it may well need a pass that it leaves out.
        if plainest.outcome.wrong and self._parsed.reference:
            counted["plainest"] = plainest
        judged = [
            result
            for result in counted.values()
            if result.outcome is not Outcome.NO_REFERENCE or result.undecided
        ]
        worst = max(judged or counted.values(), key=lambda result: result.outcome.severity)
        shown = {
            name: "the reference" if self._base and name == self._base.pipeline else str(result.outcome)
            for name, result in results.items()
        }
        notes = (*worst.notes, "builds: " + ", ".join(f"{name} ({said})" for name, said in shown.items()))
        hashes = "".join(result.tvm_hash for result in results.values())
        worst = replace(
            worst,
            notes=notes,
            tvm_hash=hashes and hashlib.sha256(hashes.encode()).hexdigest()[:16],
            reference_hash=worst.reference_hash if self._parsed.reference else "",
        )
        if worst.outcome.against_tvm and worst.build:
            everywhere = all(result.outcome is worst.outcome for result in results.values())
            where = "In every build" if everywhere else f"With {BuildName(worst.build.pipeline)}"
            return replace(worst, message=f"{where}: {worst.message}")
        if worst.outcome is Outcome.PASS and self._base and self._all_alike(self._base):
            message = _ONLY_RUN.format("every build gives the same code")
            return replace(
                worst,
                outcome=Outcome.NO_REFERENCE,
                message=message,
                stage=Stage.REFERENCE,
                reference="",
                reference_build=None,
                evidence=None,
            )
        return worst

    def _all_alike(self, base: Build) -> bool:
        code = _code_of(base)
        return all(
            _code_of(build) == code for build in reversed(self._made) if build.run and build is not base
        )


def _code_of(build: Build) -> list[str]:
    """The kernels' instructions and the virtual machine's, without names."""
    lines = re.findall(r"(?m)^\t([a-z].*)", machine_code.assembly_of(build.compiled))
    program = build.compiled.as_text() if hasattr(build.compiled, "as_text") else ""
    return [re.sub(r"\.L\w+", "", line) for line in lines] + re.findall(r"vm\.builtin\.\w+", program)


class _ModuleSubject(Subject):
    def __init__(self, case: Frozen, parsed: ParsedModule) -> None:
        self._case = case
        self._parsed = parsed

    def to_tvm(self, adapter: Adapter, stages: Stages) -> Any:
        return self._parsed.module.clone()  # a pass may change what it is given

    def needs_own_compiler(self, adapter: Adapter) -> bool:
        return True

    def inputs(self, data_set: int) -> dict[str, Array]:
        return dict(tensors.decode(self._case.data_sets[data_set].inputs))

    def reference(self, data_set: int) -> tuple[str, Outputs]:
        if not self._parsed.reference:
            raise NoReferenceError(_ONLY_RUN.format("no other build of it ran"))
        name = module_case.OWN_REFERENCE
        try:
            return name, tensors.outputs_of(self.run_reference(self.inputs(data_set)))
        except Exception as error:
            raise NoReferenceError(f"{name} raised {first_lines(error)}") from error

    def coarsest_float(self, data_set: int) -> DType | None:
        printed = self._parsed.module.script()
        return next((np.dtype(name) for name in ("bfloat16", "float16", "float32") if name in printed), None)

    def run_reference(self, inputs: dict[str, Array]) -> Any:
        return calling.ask_reference(self._parsed.reference, self._parsed.module[self._parsed.entry], inputs)
