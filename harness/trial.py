"""One try of one case: import, compile, reference, run, judge."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from harness import machine_code, subjects, tensors
from harness.adapters import Adapter, Library, Runner
from harness.blame import Stages, StoppedError
from harness.cases import Frozen
from harness.judging.judge import judge
from harness.protocol import Settings
from harness.results import Outcome, Result, Stage
from harness.subjects import NoReferenceError
from harness.tensors import Outputs

_LIBC = ctypes.CDLL(None)
_M_PERTURB = -6


class Trial:
    """Each method raises StoppedError where TVM does not get as far as an answer."""

    def __init__(self, case: Frozen, adapter: Adapter, settings: Settings, stages: Stages) -> None:
        if case.skip:
            raise StoppedError(Result(Outcome.SKIPPED, case.skip))
        self._case = case
        self._adapter = adapter
        self._settings = settings
        self._stages = stages
        self._subject = subjects.thaw(case)
        self._vector: str | None = None

    def warm_up(self) -> None:
        with suppress(StoppedError):
            self._compile()

    def in_full(self, lost: Mapping[str, str]) -> Result:
        """`lost` has the stages of the references that killed or stalled an earlier try, and how."""
        compiled = self._compile()
        references = self._references(lost)
        with self._stages.of_tvm(Stage.RUN):
            runner = self._adapter.runner(compiled)
        return self._compare(runner, references, lost)

    def for_another_cell(self) -> Library | None:
        """The compiled case, or None where only the other cell's own TVM can be trusted to compile it."""
        if self._subject.needs_own_compiler(self._adapter):
            return None
        compiled = self._compile()
        with self._stages.of_tvm(Stage.COMPILE):
            return self._adapter.save(compiled) | {"vector": self._vector}

    def from_library(self, library: Library, lost: Mapping[str, str]) -> Result:
        self._vector = library["vector"]
        references = self._references(lost)
        with self._stages.of_tvm(Stage.RUN):
            runner = self._adapter.restore(library)
        return self._compare(runner, references, lost)

    def _compile(self) -> Any:
        module = self._subject.to_tvm(self._adapter, self._stages)
        with self._stages.of_tvm(Stage.COMPILE):
            compiled = self._adapter.compile(module)
            assembly = self._adapter.assembly(compiled) if self._settings.examine_code else None
        if assembly is not None:
            self._vector = machine_code.widest_vectors(assembly, self._settings.target_arch)
        return compiled

    def _references(self, lost: Mapping[str, str]) -> list[tuple[str, Outputs | None]]:
        """For each data set, a name and outputs, or why there are none. They run before the kernel can
        corrupt any memory."""
        found: list[tuple[str, Outputs | None]] = []
        for index in range(len(self._case.data_sets)):
            if Stage.REFERENCE in lost:
                found.append((f"The reference {lost[Stage.REFERENCE]}.", None))
                continue
            self._stages.enter(Stage.REFERENCE)
            try:
                found.append(self._subject.reference(index))
            except NoReferenceError as error:
                found.append((str(error), None))
        return found

    def _compare(
        self, runner: Runner, references: list[tuple[str, Outputs | None]], lost: Mapping[str, str]
    ) -> Result:
        results, answers = [], []
        for index, (name, expected) in enumerate(references):
            inputs = self._subject.inputs(index)
            with self._stages.of_tvm(Stage.RUN), _poisoned_memory():
                returned = runner(inputs)
            self._stages.enter(Stage.JUDGE)
            answers.append(_as_arrays(tensors.flatten(returned), expected))
            result = self._judge(index, answers[-1], name, expected, lost)
            prefix = (
                f"Data set {index}: " if len(references) > 1 and result.outcome is not Outcome.PASS else ""
            )
            results.append(replace(result, message=prefix + result.message))
        known = [outputs for _, outputs in references if outputs is not None]
        return replace(
            max(results, key=lambda result: (result.outcome.severity, not result.with_arbiter)),
            tvm_hash=tensors.fingerprint(answers),
            reference_hash=tensors.fingerprint(known) if known else "",
            vector=self._vector,
        )

    def _judge(
        self, index: int, actual: Outputs, name: str, expected: Outputs | None, lost: Mapping[str, str]
    ) -> Result:
        encoded = self._case.data_sets[index].outputs
        stored = None if encoded is None else tensors.decode(encoded)
        if expected is None:
            if stored is None:
                return Result(Outcome.NO_REFERENCE, name, Stage.REFERENCE)
            name, expected, stored = "the stored outputs", stored, None
        if odd := [item.dtype for item in expected if item is not None and not tensors.feedable(item.dtype)]:
            return Result(Outcome.SKIPPED, f"The judge cannot compare outputs of type {odd[0]}.", Stage.JUDGE)
        unavailable = f"it {lost[Stage.ARBITER]}" if Stage.ARBITER in lost else ""
        arbiter = self._subject.arbiter(index, lambda: self._stages.enter(Stage.ARBITER), unavailable)
        return replace(
            judge(actual, expected, reference_name=name, arbiter=arbiter, stored=stored), reference=name
        )


def _as_arrays(leaves: list[Any], expected: Outputs | None) -> Outputs:
    """TVM returns some scalars as Python numbers, which have no width to get wrong."""
    arrays = [None if leaf is None else np.asarray(leaf) for leaf in leaves]
    for index, (leaf, array, model) in enumerate(zip(leaves, arrays, expected or [], strict=False)):
        if type(leaf) in (int, float) and array is not None and model is not None:
            narrowed = array.astype(model.dtype)
            if array.dtype.kind == model.dtype.kind and (type(leaf) is float or narrowed == leaf):
                arrays[index] = narrowed
    return arrays


@contextmanager
def _poisoned_memory() -> Iterator[None]:
    """glibc fills new memory with a pattern, so a kernel that reads what it never wrote cannot pass on
    zeros, or on the answer that the reference has just left there."""
    _LIBC.mallopt(_M_PERTURB, 0xA5)
    try:
        yield
    finally:
        _LIBC.mallopt(_M_PERTURB, 0)
