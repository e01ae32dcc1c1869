"""Groups the failures of kernels into findings, and reduces the first of each."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

from harness.cases import Frozen
from harness.results import Outcome, Result
from matrix.errors import MatrixError
from matrix.expectations.rules import Expectations
from matrix.hunt.findings import Finding
from matrix.hunt.kernels import reproducer
from matrix.hunt.kernels.reducer import Reducer
from matrix.hunt.kernels.signature import Signature, name_by_message
from matrix.hunt.kernels.trial import Trial
from matrix.reduce import symptom
from matrix.running.pool import RunnerPool
from matrix.running.queues import CellQueue
from matrix.running.runner import CellRunner
from matrix.running.scheduled import without_explanation


@dataclass
class _Failure:
    """Results that are alike before any is reduced: of one trial in several cells, or with one message."""

    reducer: Reducer
    queue: CellQueue  # of the cell in which it is reduced
    name: str  # by its message, if it has one
    results: list[Result] = field(default_factory=list)
    repeats: bool = False
    only_on: str = ""

    @property
    def signature(self) -> Signature:
        return Signature.of(self.reducer.trial, self.reducer.result, self.only_on)


class Triage:
    """The grouping of failures into findings. After Ctrl-C none is reduced, but each is still filed."""

    def __init__(
        self, pool: RunnerPool, queues: Sequence[CellQueue], known: Expectations, *, interrupted: bool
    ) -> None:
        self._pool, self._known, self._interrupted = pool, known, interrupted
        self._queues = sorted(queues, key=lambda queue: queue.emulated)
        self._found: dict[str, Finding] = {}
        self._signatures: list[Signature] = []
        self._runners: dict[CellQueue, CellRunner] = {}
        self._lent = ExitStack()

    def run(self, trials: Mapping[str, Trial]) -> list[Finding]:
        """Every schedule is reduced first. The failures that need least then found the findings."""
        failures = self._failures(trials)
        with self._lent, self._pool.workspace.progress.step("Reducing the failures") as step:
            for done, failure in enumerate(failures):
                step.show(f"{done} of {len(failures)} schedules")
                self._unless_interrupted(failure, self._reduce_schedule)
            for done, failure in enumerate(sorted(failures, key=lambda each: each.signature.size)):
                step.show(f"{done} of {len(failures)} kernels, {len(self._found)} findings")
                self._file(failure)
            step.show(f"{len(self._found)} findings")
        return list(self._found.values())

    def _failures(self, trials: Mapping[str, Trial]) -> list[_Failure]:
        """Of those that are alike, the one with the shortest schedule stands for all."""
        failed = [
            (trials[name].as_in(result), queue, result)
            for queue in self._queues
            for name, result in sorted(queue.results.items())
            if result.outcome.against_tvm
        ]
        failures: dict[object, _Failure] = {}
        for trial, queue, result in sorted(failed, key=lambda each: len(each[0].steps)):
            bare = without_explanation(result)
            name = name_by_message(bare)
            failure = _Failure(Reducer(trial, bare, partial(self._try, queue)), queue, name)
            failures.setdefault(name or (result.case, result.outcome, trial.steps), failure).results.append(
                result
            )
        return list(failures.values())

    def _reduce_schedule(self, failure: _Failure) -> None:
        """What fails on x86-64 too is reduced there from now on, which is quicker."""
        reducer, first = failure.reducer, failure.reducer.trial
        if reducer.result.outcome is Outcome.TIMEOUT:
            return
        reducer.reduce_schedule()
        failure.repeats = reducer.trial is not first or reducer.attempt(first)
        if failure.repeats and (twin := self._twin(failure.queue)):
            portable = reducer.trial.with_fixed_vectors()
            there = self._try(twin, portable.frozen())
            if symptom.is_same(reducer.result, there):
                failure.queue, failure.reducer = twin, Reducer(portable, there, partial(self._try, twin))
            elif not there.outcome.against_tvm:
                failure.only_on = failure.queue.cell.arch

    def _file(self, failure: _Failure) -> None:
        name, reducer = self._name(failure), failure.reducer
        if name not in self._found:
            self._found[name] = reproducer.finding(name, reducer.trial, reducer.result, failure.queue.cell)
        for result in failure.results:
            self._found[name].add(result, self._known)

    def _name(self, failure: _Failure) -> str:
        if not failure.repeats:
            first = failure.results[0]
            return failure.name or f"{first.outcome}-unreduced-{first.case.rpartition('/')[2]}"
        if not failure.name and (
            alike := [each for each in self._signatures if each.explains(failure.signature)]
        ):
            return str(max(alike, key=lambda each: each.size))
        self._unless_interrupted(failure, lambda _: failure.reducer.reduce())
        self._unless_interrupted(failure, self._confirm)
        if not failure.repeats:
            return self._name(failure)
        if not failure.name:
            self._signatures.append(failure.signature)
        return failure.name or str(failure.signature)

    def _confirm(self, failure: _Failure) -> None:
        """In a process that no other kernel has run in."""
        again = self._try(failure.queue, failure.reducer.trial.frozen(), fresh=True)
        failure.repeats = symptom.is_same(failure.reducer.result, again)

    def _unless_interrupted(self, failure: _Failure, reduce: Callable[[_Failure], None]) -> None:
        say = self._pool.workspace.progress.say
        try:
            if not self._interrupted:
                reduce(failure)
        except KeyboardInterrupt:
            self._interrupted = True
            say("Interrupted. The other failures are kept as they are.")
        except MatrixError as error:
            say(f"warning: {failure.results[0].case} is left as it is: {error}")

    def _twin(self, queue: CellQueue) -> CellQueue | None:
        """For an AArch64 cell, one of its stack on x86-64, if the hunt has that too."""
        wanted = (queue.cell.stack_name, "x86_64") if queue.cell.arch != "x86_64" else None
        return next((each for each in self._queues if (each.cell.stack_name, each.cell.arch) == wanted), None)

    def _try(self, queue: CellQueue, case: Frozen, *, fresh: bool = False) -> Result:
        if queue not in self._runners:
            self._runners[queue] = self._lent.enter_context(self._pool.lend(queue.cell, queue.mode))
        return self._runners[queue].try_generated(case, queue.mode, fresh=fresh)
