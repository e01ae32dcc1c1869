"""Activations with extreme parameters, and on inputs where a naive formula cancels or overflows."""

from __future__ import annotations

from typing import Any

import numpy as np

from harness.suites.scripts import Call, call
from harness.suites.sweeps.graphs import Op, const, op
from harness.suites.sweeps.grids import Draw, sweep
from harness.suites.sweeps.operators import SOFTMAXES, along
from harness.tensors import Array

EXTREMES = (0.0, 1e-30, -3.0, 1e30, -1.8e38)
RANGES = {"ordinary": 1.5, "near-zero": 1e-4}
FAR = {"wide": 30.0, "past-exp-overflow": 200.0}


def spread(draw: Draw, limit: float) -> Array:
    return draw(3, 37, low=-limit, high=limit)


@sweep("{operator}/onnx", operator=["Elu", "HardSigmoid", "LeakyRelu", "Selu"], alpha=EXTREMES, values=RANGES)
@sweep("{operator}/onnx", operator=["ThresholdedRelu"], alpha=EXTREMES)
@sweep("{operator}/onnx", operator=["Celu"], alpha=[1e-30, 0.5, 1e30])
@sweep("{operator}/onnx", operator=["Selu"], gamma=[1e-30, 1e30])
@sweep("{operator}/onnx", operator=["HardSigmoid"], beta=[-1e30, 0.0, 1e30])
@sweep("{operator}/onnx", operator=["Shrink"], lambd=[0.0, 1e30], bias=[0.0, -1e30])
@sweep(
    "{operator}/onnx",
    operator=["Elu", "Erf", "HardSwish", "Mish", "Selu", "Sigmoid", "Softplus", "Softsign", "Tanh"],
    values=FAR,
)
@sweep("{operator}/onnx", operator=["Gelu"], opset=[20], approximate=["none", "tanh"], values=FAR)
def onnx_activation(draw: Draw, operator: str, values: float = 1.5, **attributes: Any) -> Op:
    return op(operator, spread(draw, values), **attributes)


@sweep("prelu/onnx", slope=[1e-30, -3.0, 1e30], shape=[(1,), (3, 1), (37,)])
def onnx_prelu(draw: Draw, slope: float, shape: tuple[int, ...]) -> Op:
    return op("PRelu", draw(2, 3, 37), draw(*shape, low=0.5, high=1) * np.float32(slope))


BOUNDS = {
    "crossed": (1.0, -1.0),
    "equal": (0.5, 0.5),
    "infinite": (-np.inf, np.inf),
    "min-only": (0.0, None),
    "max-only": (None, -1e30),
}


@sweep("clip/onnx", bounds=BOUNDS)
def onnx_clip(draw: Draw, bounds: tuple[float | None, float | None]) -> Op:
    return op("Clip", spread(draw, 2), *(None if bound is None else const(bound) for bound in bounds))


@sweep("clip/torch", bounds=BOUNDS)
def torch_clip(draw: Draw, bounds: tuple[float | None, float | None]) -> Call:
    return call("torch.clamp", spread(draw, 2), *bounds)


@sweep("{operator}/torch", operator=["F.elu"], alpha=EXTREMES, values=RANGES)
@sweep("{operator}/torch", operator=["F.celu"], alpha=[1e-30, -3.0, 1e30])
@sweep("{operator}/torch", operator=["F.leaky_relu"], negative_slope=[1e-30, 3.0, -1.8e38])
@sweep("{operator}/torch", operator=["F.softplus"], beta=[1e-3, 1.0, 50.0], threshold=[1.0, 20.0])
@sweep("{operator}/torch", operator=["F.softshrink", "F.hardshrink"], lambd=[0.0, 1e30])
@sweep("{operator}/torch", operator=["F.hardtanh"], min_val=[-1e38, 0.25], max_val=[1e38])
@sweep("{operator}/torch", operator=["F.threshold"], threshold=[0.5], value=[-1e38])
@sweep("{operator}/torch", operator=["F.gelu"], approximate=["none", "tanh"], values={"wide": FAR["wide"]})
@sweep(
    "{operator}/torch",
    operator=["F.hardswish", "F.logsigmoid", "F.mish", "F.selu", "F.silu", "F.softplus", "torch.sigmoid"],
    values={"past-exp-overflow": FAR["past-exp-overflow"]},
)
def torch_activation(draw: Draw, operator: str, values: float = 1.5, **options: Any) -> Call:
    return call(operator, spread(draw, values), **options)


@sweep("{operator}/onnx", operator=[*SOFTMAXES, "ReduceLogSumExp"], offset=[-1e4, 100.0, 1e4])
def onnx_shifted(draw: Draw, operator: str, offset: float) -> Op:
    return along(operator, draw(3, 37, low=offset - 5, high=offset + 5), 1)


@sweep(
    "{operator}/torch", operator=["torch.softmax", "torch.log_softmax", "torch.logsumexp"], offset=[-1e4, 1e4]
)
def torch_shifted(draw: Draw, operator: str, offset: float) -> Call:
    return call(operator, draw(3, 37, low=offset - 5, high=offset + 5), 1)
