"""Writes nested ONNX operators as a model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper

from harness.tensors import Array

OPSET = 18
IR_VERSION = 8


@dataclass(frozen=True, eq=False)
class Constant:
    """An operand that becomes an initializer."""

    value: Array


@dataclass(frozen=True, eq=False)
class Symbolic:
    """An input whose shape is declared with names in place of some sizes."""

    value: Array
    shape: tuple[int | str, ...]


@dataclass(frozen=True, eq=False)
class Op:
    """An ONNX node, whose inputs may be nodes too."""

    name: str
    inputs: tuple[Operand | None, ...]
    attributes: dict[str, Any]
    outputs: int
    opset: int
    relay: str


Operand = Array | Constant | Symbolic | Op


def op(
    name: str,
    /,
    *inputs: Operand | None,
    outputs: int = 1,
    opset: int = OPSET,
    relay: str = "",
    **attributes: Any,
) -> Op:
    """Arrays become the inputs x0, x1, ...; None leaves an optional input or an attribute out.

    The outermost operator gives the model's outputs, its opset and, if it has one, its Relay source.
    """
    return Op(name, inputs, attributes, outputs, opset, relay)


def const(value: Any, dtype: str | None = None) -> Constant:
    """An initializer. Python's floats become float32, and its integers int64."""
    array = np.asarray(value, dtype)
    plain = dtype is None and not isinstance(value, np.ndarray)
    return Constant(array.astype("float32") if plain and array.dtype.kind == "f" else array)


def element_type(dtype: str | np.dtype[Any]) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def build(root: Op) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """The model, checked against the specification, and its inputs."""
    graph = onnx.GraphProto(name=root.name)
    feed: dict[str, Array] = {}
    names: dict[int, str] = {}  # by identity, so that an operand used twice is one value

    def add(operand: Operand) -> str:
        if isinstance(operand, Op):
            inputs = ["" if item is None else name_of(item) for item in operand.inputs]
            stem = "y" if operand is root else f"t{len(graph.node)}_"
            outputs = [f"{stem}{n}" for n in range(operand.outputs)]
            graph.node.append(helper.make_node(operand.name, inputs, outputs, **operand.attributes))
            return outputs[0]
        if isinstance(operand, Constant):
            name = f"c{len(graph.initializer)}"
            graph.initializer.append(onnx.numpy_helper.from_array(operand.value, name))
            return name
        name = f"x{len(feed)}"
        feed[name] = operand.value if isinstance(operand, Symbolic) else operand
        graph.input.append(helper.make_tensor_value_info(name, element_type(feed[name].dtype), operand.shape))
        return name

    def name_of(operand: Operand) -> str:
        if id(operand) not in names:
            names[id(operand)] = add(operand)
        return names[id(operand)]

    add(root)
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in graph.node[-1].output)
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", root.opset)], ir_version=IR_VERSION
    )
    model = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True, data_prop=True)
    del model.graph.value_info[:]
    onnx.checker.check_model(model)
    return model, feed
