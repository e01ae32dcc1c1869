"""A light copy of a model, on which ONNX's shape inference tries out sizes and values for the inputs."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy

import numpy as np
import onnx
import onnx.inliner

from harness.kinds.onnx.onnx_case import nodes, subgraphs
from harness.kinds.onnx.reading import signature
from harness.tensors import Array

Shape = tuple[int | None, ...]
Shapes = dict[str, Shape]

STANDARD = ("", "ai.onnx")
_SMALL = 1024  # elements; no operator reads a longer tensor as a shape
# onnx turns the exceptions of its C++ half into any of these.
_REFUSALS = (
    onnx.shape_inference.InferenceError,
    onnx.checker.ValidationError,
    RuntimeError,
    ValueError,
    IndexError,
)


class ShapeInference:
    """ONNX's shape inference over one model, with an index of its constants and of each value's uses."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = _light(model)
        self.graph = graph = self._model.graph
        self._opset = max((item.version for item in model.opset_import if item.domain in STANDARD), default=1)
        self._constants = {tensor.name: tensor for part in _graphs(graph) for tensor in part.initializer}
        self.uses: defaultdict[str, list[tuple[onnx.NodeProto, int]]] = defaultdict(list)
        for node in nodes(graph):
            for slot, name in enumerate(node.input):
                self.uses[name].append((node, slot))
            if node.op_type == "Constant" and node.output and node.attribute:
                value = onnx.helper.get_attribute_value(node.attribute[0])
                if isinstance(value, int | float):
                    value = onnx.numpy_helper.from_array(np.array(value))
                if isinstance(value, onnx.TensorProto):
                    self._constants[node.output[0]] = value

    def constant(self, name: str) -> float | None:
        """The value of a constant that has one element."""
        tensor = self._constants.get(name)
        if tensor is None or math.prod(tensor.dims) != 1:
            return None
        try:
            value = float(onnx.numpy_helper.to_array(tensor).item())
        except (KeyError, TypeError, ValueError):
            return None
        return value if math.isfinite(value) else None

    def parameter(self, node: onnx.NodeProto, slot: int) -> str:
        """What the specification calls an operator's input, or nothing if it is not a standard one."""
        if node.domain not in STANDARD:
            return ""
        try:
            formal = onnx.defs.get_schema(node.op_type, min(max(self._opset, 1), 1 << 30)).inputs
        except onnx.defs.SchemaError:
            return ""
        return formal[slot].name if slot < len(formal) else ""

    def sizes(self) -> list[int]:
        """Every size that the model states for a weight, an input or an output."""
        ports = (*self.graph.input, *self.graph.output)
        declared = [size for value in ports for size in signature.shape(value) or ()]
        declared += [size for tensor in self._constants.values() for size in tensor.dims]
        return list(dict.fromkeys(size for size in declared if isinstance(size, int) and size > 0))

    def infer(
        self, shapes: Mapping[str, Shape], values: Mapping[str, Array] | None = None, *, declared: bool = True
    ) -> Shapes | None:
        """Every shape that follows from these inputs, or None if they contradict the model.

        With `declared` false, the shapes that the model states for its outputs are disregarded.
        """
        trial = self._trial(shapes, values or {})
        if not declared:
            for value in trial.graph.output:
                if value.type.HasField("tensor_type"):
                    value.type.tensor_type.ClearField("shape")
        found = _shapes(trial, strict=True)
        if found is None or any(size is not None and size < 0 for shape in found.values() for size in shape):
            return None
        return found if all(_agrees(node, found) for node in nodes(trial.graph)) else None

    def estimate(self, shapes: Mapping[str, Shape], values: Mapping[str, Array]) -> Shapes:
        """The shapes that can be worked out, even in a model that shape inference objects to."""
        return {**(_shapes(self._trial(shapes, values), strict=False) or {}), **shapes}

    def _trial(self, shapes: Mapping[str, Shape], values: Mapping[str, Array]) -> onnx.ModelProto:
        trial = deepcopy(self._model)
        for value in trial.graph.input:
            if value.name in shapes:
                element = value.type.tensor_type.elem_type
                value.type.CopyFrom(onnx.helper.make_tensor_type_proto(element, shapes[value.name]))
        trial.graph.initializer.extend(
            onnx.numpy_helper.from_array(item, name) for name, item in values.items()
        )
        return trial


def attribute(node: onnx.NodeProto, name: str, default: int) -> int:
    return next((int(item.i) for item in node.attribute if item.name == name), default)


def _light(model: onnx.ModelProto) -> onnx.ModelProto:
    """Without its large weights, which become inputs, and with its own functions written out."""
    source = model.graph
    small = [tensor for tensor in source.initializer if math.prod(tensor.dims) <= _SMALL]
    weights = {tensor.name for tensor in source.initializer}
    inputs = [value for value in source.input if value.name not in weights] + [
        onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        for tensor in source.initializer
        if math.prod(tensor.dims) > _SMALL
    ]
    graph = onnx.helper.make_graph(source.node, "inference", inputs, source.output, small)
    light = onnx.helper.make_model(graph, opset_imports=model.opset_import, functions=model.functions)
    for value in light.graph.output:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_value < 0:
                dim.Clear()
    if model.functions:
        with suppress(*_REFUSALS):
            return onnx.inliner.inline_local_functions(light)
    return light


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    yield from (subgraph for node in nodes(graph) for subgraph in subgraphs(node))


def _shapes(model: onnx.ModelProto, *, strict: bool) -> Shapes | None:
    try:
        inferred = onnx.shape_inference.infer_shapes(model, strict_mode=strict, data_prop=True)
    except _REFUSALS:
        return None
    found: Shapes = {}
    for graph in _graphs(inferred.graph):
        for value in (*graph.input, *graph.value_info, *graph.output):
            if value.type.tensor_type.HasField("shape"):
                dims = value.type.tensor_type.shape.dim
                found[value.name] = tuple(
                    dim.dim_value if dim.HasField("dim_value") else None for dim in dims
                )
        found.update({tensor.name: tuple(tensor.dims) for tensor in graph.initializer})
    return found


def _agrees(node: onnx.NodeProto, shapes: Shapes) -> bool:
    """The conditions that ONNX's shape inference leaves to the runtime."""
    first, second = (shapes.get(name, ()) for name in [*node.input, "", ""][:2])
    result = shapes.get(node.output[0], ()) if node.output else ()
    if not first or not result:
        return True
    if node.op_type == "Reshape" and None not in (*first, *result):
        return math.prod(size or 0 for size in first) == math.prod(size or 0 for size in result)
    if node.op_type == "Gemm" and len(first) == len(second) == 2:
        inner = first[not attribute(node, "transA", 0)], second[bool(attribute(node, "transB", 0))]
        return None in inner or inner[0] == inner[1]
    if node.op_type in ("Conv", "MaxPool", "AveragePool") and 0 in result and 0 not in first:
        return False
    if node.op_type == "Conv" and len(first) > 1 and len(second) > 1 and first[1] and second[1]:
        return first[1] == second[1] * attribute(node, "group", 1)
    return True
