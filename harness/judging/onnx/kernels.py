"""Operators that some pinned onnx.reference gets wrong, computes in float32 or runs too slowly."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from harness.judging.arbiter import NoArbiter
from harness.judging.onnx import recurrences as onnx_recurrences
from harness.judging.onnx import windows as onnx_windows
from harness.judging.onnx.rules import Attributes
from harness.tensors import Array

Kernel = Callable[..., Any]  # from the attributes and the inputs to an output, or a tuple of them

_EPSILON = float(np.float32(1e-5))
_REDUCTIONS: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
_erf = np.vectorize(math.erf, otypes=[np.float64])
_erfc = np.vectorize(math.erfc, otypes=[np.float64])


def find(operator: str, attributes: Attributes, opset: int, outputs: int) -> Kernel | None:
    match operator:
        case "Resize":
            return onnx_windows.resize if opset >= 11 else onnx_windows.upsample
        case "RoiAlign":
            # Before opset 16 it has no such attribute, and shifts nothing.
            older = {"coordinate_transformation_mode": "output_half_pixel"} if opset < 16 else {}
            return lambda given, *inputs: onnx_windows.roi_align({**given, **older}, *inputs)
        case "RNN" | "GRU" | "LSTM":
            return onnx_recurrences.kernel(operator)
        case "MaxPool" if outputs == 1:
            return onnx_windows.max_pool
        case "BatchNormalization" if outputs == 1 and not attributes.get("training_mode"):
            return _batch_normalization
        case "DequantizeLinear" if not attributes.get("block_size") and not attributes.get("output_dtype"):
            return _dequantize  # onnx.reference has none before opset 19
        case "Softmax" | "LogSoftmax" | "Hardmax":
            return _rowwise(operator, opset)
        case "Unique" if not attributes.get("sorted", 1):
            raise NoArbiter("onnx.reference does not keep the order of an unsorted Unique")
    return _KERNELS.get(operator)


def _rowwise(operator: str, opset: int) -> Kernel:
    def kernel(attributes: Attributes, x: Array) -> Any:
        if x.size == 0:
            return x
        rows, axis = x, attributes.get("axis", -1)
        if opset < 13:  # the input counts as a matrix, split at the axis
            rows, axis = x.reshape(math.prod(x.shape[: attributes.get("axis", 1)]), -1), 1
        if operator == "Hardmax":
            result = np.zeros_like(rows)
            np.put_along_axis(result, rows.argmax(axis, keepdims=True), 1, axis)
        else:
            shifted = rows - rows.max(axis, keepdims=True)
            total = np.exp(shifted).sum(axis, keepdims=True)
            result = np.exp(shifted) / total if operator == "Softmax" else shifted - np.log(total)
        return result.reshape(x.shape)

    return kernel


def _standardized(attributes: Attributes, x: Array, axis: int) -> tuple[Array, Array, Array]:
    axes = tuple(range(axis % x.ndim, x.ndim))
    mean = x.mean(axes, keepdims=True)
    inverse = 1 / np.sqrt(x.var(axes, keepdims=True) + attributes.get("epsilon", _EPSILON))
    return (x - mean) * inverse, mean, inverse


def _layer_normalization(attributes: Attributes, x: Array, scale: Array, bias: Array | None = None) -> Any:
    y, mean, inverse = _standardized(attributes, x, attributes.get("axis", -1))
    return y * scale + (0 if bias is None else bias), mean, inverse


def _rms_normalization(attributes: Attributes, x: Array, scale: Array) -> Any:
    axes = tuple(range(attributes.get("axis", -1) % x.ndim, x.ndim))
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + attributes.get("epsilon", _EPSILON)) * scale


def _group_normalization(attributes: Attributes, x: Array, scale: Array, bias: Array) -> Any:
    y = _standardized(attributes, x.reshape(len(x), attributes["num_groups"], -1), 2)[0]
    y = y.reshape(len(x), scale.size, -1)  # one scale for each group in opset 18, for each channel later
    return (y * scale[:, None] + bias[:, None]).reshape(x.shape)


def _batch_normalization(attributes: Attributes, x: Array, *parameters: Array) -> Any:
    scale, bias, mean, variance = (p.reshape(p.shape + (1,) * (x.ndim - 1 - p.ndim)) for p in parameters)
    return (x - mean) / np.sqrt(variance + attributes.get("epsilon", _EPSILON)) * scale + bias


def _dequantize(attributes: Attributes, x: Array, scale: Array, zero: Array | None = None) -> Any:
    along = [1] * x.ndim
    if scale.size > 1:
        along[attributes.get("axis", 1)] = -1
    offset = 0 if zero is None else zero.astype(np.float64).reshape(along)
    return (x.astype(np.float64) - offset) * scale.reshape(along)


def _matmul_integer(_: Attributes, a: Array, b: Array, a_zero: Any = None, b_zero: Any = None) -> Array:
    """NumPy has no fast product of integers, and float64 holds these exactly."""
    left, right = a.astype(np.float64), b.astype(np.float64)
    if a_zero is not None:
        left -= a_zero[:, None] if a_zero.ndim == 1 and a.ndim > 1 else a_zero  # one for each row
    if b_zero is not None:
        right -= b_zero
    return np.asarray(left @ right).astype(np.int64).astype(np.int32)


def _lrn(attributes: Attributes, x: Array) -> Any:
    size = attributes["size"]
    padded = np.pad(x * x, [(0, 0), ((size - 1) // 2, size // 2)] + [(0, 0)] * (x.ndim - 2))
    squares = sum(padded[:, at : at + x.shape[1]] for at in range(size))
    alpha = attributes.get("alpha", float(np.float32(1e-4)))
    return x / (attributes.get("bias", 1.0) + alpha / size * squares) ** attributes.get("beta", 0.75)


def _lp_normalization(attributes: Attributes, x: Array) -> Any:
    norm = np.linalg.norm(x, attributes.get("p", 2), attributes.get("axis", -1), keepdims=True)
    return np.where(norm == 0, 0, x / norm)


def _mean_variance_normalization(attributes: Attributes, x: Array) -> Any:
    axes = tuple(attributes.get("axes", (0, 2, 3)))
    return (x - x.mean(axes, keepdims=True)) / (x.std(axes, keepdims=True) + attributes.get("epsilon", 1e-9))


def _global_lp_pool(attributes: Attributes, x: Array) -> Any:
    p = attributes.get("p", 2)
    return (np.abs(x) ** p).sum(tuple(range(2, x.ndim)), keepdims=True) ** (1 / p)


def _gather_elements(attributes: Attributes, x: Array, indices: Array) -> Any:
    """The indices may be smaller than the data along any axis."""
    places = list(np.indices(indices.shape))
    places[attributes.get("axis", 0)] = indices
    return x[tuple(places)]


def _scatter(attributes: Attributes, x: Array, indices: Array, updates: Array) -> Array:
    places: list[Any] = list(np.indices(indices.shape))
    places[attributes.get("axis", 0)] = indices
    return _scattered(attributes, x, tuple(places), updates)


def _scatter_nd(attributes: Attributes, x: Array, indices: Array, updates: Array) -> Array:
    return _scattered(attributes, x, tuple(np.moveaxis(indices, -1, 0)), updates)


def _scattered(attributes: Attributes, x: Array, places: tuple[Array, ...], updates: Array) -> Array:
    result = x.copy()
    if attributes.get("reduction", "none") == "none":
        result[places] = updates
    else:
        _REDUCTIONS[attributes["reduction"]].at(result, places, updates)
    return result


def _one_hot(attributes: Attributes, indices: Array, depth: Array, values: Array) -> Array:
    count, wanted = int(depth.item()), indices.astype(np.int64)
    hot = np.where(wanted < 0, wanted + count, wanted)[..., None] == np.arange(count)
    return np.asarray(np.moveaxis(np.where(hot, values[1], values[0]), -1, attributes.get("axis", -1)))


def _top_k(attributes: Attributes, x: Array, k: Array | None = None) -> Any:
    """Among equal elements the lower index comes first."""
    axis = attributes.get("axis", -1)
    order = np.argsort(x, axis, kind="stable")
    if attributes.get("largest", 1):
        order = x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)
    order = order.take(np.arange(attributes["k"] if k is None else k.item()), axis)
    return np.take_along_axis(x, order, axis), order.astype(np.int64)


def _pad(
    attributes: Attributes, x: Array, pads: Any = None, value: Array | None = None, axes: Any = None
) -> Array:
    """Negative amounts crop."""
    amounts = np.reshape(attributes["pads"] if pads is None else pads, (2, -1)).T.tolist()
    widths, crops = [(0, 0)] * x.ndim, [slice(None)] * x.ndim
    for axis, (before, after) in zip(range(x.ndim) if axes is None else axes, amounts, strict=True):
        widths[axis] = max(before, 0), max(after, 0)
        crops[axis] = slice(max(-before, 0), min(after, 0) or None)
    if (mode := attributes.get("mode", "constant")) != "constant":
        return np.asarray(np.pad(x[tuple(crops)], widths, mode))
    fill = attributes.get("value", 0) if value is None or value.size == 0 else value.reshape(())
    return np.pad(x, widths, constant_values=fill)[tuple(crops)]


def _gelu(attributes: Attributes, x: Array) -> Any:
    if attributes.get("approximate") == "tanh":
        return x * onnx_recurrences.sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))
    return x * _erfc(-x / math.sqrt(2)) / 2


def _elu(x: Array, alpha: float, width: float = 1.0) -> Any:
    return np.where(x > 0, x, alpha * np.expm1(x / width))


_KERNELS: dict[str, Kernel] = {
    "AveragePool": onnx_windows.average_pool,
    "Celu": lambda a, x: _elu(x, a.get("alpha", 1.0), a.get("alpha", 1.0)),
    "Elu": lambda a, x: _elu(x, a.get("alpha", 1.0)),
    "Erf": lambda _, x: _erf(x).astype(x.dtype),
    "GatherElements": _gather_elements,
    "Gelu": _gelu,
    "GlobalLpPool": _global_lp_pool,
    "GlobalMaxPool": lambda _, x: x.max(tuple(range(2, x.ndim)), keepdims=True),
    "GroupNormalization": _group_normalization,
    "LRN": _lrn,
    "LayerNormalization": _layer_normalization,
    "LpNormalization": _lp_normalization,
    "LpPool": onnx_windows.lp_pool,
    "MatMulInteger": _matmul_integer,
    "Max": lambda _, *xs: functools.reduce(np.maximum, xs),
    "Mean": lambda _, *xs: functools.reduce(np.add, xs) / len(xs),
    "MeanVarianceNormalization": _mean_variance_normalization,
    "Min": lambda _, *xs: functools.reduce(np.minimum, xs),
    "Mish": lambda _, x: x * np.tanh(np.logaddexp(x, 0)),
    "Mod": lambda a, x, y: np.fmod(x, y) if a.get("fmod") else np.mod(x, y),
    "OneHot": _one_hot,
    "Pad": _pad,
    "RMSNormalization": _rms_normalization,
    "Scatter": _scatter,
    "ScatterElements": _scatter,
    "ScatterND": _scatter_nd,
    "Selu": lambda a, x: a.get("gamma", 1.0507010221481323) * _elu(x, a.get("alpha", 1.6732631921768188)),
    "Shape": lambda a, x: np.array(x.shape[a.get("start") : a.get("end")], np.int64),
    "Sigmoid": lambda _, x: onnx_recurrences.sigmoid(x),
    "Softplus": lambda _, x: np.logaddexp(x, 0),
    "Sum": lambda _, *xs: functools.reduce(np.add, xs),
    "TopK": _top_k,
    "Upsample": onnx_windows.upsample,
}
