"""Takes a TFLite model apart, so that LiteRT can run each operator alone: as it is, or in floats."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from harness.judging import quantised
from harness.judging.quantised import Quantiser
from harness.judging.replay import Computation, Step
from harness.kinds.tflite import outline, rules, runtime, writer
from harness.kinds.tflite.names import TYPES
from harness.kinds.tflite.outline import Subgraph
from harness.tensors import Array

_QUANTISED_TYPES = (schema.TensorType.INT8, schema.TensorType.UINT8, schema.TensorType.INT16)
_MULTIPLYING = (*rules.WEIGHTED, "BATCH_MATMUL", "MUL")


def take_apart(content: bytes, inputs: Sequence[Array]) -> Computation:
    """Raises ValueError for a model with control flow."""
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    graph, *bodies = outline.parse(content).subgraphs
    if bodies:
        raise ValueError("the operators of a subgraph cannot run alone")
    given: dict[Hashable, Array] = {}
    for number, (tensor, described) in enumerate(zip(model.subgraphs[0].tensors, graph.tensors, strict=True)):
        if described.constant and described.dtype and not tensor.sparsity:
            buffer = model.buffers[tensor.buffer]
            data = content[buffer.offset : buffer.offset + buffer.size] if buffer.offset > 1 else buffer.data
            count = int(np.prod(described.shape))
            given[number] = np.frombuffer(data, described.dtype, count).reshape(described.shape)
    given.update(zip(graph.inputs, inputs, strict=True))
    known = {*given, *(number for operator in graph.operators for number in operator.outputs)}
    steps = [_Operator(model, graph, index, known).step() for index in range(len(graph.operators))]
    return Computation(given, steps, graph.outputs)


class _Operator:
    def __init__(self, model: Any, graph: Subgraph, index: int, known: set[Hashable]) -> None:
        self._model = model
        self._tensors = model.subgraphs[0].tensors
        self._operator = model.subgraphs[0].operators[index]
        described = graph.operators[index]
        self._name, self._outputs = described.name, described.outputs
        # State and sparse constants stay as the file has them.
        self._inputs = [number for number in described.inputs if number in known]
        shape: list[int] = []
        if self._name in ("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE"):  # into the order of other convolutions
            shape, weights, data, *bias = self._inputs[:1], *self._inputs[1:]
            self._inputs = [data, weights, *bias]
        self._has_bias = self._name in rules.WEIGHTED and len(self._inputs) > 2
        self._inputs += shape
        self._rule = rules.of(self._name, self._operator.builtinOptions)

    def step(self) -> Step:
        quantiser = None
        if self._rounds():
            dtype = np.dtype(TYPES[self._tensors[self._outputs[0]].type])
            quantiser = Quantiser(self._unrounded, dtype, self._slack)
        return Step(self._inputs, self._outputs, self._rule, self._run, quantiser)

    def _rounds(self) -> bool:
        """Whether it has one quantised result, which is not just copied."""
        if len(self._outputs) != 1 or not self._is_quantised(self._outputs[0]):
            return False
        grids = {
            (tuple(self._tensors[n].quantization.scale), tuple(self._tensors[n].quantization.zeroPoint))
            for n in (*self._inputs, *self._outputs)
            if self._is_quantised(n)
        }
        return not self._rule.kind.only_picks or len(grids) > 1

    def _slack(self, operands: list[Array]) -> Array | float:
        adds = self._name in ("ADD", "SUB")
        rescaled = self._inputs[: 2 if adds or self._name in _MULTIPLYING else 1]
        if not all(map(self._is_quantised, rescaled)):
            return 0.0
        scales, step = [self._scales(number) for number in rescaled], self._scales(self._outputs[0])[0]
        if adds:
            first, second = (each / step for each in map(self._dequantised, rescaled, operands))
            terms = [first, -second if self._name == "SUB" else second]
            return quantised.summing_slack(terms, [scale[0] / step for scale in scales])
        factors = np.prod(np.broadcast_arrays(*scales), axis=0) / step
        return float(quantised.rescaling_slack(factors).max())

    def _unrounded(self, operands: list[Array]) -> Array:
        real = [
            self._dequantised(number, array) for number, array in zip(self._inputs, operands, strict=True)
        ]
        if self._has_bias:  # its unit is the accumulator's, whatever the file says
            unit = self._scales(self._inputs[0]) * self._scales(self._inputs[1])
            real[2] = (operands[2] * unit).astype(np.float32)
        (result,) = real if self._name == "QUANTIZE" else self._run(real, in_floats=True)
        quantisation = self._tensors[self._outputs[0]].quantization
        return np.asarray(result / np.float64(quantisation.scale[0]) + quantisation.zeroPoint[0], np.float64)

    def _dequantised(self, number: int, array: Array) -> Array:
        if not self._is_quantised(number):
            return array
        quantisation = self._tensors[number].quantization
        along = [-1 if axis == quantisation.quantizedDimension else 1 for axis in range(array.ndim)]
        scales, zeros = np.reshape(self._scales(number), along), np.reshape(quantisation.zeroPoint, along)
        return np.asarray((array - zeros) * scales, np.float32)

    def _scales(self, number: int) -> Array:
        return np.asarray(self._tensors[number].quantization.scale, np.float64)

    def _is_quantised(self, number: int) -> bool:
        tensor = self._tensors[number]
        scales = tensor.quantization.scale if tensor.quantization else None
        return tensor.type in _QUANTISED_TYPES and scales is not None and len(scales) > 0

    def _run(self, operands: list[Array], in_floats: bool = False) -> list[Array]:
        """As a model of its own, whose operands are all constants."""
        values = dict(zip(self._inputs, operands, strict=True))
        operator = copy.copy(self._operator)
        builder = writer.ModelBuilder()

        def add(number: int) -> int:
            if number < 0:
                return number
            tensor = copy.copy(self._tensors[number])
            buffer, tensor.shapeSignature = self._model.buffers[tensor.buffer], None
            if number in values:
                tensor.shape, buffer = list(values[number].shape), writer.buffer_of(values[number])
            is_real = values[number].dtype == np.float32 if number in values else self._is_quantised(number)
            if in_floats and is_real:
                tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
            return builder.add_tensor(tensor, buffer)

        for field in ("inputs", "outputs", "intermediates"):
            if getattr(operator, field) is not None:
                setattr(operator, field, [add(int(number)) for number in getattr(operator, field)])
        builder.add_operator(operator, self._model.operatorCodes[operator.opcodeIndex])
        content = builder.pack([], operator.outputs)
        # A probe needs only the size of the rounding errors, and the reference's convolutions are slow.
        is_slow = self._name in rules.WEIGHTED and operands[0].dtype == np.float32
        return runtime.run(content, [], runtime.OPTIMISED if is_slow else "")
