"""One try of one model: import, compile, reference, run, judge.

An emulated cell is slow, so it may only observe a model, and leave the judging to a native one.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

from harness import tensors
from harness.adapters import Adapter, Compiler, Runner
from harness.blame import MORE_MEMORY, Stages, StoppedError, is_out_of_memory
from harness.case_settings import CaseSettings
from harness.cases import Frozen
from harness.judging import accuracy, distance, user_limits
from harness.judging.arbiter import Arbiter, NoArbiter
from harness.judging.judge import judge
from harness.judging.measured import MeasuredRounding
from harness.judging.randomness import Randomness
from harness.judging.tolerance import Tolerance
from harness.machine import guarded_memory, machine_code
from harness.protocol import Library, Settings
from harness.results import Accuracy, BuildName, Outcome, ReferenceSource, Result, Stage
from harness.subject import NoReferenceError, Subject
from harness.tensors import Array, Outputs

_LIBC = ctypes.CDLL(None)
_M_PERTURB = -6


@dataclass(frozen=True)
class _Reference:
    """What TVM's outputs for one data set are held against."""

    name: str  # or, where there are no outputs, why
    outputs: Outputs | None
    stored: Outputs | None = None  # a second opinion
    randomness: Sequence[Randomness] = ()
    arbiter: Arbiter | None = None
    source: ReferenceSource = "own"

    def without_draws(self, outputs: Outputs) -> Outputs:
        random = {position for position, randomness in enumerate(self.randomness) if randomness}
        return [None if position in random else output for position, output in enumerate(outputs)]


class _KernelRun(NamedTuple):
    """What came of running TVM's build on one data set."""

    leaves: list[Any]
    fault: str  # a stray access that the memory guard noticed


class _Observation(NamedTuple):
    """What one cell saw of a model, with an entry for each data set, for another cell to judge."""

    vector: str | None
    runs: Sequence[_KernelRun]
    references: Sequence[tuple[str, Outputs, ReferenceSource]] = ()  # none: the judging cell runs its own

    def pack(self) -> bytes | None:
        """None where an output is not a tensor or a number."""
        try:
            return tensors.encode(self)
        except TypeError:
            return None

    @classmethod
    def unpack(cls, data: bytes) -> _Observation:
        vector, runs, references = tensors.decode(data)
        return cls(vector, [_KernelRun(*run) for run in runs], references)


class _KernelIsElsewhere(BaseException):
    """The judge wants to run another cell's kernel. It takes any Exception for a refusal of its inputs."""


class DifferentialRun:
    """A differential test of one model: TVM's outputs against those of a reference.

    Each method raises StoppedError where TVM does not get as far as an answer.
    """

    def __init__(
        self,
        case: Frozen,
        subject: Subject,
        adapter: Adapter,
        settings: Settings,
        stages: Stages,
        compiler: Compiler | None = None,
    ) -> None:
        """`compiler` builds the module, where that is not done in the adapter's own way."""
        self._compiler = compiler or adapter
        self._case = case
        self.subject = subject
        self._adapter = adapter
        self._settings = settings
        self._stages = stages
        self.vector: str | None = None
        self._short_of_memory = False
        self._observed_references: Sequence[tuple[str, Outputs, ReferenceSource]] = ()

    def in_full(self, lost: Mapping[Stage, str]) -> Result:
        """`lost` has the stages of the references that killed or stalled an earlier try, and how."""
        references = self._references(lost) if self.subject.is_large else None
        compiled = self.compile()
        references = references or self._references(lost)
        return self._compare(self.link(compiled), references)

    def attempt(self, build: BuildName, lost: Mapping[Stage, str]) -> Result:
        """For a case that has several builds, of which this one may fail. It raises no StoppedError."""
        self._stages.begin_build(build)
        try:
            return replace(self.in_full(lost), build=build)
        except StoppedError as stopped:
            return replace(stopped.result, build=build)

    def against(self, other: Subject, runner: Runner) -> Result:
        """What has been built, held against another reference."""
        run = DifferentialRun(self._case, other, self._adapter, self._settings, self._stages)
        return replace(run._compare(runner, run._references({})), vector=self.vector)

    def for_another_cell(self) -> Library | None:
        """The compiled case, or None where only the other cell's own TVM can be trusted to compile it."""
        if self.subject.needs_own_compiler(self._adapter):
            return None
        compiled = self.compile()
        with self._stages.of_tvm(Stage.COMPILE):
            saved = self._adapter.save(compiled)
        inputs = [self.subject.inputs(index) for index in range(len(self._case.data_sets))]
        return saved | {"vector": self.vector, "inputs": tensors.encode(inputs)}

    def observe(self, library: Library | None = None) -> bytes | None:
        """All of `in_full` or `from_library` but the judging. None where this cell must do that too."""
        if self.subject.is_large:
            return None
        compiled = None if library else self.compile()
        data_sets = range(len(self._case.data_sets))
        try:
            references = [self._run_reference(index, {}) for index in data_sets]
        except NoReferenceError:
            return None
        runner = self._restore(library) if library else self.link(compiled)
        runs = [_run_kernel(runner, self.subject.inputs(index), self._stages) for index in data_sets]
        return _Observation(self.vector, runs, references).pack()

    def judge(self, observation: bytes) -> Result | None:
        """Runs none of TVM. None where the judge would have to run the kernel on further inputs."""

        def absent_kernel(_: Mapping[str, Array]) -> NoReturn:
            raise _KernelIsElsewhere

        self.vector, runs, self._observed_references = _Observation.unpack(observation)
        try:
            return self._compare(absent_kernel, self._references({}), runs)
        except _KernelIsElsewhere:
            return None

    def from_library(
        self, library: Library, lost: Mapping[Stage, str], restore: Callable[[Library], Runner] | None = None
    ) -> Result:
        """`restore` loads it, where that is not done in the adapter's own way."""
        references = self._references(lost)
        return self._compare(self._restore(library, restore), references)

    def compile(self) -> Any:
        module = self.subject.to_tvm(self._adapter, self._stages)
        with self._stages.of_tvm(Stage.COMPILE):
            compiled = self._compiler.compile(module)
            assembly = machine_code.assembly_of(compiled) if self._settings.examine_code else None
        if assembly is not None:
            self.vector = machine_code.widest_vectors(assembly, self._settings.target_arch)
        return compiled

    def link(self, compiled: Any) -> Runner:
        """This is where LLVM makes the machine code."""
        with self._stages.of_tvm(Stage.RUN):
            return self._compiler.runner(compiled)

    def relative_errors(self) -> list[float | None]:
        """For each output of the first data set. Raises NoReferenceError."""
        runner = self.link(self.compile())
        _, expected, _ = self._run_reference(0, {})
        with self._stages.of_tvm(Stage.RUN):
            returned = runner(self.subject.inputs(0))
        actual = _as_arrays(tensors.flatten(returned), expected)
        return [distance.relative(*pair) for pair in zip(actual, expected, strict=False)]

    def rehearse_judging(self) -> None:
        """Run the reference, the arbiter and the judge, and none of TVM."""
        (reference,) = self._references({})
        wrong = [None if item is None else item + 1 for item in reference.outputs or []]
        self._judge(wrong, reference, None)

    def _restore(self, library: Library, restore: Callable[[Library], Runner] | None = None) -> Runner:
        self.vector = library["vector"]
        with self._stages.of_tvm(Stage.RUN):
            return (restore or self._adapter.restore)(library)

    def _references(self, lost: Mapping[Stage, str]) -> list[_Reference]:
        """One for each data set. They run before the kernel can corrupt any memory."""
        references = [self._reference(index, lost) for index in range(len(self._case.data_sets))]
        if Stage.ARBITER in lost:  # the kernel may be what killed it, so this time it goes first
            for arbiter in filter(None, (reference.arbiter for reference in references)):
                with suppress(NoArbiter, MemoryError):  # the judge meets these again, if it needs the arbiter
                    arbiter.evaluate()
        return references

    def _reference(self, index: int, lost: Mapping[Stage, str]) -> _Reference:
        encoded = self._case.data_sets[index].outputs
        stored = None if encoded is None else tensors.decode(encoded)
        try:
            name, outputs, source = self._run_reference(index, lost)
        except NoReferenceError as error:
            is_short = isinstance(error.__cause__, MemoryError) or is_out_of_memory(str(error))
            self._short_of_memory |= is_short
            if stored is None:
                return _Reference(f"{error} {MORE_MEMORY}" if is_short else str(error), None)
            name, outputs, stored, source = "the stored outputs", stored, None, "stored"
        self._stages.enter(Stage.REFERENCE)  # finding the draws may take another run of it
        randomness = self.subject.randomness(index, len(outputs))
        arbiter = self.subject.arbiter(index, lambda: self._stages.enter(Stage.ARBITER))
        return _Reference(name, outputs, stored, randomness, arbiter, source)

    def _run_reference(self, index: int, lost: Mapping[Stage, str]) -> tuple[str, Outputs, ReferenceSource]:
        if self._observed_references:
            return self._observed_references[index]
        if self.subject.reference_is_tvm:
            self._stages.enter(Stage.RUN)
            with poisoned_memory():
                return *self.subject.reference(index), self.subject.reference_source
        if Stage.REFERENCE in lost:
            raise NoReferenceError(f"The reference {lost[Stage.REFERENCE]}.")
        self._stages.enter(Stage.REFERENCE)
        return *self.subject.reference(index), self.subject.reference_source

    def _compare(
        self, runner: Runner, references: list[_Reference], observed: Sequence[_KernelRun] = ()
    ) -> Result:
        results, answers = [], []
        accuracies: list[Accuracy] = []
        for index, reference in enumerate(references):
            leaves, fault = (
                observed[index] if observed else _run_kernel(runner, self.subject.inputs(index), self._stages)
            )
            actual = _as_arrays(leaves, reference.outputs)
            answers.append(reference.without_draws(actual))
            result = self._judge(actual, reference, self._tolerance(index, runner))
            if limits := CaseSettings.of(self._case).max_error:
                result = user_limits.applied(result, limits, actual, reference.outputs or [])
            result = _with_fault(result, fault)
            if self._settings.measure_accuracy and result.outcome.accepted:
                where = f" of data set {index}" if len(references) > 1 else ""
                accuracies += accuracy.of_outputs(answers[-1], reference.arbiter, where)
            if len(references) > 1 and result.outcome is not Outcome.PASS:
                result = replace(result, message=f"Data set {index}: {result.message}", data_set=index)
            results.append(replace(result, reference_source=reference.source))
        known = [
            each.without_draws(each.outputs)
            for each in references
            if each.outputs is not None and each.source != "stored"
        ]
        worst = max(results, key=lambda each: (each.outcome.severity, each.undecided, not each.with_arbiter))
        return replace(
            worst,
            wrong_elements=sum(result.wrong_elements for result in results),
            tvm_hash=tensors.fingerprint(answers),
            reference_hash=tensors.fingerprint(known) if known else "",
            vector=self.vector,
            accuracy=tuple(accuracies),
            transient=self._short_of_memory or any(result.transient for result in results),
        )

    def _judge(self, actual: Outputs, reference: _Reference, tolerance: Tolerance | None) -> Result:
        expected = reference.outputs
        if expected is None:
            return Result(Outcome.NO_REFERENCE, reference.name, Stage.REFERENCE)
        if all(item is None for item in (*expected, *actual)):
            message = "The model returns no tensor, so nothing was compared. Is a `return` missing?"
            return Result(Outcome.SKIPPED, message, Stage.JUDGE)
        if odd := [
            item.dtype for item in expected if item is not None and not tensors.comparable(item.dtype)
        ]:
            return Result(Outcome.SKIPPED, f"The judge cannot compare outputs of type {odd[0]}.", Stage.JUDGE)
        return judge(
            actual,
            expected,
            reference_name=reference.name,
            arbiter=reference.arbiter,
            stored=reference.stored,
            tolerance=tolerance,
            randomness=reference.randomness,
        )

    def _tolerance(self, index: int, runner: Runner) -> Tolerance:
        """The kind's own, or else the noise that the two sides are measured to have.

        A death in what the reference does for it is the arbiter's, and one in TVM's kernel is not.
        """
        subject, enter = self.subject, self._stages.enter

        def run_tvm(inputs: dict[str, Array]) -> Any:
            enter(Stage.JUDGE)
            return runner(inputs)

        def run_reference(inputs: dict[str, Array]) -> Any:
            enter(Stage.JUDGE if subject.reference_is_tvm else Stage.ARBITER)
            return subject.run_reference(inputs)

        own = subject.tolerance(index)
        inputs, coarsest = subject.inputs(index), subject.coarsest_float(index)
        measured = MeasuredRounding(inputs, run_tvm, run_reference, coarsest)

        def explains(position: int, values: Array, reference: Array) -> Array:
            if own:
                enter(Stage.ARBITER)
                with suppress(NoArbiter):
                    return own(position, values, reference)
            return measured(position, values, reference)

        return explains


def observe_library(library: Library, adapter: Adapter, stages: Stages) -> bytes | None:
    """Runs what `for_another_cell` has made. It needs no subject, and so neither onnx nor torch."""
    with stages.of_tvm(Stage.RUN):
        runner = adapter.restore(library)
    runs = [_run_kernel(runner, inputs, stages) for inputs in tensors.decode(library["inputs"])]
    return _Observation(library["vector"], runs).pack()


def _run_kernel(runner: Runner, inputs: dict[str, Array], stages: Stages) -> _KernelRun:
    guarded_memory.take_fault()  # that of a reference build
    with stages.of_tvm(Stage.RUN), poisoned_memory():
        returned = runner(inputs)
    fault = guarded_memory.take_fault()
    stages.enter(Stage.JUDGE)
    return _KernelRun(tensors.flatten(returned), fault)


def _with_fault(result: Result, fault: str) -> Result:
    """A stray access that only the guard noticed is a crash on another day, even if the outputs are right."""
    if not fault:
        return result
    if result.outcome.wrong:
        return replace(result, message=f"{result.message} {fault}")
    return Result(Outcome.CRASH, fault, Stage.RUN)


def _as_arrays(leaves: list[Any], expected: Outputs | None) -> Outputs:
    """TVM returns some scalars as Python numbers, which have no width to get wrong."""
    arrays = tensors.outputs_of(leaves)
    for index, (leaf, array, model) in enumerate(zip(leaves, arrays, expected or [], strict=False)):
        if type(leaf) in (int, float) and array is not None and model is not None:
            narrowed = array.astype(model.dtype)
            if array.dtype.kind == model.dtype.kind and (type(leaf) is float or narrowed == leaf):
                arrays[index] = narrowed
    return arrays


@contextmanager
def poisoned_memory() -> Iterator[None]:
    """glibc fills new memory with a pattern, so a kernel that reads what it never wrote cannot pass on
    zeros, or on the answer that the reference has just left there."""
    _LIBC.mallopt(_M_PERTURB, 0xA5)
    try:
        yield
    finally:
        _LIBC.mallopt(_M_PERTURB, 0)
