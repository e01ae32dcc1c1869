"""Ties whose outcome is specified: halves in rounding, and equal elements in an order."""

from __future__ import annotations

from typing import Any

import numpy as np

from harness.suites.scripts import Call, call
from harness.suites.sweeps.graphs import Op, const, op
from harness.suites.sweeps.grids import BOTH, Draw, sweep
from harness.tensors import Array

HALVES = [-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 3.5, 0.49999997, 1022.5, 1023.5]


def tied(draw: Draw) -> Array:
    return draw.among([1, 2, 3], 5, 19)


@sweep("round/onnx/ties", dtype=["float16", "float32", "float64"])
def onnx_round(draw: Draw, dtype: str) -> Op:
    return op("Round", np.array(HALVES, dtype))


@sweep("round/torch/ties", dtype=["float16", "float32", "float64"])
def torch_round(draw: Draw, dtype: str) -> Call:
    return call("torch.round", np.array(HALVES, dtype))


@sweep("quantize-linear/onnx/ties", dtype=["int8", "uint8"], zero_point=[0, 3])
def quantize(draw: Draw, dtype: str, zero_point: int) -> Op:
    return op("QuantizeLinear", np.array(HALVES, "float32") / 2, const(0.5), const(zero_point, dtype))


@sweep("{operator}/onnx/ties", operator=["ArgMax", "ArgMin"], axis=[0, 1], select_last_index=BOTH)
@sweep("{operator}/onnx/ties", operator=["Hardmax"], axis=[0, 1])
def onnx_extreme(draw: Draw, operator: str, **attributes: Any) -> Op:
    return op(operator, tied(draw), **attributes)


@sweep("top-k/onnx/ties", largest=BOTH, k=[1, 7, 19])
def top_k(draw: Draw, largest: bool, k: int) -> Op:
    return op("TopK", tied(draw), const([k]), largest=largest, outputs=2)


@sweep("{operator}/torch/ties", operator=["torch.argmax", "torch.argmin", "torch.max", "torch.min"], dim=[1])
@sweep("{operator}/torch/ties", operator=["torch.argsort", "torch.sort"], stable=[True], descending=BOTH)
def torch_order(draw: Draw, operator: str, **options: Any) -> Call:
    return call(operator, tied(draw), **options)


@sweep("bucketize/torch/ties", right=BOTH)
def bucketize(draw: Draw, right: bool) -> Call:
    return call("torch.bucketize", tied(draw), np.array([1, 2, 2, 3], "float32"), right=right)


@sweep("{operator}/onnx/ties", operator=["ThresholdedRelu"], alpha=[2.0])
@sweep("{operator}/onnx/ties", operator=["Shrink"], lambd=[2.0])
def on_the_threshold(draw: Draw, operator: str, **attributes: Any) -> Op:
    return op(operator, tied(draw), **attributes)
