"""NaN, infinity, signed zero, denormals and values near overflow."""

from __future__ import annotations

import itertools

import numpy as np

from harness.suites.scripts import Call, call
from harness.suites.sweeps.graphs import Op, const, op
from harness.suites.sweeps.grids import Draw, sweep
from harness.suites.sweeps.operators import SOFTMAXES, along
from harness.tensors import Array

# Each kind is a case of its own, so that a known fault with NaN cannot hide a new one with infinity.
NAN = {"nan": [np.nan, 0.5, -np.nan, 1.0]}
INF = {"inf": [np.inf, -np.inf, 0.5, 1.0]}
HUGE = {"near-overflow": [3.4e38, -3.4e38, 1.8e19, -1.9e19, 88.5, -88.5, 89.0, 1.0]}
DENORMALS = {"denormal": [1e-45, -1e-45, 1e-39, -5e-39, 1.2e-38]}

UNARY = (
    "Abs",
    "Asinh",
    "Atan",
    "Ceil",
    "Cosh",
    "Erf",
    "Exp",
    "Log",
    "Reciprocal",
    "Relu",
    "Round",
    "Sigmoid",
    "Sinh",
    "Softplus",
    "Sqrt",
    "Tanh",
)


def repeated(values: list[float]) -> Array:
    """Long enough that each value meets both a vector loop and its tail."""
    return np.resize(np.array(values, "float32"), 43)


def pairs(values: list[float]) -> tuple[Array, Array]:
    left, right = np.array(list(itertools.product([*values, 0.0, -2.0], repeat=2)), "float32").T
    return left.copy(), right.copy()


def rows(draw: Draw, values: list[float]) -> Array:
    """The first value at the start, middle and end of a row, and a row without it."""
    x = draw(4, 19, low=0.5, high=1.5)
    x[[0, 1, 2], [0, 9, 18]] = values[0]
    return x


@sweep("{operator}/onnx", operator=UNARY, values=NAN | INF | HUGE)
@sweep("{operator}/onnx", operator=["Cos", "Elu", "IsInf", "IsNaN", "LeakyRelu", "Sin"], values=NAN | INF)
@sweep(
    "{operator}/onnx",
    operator=["Acos", "Acosh", "Asin", "Atanh"],
    values={"domain-edge": [-1.5, -1, 0, 1, 1.5]},
)
@sweep("{operator}/onnx", operator=["Acosh", "Softsign"], values=HUGE)
@sweep("{operator}/onnx", operator=["Ceil", "Floor", "Log", "Reciprocal", "Sign"], values=DENORMALS)
def onnx_unary(draw: Draw, operator: str, values: list[float]) -> Op:
    return op(operator, repeated(values))


@sweep(
    "{operator}/torch",
    operator=["torch.relu", "torch.sign", "F.hardtanh", "F.relu6", "F.hardsigmoid"],
    values=NAN,
)
@sweep(
    "{operator}/torch",
    operator=["torch.isfinite", "torch.nan_to_num", "torch.trunc", "torch.tanh"],
    values=NAN | INF,
)
@sweep(
    "{operator}/torch",
    operator=["torch.asinh", "torch.expm1", "torch.log1p", "torch.round", "torch.sinh"],
    values=HUGE,
)
@sweep("{operator}/torch", operator=["torch.log2", "torch.rsqrt", "torch.sign"], values=DENORMALS)
def torch_unary(draw: Draw, operator: str, values: list[float]) -> Call:
    return call(operator, repeated(values))


@sweep("{operator}/onnx", operator=["Add", "Div", "Max", "Min", "Mul", "Pow", "Sub"], values=NAN | INF | HUGE)
@sweep("{operator}/onnx", operator=["Equal", "Greater", "LessOrEqual"], values=NAN | INF | DENORMALS)
@sweep("{operator}/onnx", operator=["Div"], values=DENORMALS)
def onnx_binary(draw: Draw, operator: str, values: list[float]) -> Op:
    return op(operator, *pairs(values))


@sweep(
    "{operator}/torch",
    operator=["torch.atan2", "torch.logaddexp", "torch.maximum", "torch.minimum", "torch.ne", "torch.pow"],
    values=NAN | INF,
)
@sweep("{operator}/torch", operator=["torch.hypot", "torch.logaddexp"], values=HUGE)
def torch_binary(draw: Draw, operator: str, values: list[float]) -> Call:
    return call(operator, *pairs(values))


# ONNX does not say what an extreme or an order makes of NaN. torch does.
@sweep(
    "{operator}/onnx",
    operator=["CumSum", "ReduceL2", "ReduceMean", "ReduceProd", "ReduceSum"],
    values=NAN | INF,
)
@sweep("{operator}/onnx", operator=["ArgMax", "ReduceMax"], values=INF | HUGE)
@sweep(
    "{operator}/onnx",
    operator=["ArgMin", "ReduceLogSumExp", "ReduceMin", *SOFTMAXES],
    values={"minus-inf": [-np.inf]},
)
def onnx_rows(draw: Draw, operator: str, values: list[float]) -> Op:
    return along(operator, rows(draw, values), 1)


@sweep(
    "{operator}/torch",
    operator=["torch.amax", "torch.argmax", "torch.argmin", "torch.max", "torch.sort"],
    values=NAN | INF,
)
def torch_rows(draw: Draw, operator: str, values: list[float]) -> Call:
    return call(operator, rows(draw, values), 1)


@sweep(
    "{operator}/onnx", operator=["ReduceMax", "ReduceMin", "ArgMax", "ArgMin"], every_value=[-np.inf, np.inf]
)
def only_infinities(draw: Draw, operator: str, every_value: float) -> Op:
    """A reduction that starts from the largest finite number never gets to infinity."""
    return along(operator, np.full((2, 19), every_value, "float32"), 1)


ZEROS = {"signed-zero": [0.0, -0.0, 0.25, -0.25]}


# 0 equals -0, and a denormal is within any tolerance of both. A second operator brings them into view.
@sweep("{operator}/onnx", operator=["Abs", "Ceil", "Floor", "Identity", "Neg", "Round", "Sqrt"], values=ZEROS)
def onnx_signed_zero(draw: Draw, operator: str, values: list[float]) -> Op:
    return op("Reciprocal", op(operator, repeated(values)))


@sweep("{operator}/onnx", operator=["Add", "Mul", "Sub"], values=ZEROS, constant=[0.0, -0.0])
def onnx_signed_zero_constant(draw: Draw, operator: str, values: list[float], constant: float) -> Op:
    return op("Reciprocal", op(operator, repeated(values), const(constant)))


@sweep("{operator}/torch", operator=["torch.abs", "torch.neg", "torch.round", "torch.trunc"], values=ZEROS)
def torch_signed_zero(draw: Draw, operator: str, values: list[float]) -> Call:
    return call("torch.reciprocal", call(operator, repeated(values)))


@sweep("{operator}/onnx", operator=["Abs", "Neg", "Relu", "Sqrt"], values=DENORMALS)
def onnx_denormal(draw: Draw, operator: str, values: list[float]) -> Op:
    return op("Div", op(operator, repeated(values)), repeated([1e-44]))


@sweep("mul/onnx", values=NAN | INF, constant=[0.0])
def times_zero(draw: Draw, values: list[float], constant: float) -> Op:
    """A simplifier is tempted to answer 0."""
    return op("Mul", repeated(values), const(constant))


@sweep("{operator}/onnx/with-itself", operator=["Div", "Equal", "Sub"], values=NAN | INF)
def with_itself(draw: Draw, operator: str, values: list[float]) -> Op:
    x = repeated(values)
    return op(operator, x, x)
