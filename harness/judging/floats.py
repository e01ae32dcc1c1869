"""What the judge needs to know of each floating-point format."""

from __future__ import annotations

from functools import cache
from typing import Any

import ml_dtypes
import numpy as np

from harness.tensors import FLOATS, Array

DType = np.dtype[Any]

_limits: Any = ml_dtypes.finfo  # NumPy's does not know bfloat16


@cache
def epsilon(dtype: DType) -> float:
    return float(_limits(dtype).eps)


@cache
def smallest(dtype: DType) -> float:
    """The smallest positive number, a subnormal one."""
    return float(_limits(dtype).smallest_subnormal)


def widen(values: Array) -> Array:
    """Floats as float64. Integers stay as they are: float64 does not hold every int64."""
    return np.asarray(values, np.float64) if values.dtype in FLOATS else values


def rounded(values: Array, dtype: DType) -> Array:
    """The nearest numbers of `dtype`, as float64."""
    return np.asarray(values).astype(dtype).astype(np.float64)


def ulp(values: Array | float, dtype: DType) -> Array:
    """The spacing of `dtype` at each value; its smallest where the value is not finite."""
    size = np.where(np.isfinite(values), np.abs(values), 0.0)
    spacing = np.where(size == 0, 0.0, np.ldexp(epsilon(dtype), np.frexp(size)[1] - 1))
    return np.asarray(np.maximum(spacing, smallest(dtype)))


def largest(values: Array) -> float:
    """The largest finite magnitude, or 0."""
    return float(np.max(np.abs(values), where=np.isfinite(values), initial=0))
