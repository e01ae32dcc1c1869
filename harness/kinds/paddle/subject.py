"""A Paddle model, against Paddle."""

from __future__ import annotations

from typing import Any

from harness import tensors
from harness.adapters import Adapter
from harness.blame import Stages, StoppedError, first_lines
from harness.cases import Frozen
from harness.judging.replay import Replay
from harness.kinds.paddle import programs, rules, runtime, steps
from harness.results import Outcome, Result, Stage
from harness.subject import NoReferenceError, Subject
from harness.tensors import Array, Outputs


class PaddleSubject(Subject):
    """A Paddle model under test, with Paddle as its reference."""

    def __init__(self, case: Frozen) -> None:
        self._case = case
        self._feeds: list[dict[str, Array]] = [tensors.decode(item.inputs) for item in case.data_sets]

    def to_tvm(self, adapter: Adapter, stages: Stages) -> Any:
        try:
            program, scope = self._load()
        except Exception as error:
            message = f"Paddle cannot load the model, so TVM cannot import it: {first_lines(error)}"
            raise StoppedError(Result(Outcome.NO_REFERENCE, message, Stage.REFERENCE)) from None
        with stages.of_tvm(Stage.IMPORT):
            return runtime.to_relay(program, scope, self._feeds[0])

    def needs_own_compiler(self, adapter: Adapter) -> bool:
        """Whether an output is a constant, or a constant is computed, which the compiling machine does."""
        program = programs.Program.FromString(self._case.model)
        constants = set(programs.weight_names(program))
        for operator in programs.operators(program):
            if constants.issuperset(programs.arguments(operator.inputs)):
                if not rules.of(operator).kind.only_picks:
                    return True
                constants.update(programs.arguments(operator.outputs))
        return not constants.isdisjoint(programs.output_names(program))

    def inputs(self, data_set: int) -> dict[str, Array]:
        return self._feeds[data_set]

    def reference(self, data_set: int) -> tuple[str, Outputs]:
        try:
            return "Paddle", [*self.run_reference(self._feeds[data_set])]
        except Exception as error:
            raise NoReferenceError(f"Paddle refused the model or its inputs: {first_lines(error)}") from error

    def tolerance(self, data_set: int) -> Replay:
        inputs = self._feeds[data_set]
        return Replay(lambda: steps.take_apart(self._case.model, self._load()[1], inputs))

    def _load(self) -> tuple[Any, Any]:
        """Anew for each use: a run may write to the weights, as a batch norm in training does."""
        return runtime.load(self._case.model, self._case.state)

    def run_reference(self, inputs: dict[str, Array]) -> list[Array]:
        return runtime.run(*self._load(), inputs)
