"""Reads a TFLite case: the model, and the data that came with it or inputs made up for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from harness.casefiles import limits
from harness.casefiles.data import drawn_inputs, model_data
from harness.casefiles.data.drawn_inputs import Range
from harness.casefiles.data.model_data import ModelData
from harness.casefiles.data.ports import Port
from harness.casefiles.discovery import CaseFile
from harness.cases import CaseError, Frozen
from harness.kinds.tflite import outline
from harness.kinds.tflite.outline import Outline, Subgraph

_RANDOM = ("RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", "MULTINOMIAL")
# By operator, the operand that must be positive.
_POSITIVE = {"LOG": 0, "SQRT": 0, "RSQRT": 0, "POW": 0, "DIV": 1, "FLOOR_DIV": 1, "FLOOR_MOD": 1}
# By operator, the operand that it takes elements from, and the axes along which it may.
_TABLES = {"GATHER": (0, None), "GATHER_ND": (0, None), "EMBEDDING_LOOKUP": (1, 1)}


def freeze(content: bytes, data: ModelData) -> Frozen:
    """The inputs are by their tensors' names, in the model's order."""
    operators = _operators(outline.parse(content))
    return Frozen("tflite", content, data.encoded(), operators, notes=data.notes, made_up=data.made_up)


def read(case: CaseFile) -> Frozen:
    content = limits.read_bytes(case.file, limits.MODEL_BYTES)
    try:
        model = outline.parse(content)
    except outline.DamagedError as error:
        raise CaseError(f"{case.file}: {error}. Save or download it again.") from None
    graph = model.main
    names = [graph.tensors[number].name for number in graph.inputs]
    if len(set(names)) < len(names):
        raise CaseError(f"{case.file}: TVM tells inputs apart by name, and two have the same. Rename one.")
    if reason := _reason_to_skip(model):
        return Frozen("tflite", b"", (), _operators(model), skip=reason)
    try:
        data = _data(case, graph, {})
    except CaseError as refusal:
        # A converted model calls its input x in the signature, and serving_default_x:0 in the graph.
        try:
            data = _data(case, graph, model.aliases)
        except CaseError:
            raise refusal from None
    feeds = [dict(zip(names, feed.values(), strict=True)) for feed in data.inputs]
    return freeze(content, replace(data, inputs=feeds))


def _operators(model: Outline) -> tuple[str, ...]:
    """In order of first use, with those that only convert last."""
    names = dict.fromkeys(operator.name for graph in model.subgraphs for operator in graph.operators)
    return tuple(sorted(names, key=lambda name: name in ("QUANTIZE", "DEQUANTIZE")))


def _reason_to_skip(model: Outline) -> str:
    for port in _ports(model.main, model.main.inputs, {}, "input"):
        if port.dtype is None:
            return f"input {port} is of a type that the harness cannot feed"
    if random := [name for name in _operators(model) if name in _RANDOM]:
        return f"{random[0]} is random, so the model has no one right answer"
    return ""


def _ports(graph: Subgraph, numbers: tuple[int, ...], aliases: Mapping[int, str], role: str) -> list[Port]:
    ports = []
    for position, number in enumerate(numbers):
        tensor = graph.tensors[number]
        name = aliases.get(number) or tensor.name or f"{role}_{position}"
        ports.append(Port(name, tensor.dtype, tensor.open_shape, tensor.type_name))
    return ports


def _data(case: CaseFile, graph: Subgraph, aliases: Mapping[int, str]) -> ModelData:
    inputs = _ports(graph, graph.inputs, aliases, "input")
    shapes, ranges = {}, {}
    for port, number in zip(inputs, graph.inputs, strict=True):
        # An open dimension is saved with a size, which is 1 unless somebody chose it.
        usual = drawn_inputs.shape_of(port, batch=1)
        saved = graph.tensors[number].shape
        shapes[port.name] = tuple(own if own > 1 else size for own, size in zip(saved, usual, strict=True))
        if within := _range(graph, number):
            ranges[port.name] = within
    outputs = _ports(graph, graph.outputs, aliases, "output")
    return model_data.read(
        case, inputs, outputs, lambda: drawn_inputs.make(case.file, inputs, shapes, ranges)
    )


def _range(graph: Subgraph, number: int) -> Range | None:
    """What an input must lie in. Any integer may end up as an index."""
    tensor = graph.tensors[number]
    dtype = tensor.dtype
    assert dtype
    if dtype.kind in "iu" and dtype.itemsize <= 2 and (tensor.quantised or dtype == np.uint8):
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    extents: list[int] = []
    for operator in graph.operators:
        if operator.name in _POSITIVE and number in operator.inputs[_POSITIVE[operator.name] :][:1]:
            return drawn_inputs.POSITIVE
        if operator.name in _TABLES and len(operator.inputs) > 1:
            position, axes = _TABLES[operator.name]
            extents += graph.tensors[operator.inputs[position]].shape[:axes]
    if dtype.kind in "iu" and extents:
        return 0, max(0, min(*extents, np.iinfo(dtype).max) - 1)
    return None
