"""Negative axes and indices, and bounds past the end."""

from __future__ import annotations

from typing import Any

import numpy as np

from harness.suites.scripts import Call, call
from harness.suites.sweeps.graphs import Op, const, op
from harness.suites.sweeps.grids import BOTH, Draw, sweep
from harness.suites.sweeps.operators import REDUCTIONS, SOFTMAXES, along, domain

INT64_MAX = 2**63 - 1

# start, stop and step on an axis of 7.
SLICES = {
    "from-the-end": (-5, -1, 1),
    "past-both-ends": (-100, 100, 2),
    "to-int64-max": (2, INT64_MAX, 3),
    "crossed": (5, 2, 1),
}
BACKWARDS = {
    "reversed": (-1, -INT64_MAX - 1, -1),
    "back-from-past-the-end": (100, 1, -2),
    "back-crossed": (1, 4, -1),
}


@sweep("{operator}/onnx", operator=[*REDUCTIONS, *SOFTMAXES, "ArgMax", "ArgMin", "Hardmax"], axis=[-1, -3])
@sweep(
    "{operator}/onnx", operator=["Concat", "CumSum", "Flatten", "Split", "TopK", "Unsqueeze"], axis=[-1, -3]
)
def onnx_axis(draw: Draw, operator: str, axis: int) -> Op:
    low, high = domain(operator)
    return along(operator, draw(4, 3, 6, low=low, high=high), axis)


@sweep("{operator}/onnx", opset=[11], operator=SOFTMAXES, axis=[-2, 0])
def flattening_softmax(draw: Draw, opset: int, operator: str, axis: int) -> Op:
    """Before opset 13 these work over all the axes from `axis` on."""
    return op(operator, draw(4, 3, 6), axis=axis, opset=opset)


@sweep(
    "{operator}/onnx",
    operator=["ReduceMax", "ReduceMean", "ReduceSum"],
    axes={"-1,0": [-1, 0]},
    keepdims=BOTH,
)
@sweep("{operator}/onnx", operator=["ReduceMax", "ReduceSum"], axes={"none": []}, noop_with_empty_axes=BOTH)
def several_axes(draw: Draw, operator: str, axes: list[int], **attributes: Any) -> Op:
    return op(operator, draw(4, 3, 6), const(axes, "int64"), **attributes)


@sweep("cum-sum/onnx", axis=[-2], exclusive=BOTH, reverse=BOTH)
def cumulative(draw: Draw, axis: int, **attributes: Any) -> Op:
    return op("CumSum", draw(4, 3, 6), const(axis), **attributes)


@sweep(
    "{operator}/torch",
    operator=[
        "torch.argmax",
        "torch.cumsum",
        "torch.mean",
        "torch.prod",
        "torch.softmax",
        "torch.unbind",
        "torch.unsqueeze",
        "torch.var",
    ],
    axis=[-3],
)
def torch_axis(draw: Draw, operator: str, axis: int) -> Call:
    return call(operator, draw(4, 3, 6), axis)


@sweep("slice/onnx", bounds=SLICES | BACKWARDS, given=["constant", "at-run-time"])
def onnx_slice(draw: Draw, bounds: tuple[int, int, int], given: str) -> Op:
    start, stop, step = (const([bound]) if given == "constant" else np.array([bound]) for bound in bounds)
    return op("Slice", draw(3, 7), start, stop, const([-1]), step)


@sweep("slice/torch", bounds=SLICES)
def torch_slice(draw: Draw, bounds: tuple[int, int, int]) -> Call:
    return call("[]", draw(3, 7), (..., slice(*bounds)))


SIGNS = {"negative": (-5, 0), "mixed": (-5, 5)}


@sweep(
    "{operator}/onnx",
    operator=["Gather", "GatherElements"],
    axis=[0, -1],
    indices=SIGNS,
    dtype=["int32", "int64"],
)
def gather(draw: Draw, operator: str, axis: int, indices: tuple[int, int], dtype: str) -> Op:
    return op(operator, draw(5, 5), draw(5, 5, low=indices[0], high=indices[1], dtype=dtype), axis=axis)


@sweep("gather-nd/onnx", batch_dims=[0, 1], indices=SIGNS)
def gather_nd(draw: Draw, batch_dims: int, indices: tuple[int, int]) -> Op:
    return op(
        "GatherND",
        draw(5, 5, 5),
        draw(5, 2, low=indices[0], high=indices[1], dtype="int64"),
        batch_dims=batch_dims,
    )


@sweep(
    "{operator}/onnx/negative-indices",
    operator=["ScatterElements", "ScatterND"],
    reduction=["none", "add", "mul", "max", "min"],
)
def scatter(draw: Draw, operator: str, reduction: str) -> Op:
    # Only a reduction may name a place twice.
    places = np.array([[-1], [1], [-5 if reduction == "none" else 4]])
    indices = places if operator == "ScatterND" else places.repeat(4, axis=1)
    return op(operator, draw(5, 4), indices, draw(3, 4), reduction=reduction)


@sweep("one-hot/onnx", axis=[0, -1], indices=SIGNS)
def one_hot(draw: Draw, axis: int, indices: tuple[int, int]) -> Op:
    return op(
        "OneHot",
        draw(2, 6, low=indices[0], high=indices[1], dtype="int64"),
        const(5),
        const([-1.0, 3.0]),
        axis=axis,
    )


@sweep("index/torch", axis=[0, 1], indices=SIGNS)
def torch_index(draw: Draw, axis: int, indices: tuple[int, int]) -> Call:
    return call(
        "[]", draw(5, 5), (*[slice(None)] * axis, draw(7, low=indices[0], high=indices[1], dtype="int64"))
    )


@sweep("index-put/torch/negative-indices", accumulate=BOTH)
def torch_index_put(draw: Draw, accumulate: bool) -> Call:
    return call("torch.index_put", draw(5, 4), (np.array([-1, 1, -5]),), draw(3, 4), accumulate)


@sweep("roll/torch", shift=[-2, 9])
def torch_roll(draw: Draw, shift: int) -> Call:
    return call("torch.roll", draw(3, 7), shift, -1)


@sweep("pad/onnx", mode=["constant", "edge", "reflect", "wrap"], pads={"uneven": (3, 1), "one-side": (0, 2)})
@sweep("pad/onnx", mode=["constant"], pads={"negative": (-1, -2), "mixed": (-2, 3)})
def onnx_pad(draw: Draw, mode: str, pads: tuple[int, int]) -> Op:
    return op("Pad", draw(2, 3, 7), const(pads), const(1.5), const([-1]), mode=mode, opset=19)


@sweep("pad/torch", mode=["constant", "replicate", "reflect", "circular"], pads={"uneven": (3, 1)})
@sweep("pad/torch", mode=["constant"], pads={"mixed": (-2, 3)})
def torch_pad(draw: Draw, mode: str, pads: tuple[int, int]) -> Call:
    return call("F.pad", draw(2, 3, 7), pads, mode)


@sweep("trilu/onnx", upper=BOTH, k=[-9, -1, 9])
def trilu(draw: Draw, upper: bool, k: int) -> Op:
    return op("Trilu", draw(2, 4, 5), const(k), upper=upper)
