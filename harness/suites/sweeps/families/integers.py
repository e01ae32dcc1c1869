"""Integer division, remainder and shifts, with every sign and at the ends of each type."""

from __future__ import annotations

from typing import Any

import numpy as np

from harness.suites.scripts import Call, call
from harness.suites.sweeps.graphs import Op, const, op
from harness.suites.sweeps.grids import Draw, sweep
from harness.suites.sweeps.operators import along
from harness.tensors import Array

SIGNED = ("int8", "int16", "int32", "int64")
INTEGERS = (*SIGNED, "uint8", "uint16", "uint32", "uint64")
TORCH_INTEGERS = ("int8", "int64", "uint8")


def extremes(dtype: str) -> Array:
    """A column of values, some too long for a float. The minimum is left out: -1 cannot divide it."""
    top = int(np.iinfo(dtype).max)
    values = [0, 1, 6, 7, 100, top // 3, top - 1, top]
    return np.array(values + [-value for value in values if value and dtype in SIGNED], dtype)[:, None]


def divisors(dtype: str) -> Array:
    values = [1, 2, 3, 7, int(np.iinfo(dtype).max)]
    return np.array(values + [-value for value in values if dtype in SIGNED], dtype)


@sweep("{operator}/onnx", operator=["Div"], dtype=INTEGERS)
@sweep("{operator}/onnx", operator=["Mod"], fmod=[False], dtype=INTEGERS)
# ONNX Runtime takes a 64-bit fmod through a double, so it is no reference for those.
@sweep("{operator}/onnx", operator=["Mod"], fmod=[True], dtype=["int8", "int16", "int32", "uint8", "uint32"])
@sweep(
    "{operator}/onnx",
    operator=["BitwiseAnd", "BitwiseXor", "Greater", "Max", "Min"],
    dtype=["int32", "int64", "uint32", "uint64"],
)
def onnx_binary(draw: Draw, operator: str, dtype: str, **attributes: Any) -> Op:
    return op(operator, extremes(dtype), divisors(dtype), **attributes)


@sweep("{operator}/onnx", operator=["Div", "Mod"], dtype=["int32", "int64"], constant=[4, -4, 7])
def onnx_by_constant(draw: Draw, operator: str, dtype: str, constant: int) -> Op:
    """A compiler turns these into shifts and multiplications."""
    return op(operator, extremes(dtype), const(constant, dtype))


@sweep("{operator}/onnx/folded", operator=["Div", "Mod"], dtype=["int32", "int64"])
def onnx_folded(draw: Draw, operator: str, dtype: str) -> Op:
    """The importer computes these itself."""
    return op("Add", op(operator, const(extremes(dtype)), const(divisors(dtype))), np.zeros(1, dtype))


@sweep("mod/onnx", fmod=[True], dtype=["float16", "float32", "float64"])
def onnx_float_remainder(draw: Draw, fmod: bool, dtype: str) -> Op:
    return op("Mod", draw(9, 1, low=-50, high=50, dtype=dtype), np.array([0.75, -2.5, 7], dtype), fmod=fmod)


@sweep(
    "{operator}/torch", operator=["torch.floor_divide", "torch.fmod", "torch.remainder"], dtype=TORCH_INTEGERS
)
@sweep(
    "{operator}/torch", operator=["torch.div"], rounding_mode=[None, "floor", "trunc"], dtype=TORCH_INTEGERS
)
def torch_binary(draw: Draw, operator: str, dtype: str, **options: Any) -> Call:
    return call(operator, extremes(dtype), divisors(dtype), **options)


@sweep(
    "{operator}/torch",
    operator=["torch.floor_divide", "torch.fmod", "torch.remainder"],
    dtype=["int32", "float32"],
    constant=[4, -4],
)
def torch_by_constant(draw: Draw, operator: str, dtype: str, constant: int) -> Call:
    return call(operator, np.arange(-9, 10).astype(dtype), constant)


@sweep("bit-shift/onnx", direction=["LEFT", "RIGHT"], dtype=["uint8", "uint32", "uint64"])
def onnx_shift(draw: Draw, direction: str, dtype: str) -> Op:
    return op("BitShift", extremes(dtype), np.arange(np.iinfo(dtype).bits, dtype=dtype), direction=direction)


@sweep("bit-shift/torch", direction=["left", "right"], dtype=["int32", "uint8"])
def torch_shift(draw: Draw, direction: str, dtype: str) -> Call:
    x = extremes(dtype) if direction == "right" else np.array([[0], [1]], dtype)
    return call(f"torch.bitwise_{direction}_shift", x, np.arange(np.iinfo(dtype).bits - 1, dtype=dtype))


@sweep("{operator}/onnx", operator=["Abs", "BitwiseNot", "Neg", "Sign"], dtype=["int8", "int64"])
def onnx_unary(draw: Draw, operator: str, dtype: str) -> Op:
    return op(operator, extremes(dtype))


@sweep("pow/onnx", dtype=["int32", "int64"], exponent=["int64", "float32"])
def onnx_power(draw: Draw, dtype: str, exponent: str) -> Op:
    return op("Pow", np.arange(-7, 8, dtype=dtype)[:, None], np.arange(11).astype(exponent))


@sweep(
    "{operator}/onnx",
    operator=["ArgMax", "CumSum", "ReduceMax", "ReduceMin", "ReduceSum", "TopK"],
    dtype=["int32", "int64"],
)
def onnx_reduction(draw: Draw, operator: str, dtype: str) -> Op:
    """Neighbours that one float32 would stand for."""
    base = 2**26 if dtype == "int32" else 2**45
    return along(operator, draw(3, 11, low=base, high=base + 4, dtype=dtype), 1)


@sweep("{operator}/torch", operator=["torch.cumsum", "torch.sum"], dtype=["bool", "int8", "uint8"])
def torch_widening(draw: Draw, operator: str, dtype: str) -> Call:
    """torch sums these in int64."""
    return call(operator, draw.among([0, 100, 127], 3, 11, dtype=dtype), 1)
