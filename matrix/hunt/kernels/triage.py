"""Groups the failures of kernels into findings, and reduces the first of each."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from harness.cases import Frozen
from harness.results import Outcome, Result
from matrix.errors import MatrixError
from matrix.expectations.rules import Expectations
from matrix.hunt import findings
from matrix.hunt.findings import Finding
from matrix.hunt.kernels import reproducer
from matrix.hunt.kernels.reducer import Reducer
from matrix.hunt.kernels.trial import Trial
from matrix.reduce import symptom
from matrix.running.pool import RunnerPool
from matrix.running.queues import CellQueue
from matrix.running.runner import CellRunner
from matrix.running.scheduled import without_explanation

_SHAPING = frozenset({"split", "fuse", "reorder", "add_unit_loop"})  # seldom at fault, but often needed


@dataclass(frozen=True)
class Signature:
    """What tells one wrong answer or crash from another."""

    outcome: Outcome
    culprit: str  # the primitive that makes the kernel fail
    others: frozenset[str]  # those that must come before it
    operators: frozenset[str]
    only_on: str  # the architecture, where the same trial does not fail on x86-64

    @staticmethod
    def of(trial: Trial, result: Result, only_on: str) -> Signature:
        *others, culprit = trial.primitives or ("unscheduled",)
        needed = frozenset(others) - _SHAPING - {culprit}
        return Signature(result.outcome, culprit, needed, frozenset(trial.kernel.operators), only_on)

    def explains(self, other: Signature) -> bool:
        """Whether a failure whose schedule alone is reduced has all that this one needs."""
        is_alike = (self.outcome, self.culprit, self.only_on) == (other.outcome, other.culprit, other.only_on)
        return is_alike and self.others <= other.others and self.operators <= other.operators

    def __str__(self) -> str:
        words = [self.outcome, self.culprit, *sorted(self.others), *sorted(self.operators), self.only_on]
        return "-".join(filter(None, words)).lower()


class Triage:
    """The grouping of failures into findings. After Ctrl-C none is reduced, but each is still filed."""

    def __init__(
        self, pool: RunnerPool, queues: Sequence[CellQueue], known: Expectations, *, interrupted: bool
    ) -> None:
        self._pool, self._queues, self._known = pool, queues, known
        self._interrupted = interrupted
        self._found: dict[str, Finding] = {}
        self._signatures: list[Signature] = []
        self._runners: dict[CellQueue, CellRunner] = {}
        self._lent = ExitStack()

    def run(self, trials: Mapping[str, Trial]) -> list[Finding]:
        """The shortest schedules come first, since they are the quickest to reduce."""
        failures = [
            (trials[name].as_in(result), queue, result)
            for queue in self._queues
            for name, result in sorted(queue.results.items())
            if result.outcome.against_tvm
        ]
        failures.sort(key=lambda failure: (len(failure[0].steps), failure[1].emulated))
        filed: dict[tuple[str, Outcome, tuple[str, ...]], Finding] = {}
        with self._lent, self._pool.workspace.progress.step("Reducing the failures") as step:
            for done, (trial, queue, result) in enumerate(failures):
                step.show(f"{done} of {len(failures)} looked at, {len(self._found)} findings")
                key = (
                    result.case,
                    result.outcome,
                    trial.steps,
                )  # the same in another cell is not reduced again
                if key not in filed or result.outcome is Outcome.ERROR:
                    filed[key] = self._finding_of(trial, queue, without_explanation(result))
                filed[key].add(result, self._known)
            step.show(f"{len(self._found)} findings")
        return list(self._found.values())

    def _finding_of(self, trial: Trial, queue: CellQueue, result: Result) -> Finding:
        by_message = findings.name_by_message(replace(result, message=_gist(result.message)))
        if by_message in self._found:
            return self._found[by_message]
        reducer, name = Reducer(trial, result, partial(self._try, queue)), ""
        try:
            if not (self._interrupted or result.outcome is Outcome.TIMEOUT):
                name, queue = self._reduce(reducer, queue, by_message)
        except KeyboardInterrupt:
            self._interrupted = True
            self._pool.workspace.progress.say("Interrupted. The other failures are kept as they are.")
        except MatrixError as error:
            self._pool.workspace.progress.say(f"warning: {result.case} is left as it is: {error}")
        name = by_message or name or f"{result.outcome}-unreduced-{result.case.rpartition('/')[2]}"
        if name not in self._found:
            self._found[name] = reproducer.finding(name, reducer.trial, reducer.result, queue.cell)
        return self._found[name]

    def _reduce(self, reducer: Reducer, queue: CellQueue, by_message: str) -> tuple[str, CellQueue]:
        """The finding's name, or none for a failure that does not repeat, and the cell that reduced it."""
        first = reducer.trial
        reducer.reduce_schedule()
        if reducer.trial is first and not reducer.attempt(first):
            return "", queue
        only_on = ""
        if twin := self._twin(queue):
            if symptom.is_same(reducer.result, self._try(twin, reducer.trial.frozen())):
                queue, reducer.evaluate = twin, partial(self._try, twin)
            else:
                only_on = queue.cell.arch
        signature = Signature.of(reducer.trial, reducer.result, only_on)
        if not by_message and (known := [each for each in self._signatures if each.explains(signature)]):
            return str(max(known, key=lambda each: len(each.others) + len(each.operators))), queue
        reducer.reduce()
        signature = Signature.of(reducer.trial, reducer.result, only_on)
        if not by_message:
            self._signatures.append(signature)
        return str(signature), queue

    def _twin(self, queue: CellQueue) -> CellQueue | None:
        """For an AArch64 cell, one of its stack on x86-64, if the hunt has that too."""
        wanted = (queue.cell.stack_name, "x86_64") if queue.cell.arch != "x86_64" else None
        return next((each for each in self._queues if (each.cell.stack_name, each.cell.arch) == wanted), None)

    def _try(self, queue: CellQueue, case: Frozen) -> Result:
        if queue not in self._runners:
            self._runners[queue] = self._lent.enter_context(self._pool.lend(queue.cell, queue.mode))
        return self._runners[queue].try_generated(case, queue.mode)


def _gist(message: str) -> str:
    """Without the words with which many of TVM's messages begin."""
    return re.sub(
        r"\w+Error:|Check failed:|is false:|module verification failed with the following errors", "", message
    )
