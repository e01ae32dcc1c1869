"""Lengths that fill vector registers and leave a tail, where code for one CPU differs from another's."""

from __future__ import annotations

from harness.suites.scripts import Call, call
from harness.suites.sweeps.graphs import Op, const, op
from harness.suites.sweeps.grids import Draw, sweep
from harness.suites.sweeps.operators import along

LENGTHS = (3, 16, 67, 1031)  # under one vector, whole vectors, and two with a tail


@sweep("{operator}/onnx", operator=["Exp", "Relu", "Tanh"], length=LENGTHS)
def onnx_unary(draw: Draw, operator: str, length: int) -> Op:
    return op(operator, draw(length))


@sweep("{operator}/onnx", operator=["Add", "Max"], dtype=["float16", "float32", "int32"], length=[67, 1031])
def onnx_binary(draw: Draw, operator: str, dtype: str, length: int) -> Op:
    return op(operator, *(draw(length, low=-60, high=60, dtype=dtype) for _ in range(2)))


@sweep("{operator}/onnx", operator=["ArgMax", "ReduceMax", "ReduceSum", "Softmax"], length=[67, 1031])
def onnx_reduction(draw: Draw, operator: str, length: int) -> Op:
    x = draw(3, length)
    x[0, -1] = 3  # the tail holds the maximum
    return along(operator, x, 1)


@sweep("mat-mul/onnx", length=LENGTHS)
def onnx_product(draw: Draw, length: int) -> Op:
    return op("MatMul", draw(3, length), draw(length, 19))


@sweep("conv/onnx", width=[16, 67], groups=[1, 4], stride=[1, 2])
def onnx_convolution(draw: Draw, width: int, groups: int, stride: int) -> Op:
    weights = const(draw(8, 4 // groups, 3, 3))
    return op("Conv", draw(1, 4, 5, width), weights, group=groups, strides=[stride] * 2, pads=[1] * 4)


@sweep("{operator}/torch", operator=["torch.dot", "torch.maximum", "torch.mul"], length=[67, 1031])
def torch_binary(draw: Draw, operator: str, length: int) -> Call:
    return call(operator, draw(length), draw(length))
