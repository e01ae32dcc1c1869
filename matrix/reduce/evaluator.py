"""All that locating and reducing ask of a cell."""

from __future__ import annotations

import hashlib

from harness.cases import CaseError, Frozen
from harness.kinds import deciding_model
from harness.results import Result
from matrix.running.runner import CellRunner


class Evaluator:
    """A runner that remembers its results. A failure tried only once never stands for a confirmed one."""

    def __init__(self, runner: CellRunner, most: int | None = None) -> None:
        """After the `most` evaluations, the next raises CaseError."""
        self.runner = runner
        self._most = most
        self._results: dict[bytes, Result] = {}
        self._unconfirmed: set[bytes] = set()

    @property
    def evaluations(self) -> int:
        return len(self._results)

    def evaluate(self, case: Frozen, *, once: bool = False) -> Result:
        """`once` spares a failure its confirmation, where it only steers a search."""
        key = hashlib.sha256(case.pack()).digest()
        if key not in self._results or (key in self._unconfirmed and not once):
            if key not in self._results and self.evaluations == self._most:
                raise CaseError(f"{self._most} evaluations were not enough. `tvm-matrix reduce` has no limit")
            self._results[key] = self.runner.evaluate(case, once=once)
            if once and self._results[key].outcome.against_tvm:
                self._unconfirmed.add(key)
            else:
                self._unconfirmed.discard(key)
        return self._results[key]

    def model_of(self, case: Frozen, result: Result) -> tuple[Frozen, Result]:
        """For a script whose captured model fails, that model with its own result. Else the same two."""
        model = deciding_model(case, result)
        if model and self.evaluate(model).outcome.against_tvm:
            return model, self.evaluate(model)
        return case, result
