"""Turns a model's sequence and optional inputs into tensors.

TVM's functions take only tensors, and its importers know a sequence only as a list that a node has built. So
the model is given the elements, and builds the input from them itself.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path

import onnx
from onnx import helper, numpy_helper

from harness import tensors
from harness.tensors import Array

Content = Array | list[Array] | None  # None is an optional that is empty


def among(values: Mapping[str, onnx.TypeProto]) -> list[str]:
    return [name for name, kind in values.items() if not kind.HasField("tensor_type") and element_of(kind)]


def inputs_of(model: onnx.ModelProto) -> dict[str, onnx.TypeProto]:
    return {item.name: item.type for item in model.graph.input}


def element_of(kind: onnx.TypeProto) -> onnx.TypeProto | None:
    """The type of the tensors in a tensor, a sequence, or an optional of either. None for any other type."""
    kind = kind.optional_type.elem_type if kind.HasField("optional_type") else kind
    kind = kind.sequence_type.elem_type if kind.HasField("sequence_type") else kind
    return kind if kind.HasField("tensor_type") else None


def is_sequence(kind: onnx.TypeProto) -> bool:
    return bool(kind.HasField("sequence_type") or kind.optional_type.elem_type.HasField("sequence_type"))


def read(file: Path, kind: onnx.TypeProto) -> Content:
    """A file of an ONNX test-data folder. Its bytes do not say what they hold."""
    data = file.read_bytes()
    if kind.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(data))
    if kind.HasField("optional_type"):
        content: Content = numpy_helper.to_optional(onnx.OptionalProto.FromString(data))
        return content
    return numpy_helper.to_array(onnx.TensorProto.FromString(data))


def length_of(content: Content) -> int | None:
    return None if content is None else len(tensors.flatten(content))


def elements(model: onnx.ModelProto, feed: Mapping[str, Content]) -> dict[str, Array]:
    """The feed of the model that `unfolded` gives."""
    kinds = inputs_of(model)
    return {
        part: array
        for name, content in feed.items()
        for part, array in zip(
            _names(name, kinds[name], length_of(content)),
            [] if content is None else tensors.flatten(content),
            strict=True,
        )
    }


def unfolded(
    model: onnx.ModelProto, lengths: Mapping[str, int | None], feeds: Sequence[Mapping[str, Array]] = ()
) -> onnx.ModelProto:
    """The inputs that have a length are replaced by that many tensors. None leaves an optional empty.

    An element of no declared shape gets the one that it has in all of the `feeds`.
    """
    copy = deepcopy(model)
    inputs, nodes = [], list[onnx.NodeProto]()
    for item in model.graph.input:
        if item.name not in lengths:
            inputs.append(item)
            continue
        names = _names(item.name, item.type, lengths[item.name])
        inputs += [_declared(name, item.type, {feed[name].shape for feed in feeds}) for name in names]
        nodes += _building(item, None if lengths[item.name] is None else names)
    copy.graph.ClearField("input")
    copy.graph.ClearField("node")
    copy.graph.input.extend(inputs)
    copy.graph.node.extend([*nodes, *model.graph.node])
    return copy


def note(lengths: Mapping[str, int | None]) -> list[str]:
    return [f"built inside the model, from tensors: {', '.join(lengths)}"] if lengths else []


def _names(name: str, kind: onnx.TypeProto, length: int | None) -> list[str]:
    if kind.HasField("tensor_type"):
        return [name]
    return [f"{name}_{at}" for at in range(length or 0)]


def _declared(name: str, container: onnx.TypeProto, shapes: set[tuple[int, ...]]) -> onnx.ValueInfoProto:
    declared = onnx.ValueInfoProto(name=name, type=element_of(container))
    if declared.type.tensor_type.HasField("shape") or len(shapes) != 1:
        return declared
    return helper.make_tensor_value_info(name, declared.type.tensor_type.elem_type, shapes.pop())


def _building(item: onnx.ValueInfoProto, parts: list[str] | None) -> Iterator[onnx.NodeProto]:
    is_optional = item.type.HasField("optional_type")
    if parts is None:
        yield helper.make_node("Optional", [], [item.name], type=item.type.optional_type.elem_type)
        return
    if is_sequence(item.type):
        whole = f"{item.name}_sequence" if is_optional else item.name
        if parts:
            yield helper.make_node("SequenceConstruct", parts, [whole])
        else:
            element = element_of(item.type)
            assert element
            yield helper.make_node("SequenceEmpty", [], [whole], dtype=element.tensor_type.elem_type)
        parts = [whole]
    if is_optional:
        yield helper.make_node("Optional", parts, [item.name])
