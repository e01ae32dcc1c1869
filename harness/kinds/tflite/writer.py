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


class GraphWriter:
    """A model in the making. A tensor is known by its number."""

    def __init__(self) -> None:
        self._tensors: list[Any] = []
        self._buffers = [schema.BufferT()]
        self._codes: list[Any] = []
        self._operators: list[Any] = []
        self._inputs: dict[int, Array] = {}

    def input(self, values: Array, grid: Grid | None = None) -> int:
        number = self._add(values.dtype.name, values.shape, grid)
        self._inputs[number] = values
        return number

    def constant(self, values: Array | int | Sequence[Any], grid: Grid | None = None) -> int:
        """Python's integers become int32, as for axes and shapes."""
        array = values if isinstance(values, np.ndarray) else np.array(values, np.int32)
        number = self._add(array.dtype.name, array.shape, grid)
        self._buffers[-1] = buffer_of(array)
        return number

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
        self._codes.append(
            _make("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, _OLD_CODES))
        )
        operator = _make("Operator", opcodeIndex=len(self._codes) - 1, inputs=list(inputs), outputs=outputs)
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = _make(options, **fields)
        self._operators.append(operator)
        # TVM reads every tensor's shape from the file.
        for number, values in zip(outputs, self.evaluate(*outputs), strict=True):
            self._tensors[number].shape = list(values.shape)
        return outputs

    def evaluate(self, *outputs: int) -> list[Array]:
        return runtime.run(self.pack(*outputs), self._inputs.values())

    def pack(self, *outputs: int) -> bytes:
        return pack(self._codes, self._operators, self._tensors, self._buffers, list(self._inputs), outputs)

    def freeze(self, *outputs: int) -> Frozen:
        feed = {self._tensors[number].name: values for number, values in self._inputs.items()}
        return tflite_files.freeze(self.pack(*outputs), ModelData([feed], [None]))

    def _add(self, dtype: str, shape: Sequence[int], grid: Grid | None) -> int:
        number = len(self._tensors)
        self._buffers.append(schema.BufferT())
        tensor = _make("Tensor", name=f"t{number}", shape=list(shape), buffer=number + 1)
        tensor.type = getattr(schema.TensorType, dtype.upper())
        if grid:
            scales = np.atleast_1d(grid.scale).tolist()
            tensor.quantization = _make(
                "QuantizationParameters",
                scale=scales,
                zeroPoint=[grid.zero] * len(scales),
                quantizedDimension=grid.axis,
            )
        self._tensors.append(tensor)
        return number


def write_part(case: Frozen) -> Array:
    """The bytes of the part of a model that `tflite_form` describes in the case's state."""
    part, model = decode(case.state), schema.ModelT.InitFromPackedBuf(case.model, 0)
    main, tensors, buffers = model.subgraphs[0], [], [schema.BufferT()]

    def declare(number: int) -> int:
        tensor = copy.copy(main.tensors[number])
        buffer = model.buffers[tensor.buffer]
        if buffer.offset > 1:  # its data follows the flatbuffer
            buffer = buffer_of(np.frombuffer(case.model, np.uint8, buffer.size, buffer.offset))
        tensor.buffer = len(buffers)
        buffers.append(buffer)
        tensors.append(tensor)
        return len(tensors) - 1

    places = {"": -1}
    for name, number in part["numbers"].items():
        places[name] = declare(number)
        tensor = tensors[-1]
        tensor.name = name
        if name in part["shapes"]:
            tensor.shape, tensor.shapeSignature = list(part["shapes"][name]), None
        if name in part["constants"]:
            buffers[-1] = buffer_of(part["constants"][name])
    codes, operators = [], []
    for position, *operands in part["operators"]:
        operator = copy.copy(main.operators[position])
        operator.inputs, operator.outputs = ([places[name] for name in names] for names in operands)
        if operator.intermediates is not None:
            operator.intermediates = list(map(declare, operator.intermediates))
        codes.append(model.operatorCodes[operator.opcodeIndex])
        operator.opcodeIndex = len(codes) - 1
        operators.append(operator)
    inputs, outputs = ([places[name] for name in names] for names in part["ports"])
    return np.frombuffer(pack(codes, operators, tensors, buffers, inputs, outputs), np.uint8)


def buffer_of(values: Array) -> Any:
    return _make("Buffer", data=np.frombuffer(values.tobytes(), np.uint8))


def pack(
    codes: list[Any],
    operators: list[Any],
    tensors: list[Any],
    buffers: list[Any],
    inputs: Sequence[int],
    outputs: Sequence[int],
) -> bytes:
    """A model of one subgraph, from objects of the schema."""
    graph = _make(
        "SubGraph", tensors=tensors, operators=operators, inputs=list(inputs), outputs=list(outputs)
    )
    model = _make("Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _make(table: str, **fields: Any) -> Any:
    made = getattr(schema, f"{table}T")()
    for name, value in fields.items():
        if not hasattr(made, name):
            raise TypeError(f"{table} has no field {name}")
        setattr(made, name, value)
    return made
