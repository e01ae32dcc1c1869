"""Paddle programs as graphs, and back."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from harness import tensors
from harness.casefiles.data.model_data import ModelData
from harness.cases import CaseError, Frozen
from harness.kinds.graph import Form, Graph, Node, constant_values
from harness.kinds.paddle import paddle_files, programs, weight_files


def graph_of(case: Frozen) -> Graph:
    """A result that holds nothing in inference, such as reshape's XShape, has an empty name."""
    program = programs.Program.FromString(case.model)
    weights = weight_files.split(case.state, programs.weight_names(program))
    feed = tensors.decode(case.data_sets[0].inputs)
    nodes = []
    for position, operator, results in programs.live_operators(program):
        outputs = tuple(name if name in results else "" for name in programs.arguments(operator.outputs))
        inputs = tuple(programs.arguments(operator.inputs))
        nodes.append(Node(position, f"output {results[0]}", operator.type, inputs, outputs, operator))
    written = [*feed, *weights, *(name for node in nodes for name in node.outputs if name)]
    if len(program.blocks) > 1 or len(set(written)) < len(written) or not feed:
        raise CaseError(
            "a model with control flow, a variable that changes or no input cannot be cut into nodes"
        )
    return Graph(
        _PaddleForm(case, program, weights),
        tuple(nodes),
        tuple(programs.output_names(program)),
        feed,
        frozenset(constant_values(nodes, weights, ("shape", "size"))),
    )


class _PaddleForm(Form):
    def __init__(self, case: Frozen, program: Any, weights: dict[str, bytes]) -> None:
        self._case = case
        self._weights = weights  # they stay as the file has them
        self._program = program
        block = program.blocks[0]
        self._variables = {variable.name: variable for variable in block.vars}
        self._markers = {op.type: op for op in block.ops if op.type in ("feed", "fetch")}

    def freeze(self, graph: Graph) -> Frozen | None:
        if not all(name in graph.values or name in self._weights for name in graph.free):
            return None
        feed = {name: graph.values[name] for name in graph.free if name not in graph.constants}
        originals = {name: name for name in graph.free}  # by variable, the one whose declaration it takes
        operators = [self._marker("feed", column, name) for column, name in enumerate(feed)]
        for node in graph.nodes:
            own = programs.arguments(node.body.outputs)
            outputs = [new or old for new, old in zip(node.outputs, own, strict=True)]
            originals.update(zip(outputs, own, strict=True))
            operators.append(copy.deepcopy(node.body))
            _rename(operators[-1].inputs, node.inputs)
            _rename(operators[-1].outputs, outputs)
        operators += [self._marker("fetch", column, name) for column, name in enumerate(graph.outputs)]
        holders = programs.arguments([*self._markers["feed"].inputs, *self._markers["fetch"].outputs])
        variables = [self._variables[name] for name in holders]
        weights = {name: self._weights[name] for name in originals if name in self._weights}
        for name, original in originals.items():
            variables.append(variable := copy.deepcopy(self._variables[original]))
            variable.name, tensor = name, variable.type.dense.tensor
            if name in graph.values:
                tensor.dims[:] = graph.values[name].shape
            if (
                name in graph.free and name not in feed and name not in weights
            ):  # a constant that was computed
                weights[name] = weight_files.share_of(graph.values[name], tensor.SerializeToString())
            variable.persistable = name in weights
        program = copy.deepcopy(self._program)
        del program.blocks[0].vars[:], program.blocks[0].ops[:]
        program.blocks[0].vars.extend(variables)
        program.blocks[0].ops.extend(operators)
        state = b"".join(weights[name] for name in programs.weight_names(program))
        frozen = paddle_files.freeze(program.SerializeToString(), state, ModelData([feed], [None]))
        return replace(frozen, options=self._case.options)

    def _marker(self, role: str, column: int, name: str) -> Any:
        """The operator that feeds an input, or fetches an output."""
        operator = copy.deepcopy(self._markers[role])
        _rename(operator.outputs if role == "feed" else operator.inputs, [name])
        programs.attribute(operator, "col").i = column
        return operator


def _rename(slots: Any, names: Iterable[str]) -> None:
    remaining = iter(names)
    for slot in slots:
        slot.arguments[:] = [next(remaining) for _ in slot.arguments]
