"""Writes TFLite models with LiteRT's schema alone, so that no TensorFlow is needed."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from harness.casefiles.data.model_data import ModelData
from harness.cases import Frozen
from harness.kinds.tflite import runtime, tflite_files
from harness.tensors import Array, decode

_OLD_CODES = 127  # as many as the first field for an operator's code can hold


@dataclass(frozen=True)
class Grid:
    """A tensor's quantisation. Several scales are one for each channel along `axis`."""

    dtype: str
    scale: float | Sequence[float]
    zero: int = 0
    axis: int = 0


class ModelBuilder:
    """The tables of a model with one subgraph, as objects of the schema. A tensor is known by its number."""

    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self._buffers = [schema.BufferT()]
        self._codes: list[Any] = []
        self._operators: list[Any] = []

    def add_tensor(self, tensor: Any, buffer: Any) -> int:
        tensor.buffer = len(self._buffers)
        self._buffers.append(buffer)
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def add_operator(self, operator: Any, code: Any) -> None:
        operator.opcodeIndex = len(self._codes)
        self._codes.append(code)
        self._operators.append(operator)

    def pack(self, inputs: Sequence[int], outputs: Sequence[int]) -> bytes:
        graph = _make("SubGraph", tensors=self.tensors, operators=self._operators)
        graph.inputs, graph.outputs = list(inputs), list(outputs)
        model = _make("Model", version=3, operatorCodes=self._codes, subgraphs=[graph], buffers=self._buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


class GraphWriter:
    """A builder of a model from example inputs, which runs each operator to learn its results' shapes."""

    def __init__(self) -> None:
        self._model = ModelBuilder()
        self._inputs: dict[int, Array] = {}

    def input(self, values: Array, grid: Grid | None = None) -> int:
        number = self._add(values.dtype.name, values.shape, grid)
        self._inputs[number] = values
        return number

    def constant(self, values: Array | int | Sequence[Any], grid: Grid | None = None) -> int:
        """Python's integers become int32, as for axes and shapes."""
        array = values if isinstance(values, np.ndarray) else np.array(values, np.int32)
        return self._add(array.dtype.name, array.shape, grid, buffer_of(array))

    def apply(
        self, name: str, inputs: Sequence[int], options: str = "", to: Grid | str = "float32", **fields: Any
    ) -> int:
        """An operator with one result, whose grid or dtype is `to`. `options` names the table of `fields`."""
        return self.apply_to_many(name, inputs, options, [to], **fields)[0]

    def apply_to_many(
        self, name: str, inputs: Sequence[int], options: str, to: Sequence[Grid | str], **fields: Any
    ) -> list[int]:
        outputs = [
            self._add(each.dtype, (), each) if isinstance(each, Grid) else self._add(each, (), None)
            for each in to
        ]
        code = getattr(schema.BuiltinOperator, name)
        operator = _make("Operator", inputs=list(inputs), outputs=outputs)
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = _make(options, **fields)
        self._model.add_operator(
            operator, _make("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, _OLD_CODES))
        )
        # TVM reads every tensor's shape from the file.
        for number, values in zip(outputs, self.evaluate(*outputs), strict=True):
            self._model.tensors[number].shape = list(values.shape)
        return outputs

    def evaluate(self, *outputs: int) -> list[Array]:
        return runtime.run(self.pack(*outputs), self._inputs.values())

    def pack(self, *outputs: int) -> bytes:
        return self._model.pack(list(self._inputs), outputs)

    def freeze(self, *outputs: int) -> Frozen:
        feed = {self._model.tensors[number].name: values for number, values in self._inputs.items()}
        return tflite_files.freeze(self.pack(*outputs), ModelData([feed], [None]))

    def _add(self, dtype: str, shape: Sequence[int], grid: Grid | None, buffer: Any = None) -> int:
        tensor = _make("Tensor", name=f"t{len(self._model.tensors)}", shape=list(shape))
        tensor.type = getattr(schema.TensorType, dtype.upper())
        if grid:
            scales = np.atleast_1d(grid.scale).tolist()
            tensor.quantization = _make(
                "QuantizationParameters",
                scale=scales,
                zeroPoint=[grid.zero] * len(scales),
                quantizedDimension=grid.axis,
            )
        return self._model.add_tensor(tensor, buffer or schema.BufferT())


def write_part(case: Frozen) -> Array:
    """The bytes of the part of a model that `tflite_form` describes in the case's state."""
    part, model = decode(case.state), schema.ModelT.InitFromPackedBuf(case.model, 0)
    main, builder = model.subgraphs[0], ModelBuilder()

    def declare(number: int, name: str = "") -> int:
        tensor = copy.copy(main.tensors[number])
        tensor.name, buffer = name or tensor.name, model.buffers[tensor.buffer]
        if name in part["shapes"]:
            tensor.shape, tensor.shapeSignature = list(part["shapes"][name]), None
        if name in part["constants"]:
            buffer = buffer_of(part["constants"][name])
        elif buffer.offset > 1:  # its data follows the flatbuffer
            buffer = buffer_of(np.frombuffer(case.model, np.uint8, buffer.size, buffer.offset))
        return builder.add_tensor(tensor, buffer)

    places = {"": -1} | {name: declare(number, name) for name, number in part["numbers"].items()}
    for position, *operands in part["operators"]:
        operator = copy.copy(main.operators[position])
        operator.inputs, operator.outputs = ([places[name] for name in names] for names in operands)
        if operator.intermediates is not None:
            operator.intermediates = list(map(declare, operator.intermediates))
        builder.add_operator(operator, model.operatorCodes[operator.opcodeIndex])
    inputs, outputs = ([places[name] for name in names] for names in part["ports"])
    return np.frombuffer(builder.pack(inputs, outputs), np.uint8)


def buffer_of(values: Array) -> Any:
    return _make("Buffer", data=np.frombuffer(values.tobytes(), np.uint8))


def _make(table: str, **fields: Any) -> Any:
    made = getattr(schema, f"{table}T")()
    for name, value in fields.items():
        if not hasattr(made, name):
            raise TypeError(f"{table} has no field {name}")
        setattr(made, name, value)
    return made
