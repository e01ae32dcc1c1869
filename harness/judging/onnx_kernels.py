"""Operators that onnx.reference, in one of the pinned versions, gets wrong or computes in float32."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from harness.judging import onnx_windows
from harness.judging.onnx_rules import Attributes
from harness.tensors import Array

Kernel = Callable[..., Any]  # from the attributes and the inputs to an output, or a tuple of them

_EPSILON = float(np.float32(1e-5))
_erf = np.vectorize(math.erf, otypes=[np.float64])
_erfc = np.vectorize(math.erfc, otypes=[np.float64])


def find(operator: str, attributes: Attributes, opset: int, outputs: int) -> Kernel | None:
    match operator:
        case "Resize":
            return onnx_windows.resize if opset >= 11 else onnx_windows.upsample
        case "MaxPool" if outputs == 1:
            return onnx_windows.max_pool
        case "BatchNormalization" if outputs == 1 and not attributes.get("training_mode"):
            return _batch_normalization
        case "Softmax" | "LogSoftmax" | "Hardmax":
            return _rowwise(operator, opset)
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


def _lrn(attributes: Attributes, x: Array) -> Any:
    size = attributes["size"]
    padded = np.pad(x * x, [(0, 0), ((size - 1) // 2, size // 2)] + [(0, 0)] * (x.ndim - 2))
    squares = sum(padded[:, at : at + x.shape[1]] for at in range(size))
    alpha = attributes.get("alpha", float(np.float32(1e-4)))
    return x / (attributes.get("bias", 1.0) + alpha / size * squares) ** attributes.get("beta", 0.75)


def _lp_normalization(attributes: Attributes, x: Array) -> Any:
    norm = np.linalg.norm(x, attributes.get("p", 2), attributes.get("axis", -1), keepdims=True)
    return np.where(norm == 0, 0, x / norm)


def _scatter(attributes: Attributes, x: Array, indices: Array, updates: Array) -> Array:
    places = list(np.indices(indices.shape))
    places[attributes.get("axis", 0)] = indices
    result = x.copy()
    result[tuple(places)] = updates
    return result


def _sigmoid(x: Array) -> Any:
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))


def _gelu(attributes: Attributes, x: Array) -> Any:
    if attributes.get("approximate") == "tanh":
        return x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))
    return x * _erfc(-x / math.sqrt(2)) / 2


def _elu(x: Array, alpha: float, width: float = 1.0) -> Any:
    return np.where(x > 0, x, alpha * np.expm1(x / width))


_KERNELS: dict[str, Kernel] = {
    "AveragePool": onnx_windows.average_pool,
    "Celu": lambda a, x: _elu(x, a.get("alpha", 1.0), a.get("alpha", 1.0)),
    "Elu": lambda a, x: _elu(x, a.get("alpha", 1.0)),
    "Erf": lambda _, x: _erf(x).astype(x.dtype),
    "Gelu": _gelu,
    "GlobalMaxPool": lambda _, x: x.max(tuple(range(2, x.ndim)), keepdims=True),
    "GroupNormalization": _group_normalization,
    "LRN": _lrn,
    "LayerNormalization": _layer_normalization,
    "LpNormalization": _lp_normalization,
    "LpPool": onnx_windows.lp_pool,
    "Mish": lambda _, x: x * np.tanh(np.logaddexp(x, 0)),
    "RMSNormalization": _rms_normalization,
    "Scatter": _scatter,
    "Selu": lambda a, x: a.get("gamma", 1.0507010221481323) * _elu(x, a.get("alpha", 1.6732631921768188)),
    "Sigmoid": lambda _, x: _sigmoid(x),
    "Softplus": lambda _, x: np.logaddexp(x, 0),
    "Upsample": onnx_windows.upsample,
}
