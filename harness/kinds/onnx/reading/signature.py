"""What an ONNX graph declares about its inputs and outputs."""

from __future__ import annotations

import onnx

from harness import tensors
from harness.casefiles.data.ports import Dimension, Port

_NAMELESS = ("", "?", "*", "None", "-1")  # exporters write these for sizes that have nothing in common


def inputs(graph: onnx.GraphProto) -> list[Port]:
    weights = {tensor.name for tensor in graph.initializer}
    weights.update(sparse.values.name for sparse in graph.sparse_initializer)
    return [_port(value, optional=value.name in weights) for value in graph.input]


def outputs(graph: onnx.GraphProto) -> list[Port]:
    return [_port(value) for value in graph.output]


def shape(value: onnx.ValueInfoProto) -> tuple[Dimension, ...] | None:
    tensor = value.type.tensor_type
    return tuple(map(_dimension, tensor.shape.dim)) if tensor.HasField("shape") else None


def _dimension(dim: onnx.TensorShapeProto.Dimension) -> Dimension:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    return None if dim.dim_param in _NAMELESS else str(dim.dim_param)


def _port(value: onnx.ValueInfoProto, *, optional: bool = False) -> Port:
    if not value.type.HasField("tensor_type"):
        kind = (value.type.WhichOneof("value") or "untyped").removesuffix("_type")
        return Port(value.name, None, None, kind, optional)
    element = value.type.tensor_type.elem_type
    if element not in onnx.helper.get_all_tensor_dtypes():
        return Port(value.name, None, shape(value), f"element type {element}", optional)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(element)
    name = "string" if element == onnx.TensorProto.STRING else dtype.name
    return Port(value.name, dtype if tensors.comparable(dtype) else None, shape(value), name, optional)
