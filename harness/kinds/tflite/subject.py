"""A TFLite model, against LiteRT's reference kernels."""

from __future__ import annotations

from typing import Any

from harness import tensors
from harness.adapters import Adapter
from harness.blame import Stages, first_lines
from harness.cases import Api, Frozen
from harness.judging.replay import Replay
from harness.kinds.tflite import importers, outline, rules, runtime, steps
from harness.results import Stage
from harness.subject import NoReferenceError, Subject
from harness.tensors import Array, Outputs

_NAMES = {runtime.REFERENCE: "LiteRT", runtime.OPTIMISED: "LiteRT (optimised kernels)"}


class TfliteSubject(Subject):
    """A TFLite model under test, with LiteRT as its reference."""

    def __init__(self, case: Frozen) -> None:
        self._content = case.model
        self._feeds: list[dict[str, Array]] = [tensors.decode(item.inputs) for item in case.data_sets]

    def to_tvm(self, adapter: Adapter, stages: Stages) -> Any:
        importer = importers.to_relay if adapter.api is Api.RELAY else importers.to_relax
        with stages.of_tvm(Stage.IMPORT):
            return importer(self._content, self._feeds[0])

    def needs_own_compiler(self, adapter: Adapter) -> bool:
        """Whether an output is a constant, or a constant is computed, which the compiling machine may do."""
        graph = outline.parse(self._content).main
        constants = {number for number, tensor in enumerate(graph.tensors) if tensor.constant} | {-1}
        for operator in graph.operators:
            if constants.issuperset(operator.inputs):
                if not rules.of(operator.name).kind.only_picks:
                    return True
                constants.update(operator.outputs)
        return not constants.isdisjoint(graph.outputs)

    def inputs(self, data_set: int) -> dict[str, Array]:
        return self._feeds[data_set]

    def reference(self, data_set: int) -> tuple[str, Outputs]:
        try:
            return _NAMES[runtime.kernels_for(self._content)], [*self.run_reference(self._feeds[data_set])]
        except Exception as error:
            raise NoReferenceError(f"LiteRT refused the model or its inputs: {first_lines(error)}") from error

    def tolerance(self, data_set: int) -> Replay:
        inputs = self._feeds[data_set]
        return Replay(lambda: steps.take_apart(self._content, list(inputs.values())))

    def run_reference(self, inputs: dict[str, Array]) -> list[Array]:
        return runtime.run(self._content, inputs.values())
