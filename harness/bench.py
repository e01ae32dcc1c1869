"""Answers the host's requests, with this cell's TVM."""

from __future__ import annotations

import functools
import importlib
import platform
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness import adapters, cpu, patching, probes
from harness.blame import Stages, StoppedError
from harness.cases import CaseError, Frozen
from harness.protocol import Settings
from harness.results import Result
from harness.trial import Trial


class Bench:
    def __init__(self, settings: Settings, patch: list[str]) -> None:
        warnings.simplefilter("ignore")
        self._settings = settings
        self._patch = patch
        self._adapter = adapters.load(settings)

    def handle(self, request: Any, tell: Callable[[Any], None]) -> Any:
        stages = Stages(lambda stage: tell({"stage": stage}))
        match request:
            case {"op": "hello"}:
                return self._prove()
            case {"op": "load", "kind": kind}:
                return self._load(kind)
            case {"op": "try", "case": case, "lost": lost}:
                return self._try(Frozen.unpack(case), request.get("library"), lost, stages)
            case {"op": "compile", "case": case}:
                return self._compile(Frozen.unpack(case), stages)
            case {"op": "list", "module": module}:
                return list(_recipes(module))
            case {"op": "freeze", "module": module, "name": name}:
                return {"frozen": _recipes(module)[name]().pack()}
            case {"op": "freeze", "source": source}:
                return _freeze_script(source, request.get("operators", ()))
        raise ValueError(f"unknown request {request['op']!r}")

    def _prove(self) -> dict[str, Any]:
        settings = self._settings
        missing = sorted(set(settings.features) - cpu.features()) if settings.role != "compile" else []
        if missing:
            return {
                "problem": f"its CPU ({cpu.model()}) lacks {', '.join(missing)}. Run it on another machine."
            }
        try:
            facts = self._adapter.facts()
        except ValueError as error:
            return {"problem": f"{error}. Correct the profile's mcpu."}
        self._load("onnx")
        folders = (folder for place in reversed(sys.path) for folder in Path(place).glob("*.dist-info"))
        versions = dict(folder.stem.split("-", 1) for folder in folders)
        return facts | {
            "arch": platform.machine(),
            "cpu": cpu.model(),
            "python": platform.python_version(),
            "versions": versions,
            "tvm": sys.modules["tvm"].__version__,
            "probe": probes.of_kind("onnx").pack(),
            "patch": patching.hashes(self._patch),
        }

    def _load(self, kind: str) -> None:
        """Import a kind's libraries, and warm them for every child to come: under QEMU, code is translated
        when it first runs. The probe's kernel is never run here, where a crash would cost the worker."""
        importlib.import_module(f"harness.subjects.{'onnx_model' if kind == 'onnx' else 'torch_module'}")
        if self._settings.role != "run":
            self._adapter.load_frontend(kind)
            Trial(probes.of_kind(kind), self._adapter, self._settings, Stages(lambda _: None)).warm_up()

    def _try(
        self, case: Frozen, library: adapters.Library | None, lost: dict[str, str], stages: Stages
    ) -> Result:
        try:
            trial = Trial(case, self._adapter, self._settings, stages)
            result = trial.from_library(library, lost) if library else trial.in_full(lost)
        except StoppedError as stopped:
            result = stopped.result
        return replace(result, notes=case.notes)

    def _compile(self, case: Frozen, stages: Stages) -> dict[str, Any]:
        try:
            return {"library": Trial(case, self._adapter, self._settings, stages).for_another_cell()}
        except StoppedError as stopped:
            return {"result": replace(stopped.result, notes=case.notes)}


@functools.cache
def _recipes(module: str) -> dict[str, Callable[[], Frozen]]:
    recipes = list(importlib.import_module(module).cases())
    if len(dict(recipes)) < len(recipes):
        raise ValueError(f"two cases of {module} share a name")
    return dict(recipes)


def _freeze_script(source: str, operators: Sequence[str]) -> dict[str, Any]:
    from harness.freezing import torch_case

    try:
        return {"frozen": torch_case.freeze(source, operators=operators).pack()}
    except CaseError as error:
        return {"refused": str(error)}
