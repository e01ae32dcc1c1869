"""TFLite models as graphs, and back."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from harness import tensors
from harness.casefiles.data.model_data import ModelData
from harness.cases import CaseError, Frozen
from harness.kinds.graph import Form, Graph, Inspector, Node, constant_values
from harness.kinds.tflite import outline, tflite_files


def graph_of(case: Frozen, cell: Inspector) -> Graph:
    """A value is named after its tensor's number. Weights and state stay as the file has them."""
    main, *bodies = outline.parse(case.model).subgraphs
    if bodies:
        raise CaseError("a model with control flow cannot be cut into nodes")
    nodes = tuple(
        Node(at, f"operator {at}", each.name, _names(each.inputs), _names(each.outputs), each.outputs)
        for at, each in enumerate(main.operators)
    )
    inputs = dict(zip(_names(main.inputs), tensors.decode(case.data_sets[0].inputs).values(), strict=True))
    numbers = {name: number for number, name in enumerate(_names(range(len(main.tensors))))}
    weights = [name for name, number in numbers.items() if main.tensors[number].constant]
    computed = {name for node in nodes for name in node.outputs if name}
    return Graph(
        _TfliteForm(case, cell, numbers, frozenset(numbers.keys() - computed - inputs.keys())),
        nodes,
        _names(main.outputs),
        inputs,
        frozenset(constant_values(nodes, weights, ("SHAPE",))),
        quantised=any(main.tensors[numbers[name]].quantised for name in computed),
    )


def _names(numbers: Iterable[int]) -> tuple[str, ...]:
    return tuple(f"t{number}" if number >= 0 else "" for number in numbers)


@dataclass(frozen=True)
class _TfliteForm(Form):
    case: Frozen
    cell: Inspector
    numbers: dict[str, int]  # of each value's tensor
    stored: frozenset[str]  # the weights and the state

    def freeze(self, graph: Graph) -> Frozen | None:
        cut = [name for name in graph.free if name not in self.stored]
        if not all(name in graph.values for name in cut):
            return None
        feed = {name: graph.values[name] for name in cut if name not in graph.constants}
        numbers = {name: self.numbers[name] for name in graph.free}
        for node in graph.nodes:
            numbers.update(pair for pair in zip(node.outputs, node.body, strict=True) if pair[0])
        part = {
            "numbers": numbers,
            "shapes": {name: graph.values[name].shape for name in numbers if name in graph.values},
            "constants": {name: graph.values[name] for name in cut if name not in feed},
            "operators": [(node.position, node.inputs, node.outputs) for node in graph.nodes],
            "ports": (list(feed), graph.outputs),
        }
        content = self.cell.inspect(replace(self.case, data_sets=(), state=tensors.encode(part)), "part")
        frozen = tflite_files.freeze(content.tobytes(), ModelData([feed], [None]))
        return replace(frozen, options=self.case.options)
