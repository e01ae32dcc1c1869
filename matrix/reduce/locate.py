"""Finds the first node that goes wrong when it is given right inputs.

Each node is fed what the reference computed, so neither rounding that grows through a deep network nor an
earlier node's error is held against it. Half of the nodes are tried side by side in one model, and if that
is right they are all cleared.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.kinds.graph import Graph, Node
from harness.results import Location, LocationKind
from matrix.reduce import symptom
from matrix.reduce.failing import FailingModel


@dataclass(frozen=True)
class Located:
    """The outcome of a search for the first wrong node."""

    location: Location
    graph: Graph  # it fails, and lacks the nodes that are wrong to no effect
    node: Node | None = None


def locate(model: FailingModel, graph: Graph) -> Located:
    """`graph` is the part of the model that is known to fail."""
    start, idle = graph, list[Node]()
    for node in _failing_alone(model, start, start.nodes):
        if node not in graph.nodes:
            continue
        if _has_effect(model, graph, node):
            # An earlier node may have done the same harm, as where two in a row each drop a NaN.
            feeding = start.leading_to(node.inputs)
            earlier = [each for each in idle if each in feeding.nodes]
            if earlier and _does_the_same_harm(model, start, earlier[-1], node):
                graph, node = start, earlier[-1]
            return Located(model.location(LocationKind.ALONE, node), graph, node)
        idle.append(node)
        graph = _without(graph, node)
    return _among_its_neighbours(model, graph)


def _among_its_neighbours(model: FailingModel, graph: Graph) -> Located:
    """For a fault that no node has alone: the shortest start of the graph that shows it, all exposed."""
    exposed = graph.exposing(graph.nodes)
    if model.outcome_of(exposed).outcome.accepted:
        return Located(model.location(LocationKind.HIDDEN), graph)
    if not graph.nodes or not _goes_wrong(model, exposed):
        why = "with its values exposed, the model fails in another way or has no reference"
        return Located(Location(LocationKind.UNKNOWN, len(model.whole.nodes), why=why), graph)
    right, wrong = 0, len(graph.nodes)
    while right + 1 < wrong:
        middle = (right + wrong) // 2
        is_wrong = _goes_wrong(model, graph.exposing(graph.nodes[:middle]))
        right, wrong = (right, middle) if is_wrong else (middle, wrong)
    return Located(model.location(LocationKind.TOGETHER, graph.nodes[right]), graph, graph.nodes[right])


def _failing_alone(model: FailingModel, graph: Graph, nodes: Sequence[Node]) -> Iterator[Node]:
    """In order. A node that TVM refuses alone does not hide a wrong one beside it."""
    if len(nodes) > 1:
        first, second = nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]
        if len(first) == 1 or not model.outcome_of(graph.side_by_side(first), once=True).outcome.accepted:
            yield from _failing_alone(model, graph, first)
        yield from _failing_alone(model, graph, second)
    elif nodes and _goes_wrong(model, graph.side_by_side(nodes)):
        yield nodes[0]


def _goes_wrong(model: FailingModel, part: Graph) -> bool:
    """For a wrong answer any other will do: a wrong shape can become wrong values further on."""
    if model.result.outcome.wrong:
        return model.outcome_of(part).outcome.wrong and model.is_right_in_control(part)
    return model.fails(part)


def _without(graph: Graph, node: Node) -> Graph:
    """Its readers are fed its right results."""
    return graph.only([each for each in graph.nodes if each is not node]).leading_to(graph.outputs)


def _has_effect(model: FailingModel, graph: Graph, node: Node) -> bool:
    """Whether the model's error is another once this node's right results are fed in."""
    if not model.result.outcome.wrong or not set(graph.outputs).isdisjoint(node.outputs):
        return True
    return not symptom.is_unchanged(model.outcome_of(graph), model.outcome_of(_without(graph, node)))


def _does_the_same_harm(model: FailingModel, graph: Graph, earlier: Node, later: Node) -> bool:
    """Whether the error of the one reaches the other, and is of the sort that the other's own is."""
    reaching = model.outcome_of(graph.leading_to(name for name in later.inputs if name not in graph.free))
    own, alone = (model.outcome_of(graph.side_by_side([node])) for node in (later, earlier))
    return reaching.outcome.wrong and symptom.shows_the_same(own, alone)
