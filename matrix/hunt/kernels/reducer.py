"""Shrinks a failing trial, one edit at a time, for as long as it fails in the same way."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from harness.cases import Frozen
from harness.results import Result
from matrix.hunt.kernels import edits
from matrix.hunt.kernels.arithmetic import UnfitError
from matrix.hunt.kernels.trial import Trial
from matrix.reduce import symptom

_MOST_TRIES = 150


class Reducer:
    """The reduction of one failure. `trial` and `result` are the smallest so far."""

    def __init__(self, trial: Trial, result: Result, evaluate: Callable[[Frozen], Result]) -> None:
        self.trial, self.result, self.evaluate = trial, result, evaluate
        self._tried: set[bytes] = set()

    def reduce_schedule(self) -> None:
        """Afterwards no step can be left out, so the last is the one that makes the kernel fail."""
        right, steps = -1, self.trial.steps
        while (length := len(self.trial.steps)) - right > 1:
            middle = (right + length) // 2
            if not self.attempt(self.trial.with_steps(steps[:middle])):
                right = middle
        self._exhaust(edits.of_schedule)

    def reduce(self) -> None:
        before = None
        while before != self.trial:
            before = self.trial
            self._exhaust(edits.of_kernel)
            self._exhaust(edits.of_schedule)
        steps = self.trial.steps
        if any(self.attempt(self.trial.with_steps(steps[:length])) for length in range(len(steps))):
            self.reduce()

    def attempt(self, trial: Trial) -> bool:
        """Takes the trial if it fails alike."""
        try:
            case = trial.frozen()
        except UnfitError:
            return False
        if case.pack() in self._tried or len(self._tried) >= _MOST_TRIES:
            return False
        self._tried.add(case.pack())
        result = self.evaluate(case)
        if is_alike := symptom.is_same(self.result, result):
            self.trial, self.result = trial, result
        return is_alike

    def _exhaust(self, edit: Callable[[Trial], Iterator[Trial]]) -> None:
        """One pass. After a success it goes on from the same place among the new trial's edits."""
        position, candidates = 0, list(edit(self.trial))
        while position < len(candidates):
            if self.attempt(candidates[position]):
                candidates = list(edit(self.trial))
            else:
                position += 1
