"""A failing model as a graph, with the test that says whether a part of it fails in the same way."""

from __future__ import annotations

from dataclasses import replace

from harness.cases import CaseError, Frozen
from harness.kinds import KINDS
from harness.kinds.graph import Graph, Node
from harness.results import Location, LocationKind, Outcome, Result
from matrix.reduce import symptom
from matrix.reduce.evaluator import Evaluator

_NO_MODEL = Result(Outcome.SKIPPED, "These nodes make no valid model.")


class FailingModel:
    """A failing model with its interestingness test: whether a part of it fails in the same way."""

    def __init__(self, case: Frozen, result: Result, evaluator: Evaluator, control: Evaluator | None = None):
        """`control` is a cell in which the model must stay right. Raises CaseError."""
        self.result = result
        self.evaluator = evaluator
        self._control = control
        self.whole = KINDS[case.kind].graph(self._with_the_failing_data_set(case), evaluator.runner)

    def location(self, finding: LocationKind, node: Node | None = None) -> Location:
        if node is None:
            return Location(finding, len(self.whole.nodes))
        return Location(finding, len(self.whole.nodes), node.position + 1, node.operator, node.name)

    def start(self) -> Graph:
        """What leads to the output that is wrong, or else all of it. Raises CaseError unless that fails."""
        live = self.whole.leading_to(self.whole.outputs)
        graph = live.recorded_in_part(self.evaluator.runner)
        everything = replace(self.whole, outputs=live.outputs, values={**self.whole.values, **graph.values})
        for each in (graph.leading_to(self._wrong_output()), graph, everything):
            is_same = symptom.is_same(self.result, self.outcome_of(each, once=True))
            if is_same and self.is_right_in_control(each):
                return each
        raise CaseError("it does not fail in the same way once it is rebuilt from its nodes")

    def outcome_of(self, graph: Graph, *, once: bool = False) -> Result:
        case = graph.freeze()
        return self.evaluator.evaluate(case, once=once) if case else _NO_MODEL

    def fails(self, graph: Graph) -> bool:
        """In the same way as the whole."""
        return symptom.is_same(self.result, self.outcome_of(graph)) and self.is_right_in_control(graph)

    def is_right_in_control(self, graph: Graph) -> bool:
        if not self._control:
            return True
        case = graph.freeze()
        return case is not None and self._control.evaluate(case).right

    def _with_the_failing_data_set(self, case: Frozen) -> Frozen:
        if len(case.data_sets) <= 1:
            return case
        singles = [replace(case, data_sets=(data_set,)) for data_set in case.data_sets]
        if self.result.data_set is not None:
            return singles[self.result.data_set]
        for single in singles:
            if symptom.is_same(self.result, self.evaluator.evaluate(single)):
                return single
        raise CaseError("it fails only when its data sets follow one another")

    def _wrong_output(self) -> tuple[str, ...]:
        """A sequence counts as many outputs to the judge, so with one a position tells nothing."""
        outputs, position = self.whole.outputs, self.result.output
        if position is None or not self.whole.opaque.isdisjoint(outputs):
            return outputs
        return outputs[position : position + 1]
