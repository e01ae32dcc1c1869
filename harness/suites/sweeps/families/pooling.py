"""Pooling in one to three dimensions: ceil_mode, padding, dilation, count_include_pad and divisor."""

from __future__ import annotations

from typing import Any

from harness.suites.scripts import Call, call
from harness.suites.sweeps.graphs import Op, op
from harness.suites.sweeps.grids import BOTH, Draw, sweep
from harness.tensors import Array

DIMS = (1, 2, 3)
PADS = {"none": (0, 0), "both": (1, 1), "before": (2, 0)}
EVEN_PADS = {name: PADS[name] for name in ("none", "both")}


def image(draw: Draw, dims: int) -> Array:
    """Mostly negative, so that zeros in the padding would win a maximum.

    With a window of 3 and a stride of 2, ceil_mode adds a window to the even sizes and none to the odd one.
    """
    return draw(1, 2, *[6, 7, 8][-dims:], low=-3, high=1)


@sweep(
    "{operator}/onnx", operator=["AveragePool"], dims=DIMS, ceil_mode=BOTH, pad=PADS, count_include_pad=BOTH
)
@sweep("{operator}/onnx", operator=["AveragePool"], dims=DIMS, ceil_mode=BOTH, pad=EVEN_PADS, dilation=[2])
@sweep("{operator}/onnx", operator=["MaxPool"], dims=DIMS, ceil_mode=BOTH, pad=PADS, dilation=[1, 2])
@sweep("{operator}/onnx", operator=["MaxPool"], dims=[1, 2], pad=EVEN_PADS, outputs=[2])
@sweep("{operator}/onnx", operator=["LpPool"], dims=DIMS, p=[1, 2], pad={"both": PADS["both"]})
def onnx_pool(
    draw: Draw, operator: str, dims: int, pad: tuple[int, int], dilation: int = 1, **options: Any
) -> Op:
    return op(
        operator,
        image(draw, dims),
        kernel_shape=[3] * dims,
        strides=[2] * dims,
        pads=[pad[0]] * dims + [pad[1]] * dims,
        dilations=[dilation] * dims if dilation > 1 else None,
        opset=19,
        **options,
    )


@sweep(
    "{operator}/onnx", operator=["AveragePool", "MaxPool"], dims=DIMS, auto_pad=["SAME_UPPER", "SAME_LOWER"]
)
def automatic_padding(draw: Draw, operator: str, dims: int, auto_pad: str) -> Op:
    return op(operator, image(draw, dims), kernel_shape=[3] * dims, strides=[2] * dims, auto_pad=auto_pad)


@sweep("{operator}/onnx", operator=["GlobalAveragePool", "GlobalMaxPool"], dims=DIMS)
def global_pool(draw: Draw, operator: str, dims: int) -> Op:
    return op(operator, image(draw, dims))


@sweep("avg-pool/torch", dims=DIMS, ceil_mode=BOTH, padding=[0])
@sweep("avg-pool/torch", dims=DIMS, ceil_mode=BOTH, padding=[1], count_include_pad=BOTH)
@sweep("avg-pool/torch", dims=[2, 3], ceil_mode=BOTH, padding=[0, 1], divisor_override=[5])
def torch_average(draw: Draw, dims: int, **options: Any) -> Call:
    return call(f"F.avg_pool{dims}d", image(draw, dims), 3, 2, **options)


@sweep("max-pool/torch", dims=DIMS, ceil_mode=BOTH, padding=[0, 1], dilation=[1, 2])
@sweep("max-pool/torch", dims=DIMS, return_indices=[True])
def torch_maximum(draw: Draw, dims: int, **options: Any) -> Call:
    return call(f"F.max_pool{dims}d", image(draw, dims), 3, 2, **options)


# ONNX says what becomes of such a window only from opset 22, so this is for torch alone.
@sweep(
    "{kind}-pool/torch",
    kind=["avg", "max"],
    dims=DIMS,
    last_window={"past-the-end": (1, 0, 4), "in-padding": (2, 1, 5)},
)
def dropped_window(draw: Draw, kind: str, dims: int, last_window: tuple[int, int, int]) -> Call:
    kernel, padding, size = last_window
    return call(f"F.{kind}_pool{dims}d", draw(1, 2, *[size] * dims), kernel, 2, padding, ceil_mode=True)


@sweep("adaptive-{kind}-pool/torch", kind=["avg"], dims=DIMS, size=[3, 11])
@sweep("adaptive-{kind}-pool/torch", kind=["max"], dims=[2], size=[3])
def adaptive(draw: Draw, kind: str, dims: int, size: int) -> Call:
    return call(f"F.adaptive_{kind}_pool{dims}d", image(draw, dims), size)
