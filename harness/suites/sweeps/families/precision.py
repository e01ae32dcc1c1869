"""float16 and float64, where a constant or an accumulator of the wrong width shows."""

from __future__ import annotations

from harness.suites.scripts import Call, call
from harness.suites.sweeps.graphs import Op, op
from harness.suites.sweeps.grids import Draw, sweep
from harness.suites.sweeps.operators import SOFTMAXES, along, domain
from harness.tensors import Array

WIDTHS = ("float16", "float64")


def valid(draw: Draw, operator: str, dtype: str, *shape: int) -> Array:
    low, high = domain(operator)
    return draw(*shape, low=low, high=high, dtype=dtype)


# ONNX Runtime has no float64 kernel for the second list, so torch covers that width.
@sweep(
    "{operator}/onnx", operator=["Exp", "Log", "Reciprocal", "Sigmoid", "Sin", "Sqrt", "Tanh"], dtype=WIDTHS
)
@sweep(
    "{operator}/onnx",
    operator=[
        "Acos",
        "Asinh",
        "Atan",
        "Cosh",
        "Elu",
        "Erf",
        "HardSigmoid",
        "HardSwish",
        "LeakyRelu",
        "Selu",
        "Softplus",
        "Tan",
    ],
    dtype=["float16"],
)
def onnx_unary(draw: Draw, operator: str, dtype: str) -> Op:
    return op(operator, valid(draw, operator, dtype, 3, 37))


@sweep(
    "{operator}/torch",
    operator=[
        "F.elu",
        "F.gelu",
        "F.hardsigmoid",
        "F.leaky_relu",
        "F.selu",
        "F.softplus",
        "torch.acos",
        "torch.erf",
        "torch.log10",
        "torch.tan",
    ],
    dtype=["float64"],
)
@sweep("{operator}/torch", operator=["F.gelu", "F.silu", "torch.expm1", "torch.rsqrt"], dtype=["float16"])
def torch_unary(draw: Draw, operator: str, dtype: str) -> Call:
    low = 0.01 if operator in ("torch.log10", "torch.rsqrt") else -0.95
    return call(operator, draw(3, 37, low=low, high=0.95, dtype=dtype))


@sweep("{operator}/onnx", operator=["Add", "Div", "MatMul", "Mul", "Pow"], dtype=WIDTHS)
def onnx_binary(draw: Draw, operator: str, dtype: str) -> Op:
    return op(operator, valid(draw, operator, dtype, 19, 19), draw(19, 19, low=0.5, dtype=dtype))


@sweep("{operator}/torch", operator=["torch.add", "torch.div", "torch.pow"], dtype=WIDTHS, constant=[0.1])
def torch_by_constant(draw: Draw, operator: str, dtype: str, constant: float) -> Call:
    return call(operator, draw(37, low=0.5, dtype=dtype), constant)


@sweep(
    "{operator}/onnx",
    operator=["ReduceL2", "ReduceLogSumExp", "ReduceMean", "ReduceProd", "ReduceSum", *SOFTMAXES],
    dtype=WIDTHS,
)
def onnx_reduction(draw: Draw, operator: str, dtype: str) -> Op:
    return along(operator, valid(draw, operator, dtype, 3, 37), 1)


# A float16 sum of numbers near 1 stops growing at 2048 or 4096.
@sweep("{operator}/onnx", operator=["ReduceMean", "ReduceSum"], dtype=["float16"], length=[5000])
def onnx_long_sum(draw: Draw, operator: str, dtype: str, length: int) -> Op:
    return along(operator, draw(2, length, low=0.5, high=1.5, dtype=dtype), 1)


@sweep("{operator}/torch", operator=["torch.mean", "torch.sum", "torch.var"], dtype=WIDTHS, length=[5000])
def torch_long_sum(draw: Draw, operator: str, dtype: str, length: int) -> Call:
    return call(operator, draw(2, length, low=0.5, high=1.5, dtype=dtype), 1)


@sweep("layer-normalization/onnx", dtype=["float16", "float32", "float64"], mean=[0, 100])
def onnx_layer_norm(draw: Draw, dtype: str, mean: int) -> Op:
    x = draw(3, 37, low=mean - 2, high=mean + 2, dtype=dtype)
    return op("LayerNormalization", x, draw(37, dtype=dtype), draw(37, dtype=dtype))


@sweep("layer-normalization/torch", dtype=["float16", "float32", "float64"], mean=[100])
def torch_layer_norm(draw: Draw, dtype: str, mean: int) -> Call:
    x = draw(3, 37, low=mean - 2, high=mean + 2, dtype=dtype)
    return call("F.layer_norm", x, (37,), draw(37, dtype=dtype), draw(37, dtype=dtype))
