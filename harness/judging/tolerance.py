"""The direct comparison of two tensors of one shape, which needs no arbiter."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from harness.judging import floats
from harness.judging.floats import DType
from harness.tensors import BFLOAT16, FLOATS, Array

# Says where rounding explains a difference that no arbiter can judge, from an output's position, TVM's values
# and the reference's. It is asked only when they fail the direct comparison.
Tolerance = Callable[[int, Array, Array], Array]

# (rtol, atol) of torch.testing, but for float64: its 1e-7 would pass a result computed in float32.
_DIRECT: dict[DType, tuple[float, float]] = {
    np.dtype("float16"): (1e-3, 1e-5),
    BFLOAT16: (1.6e-2, 1e-5),
    np.dtype("float32"): (1.3e-6, 1e-5),
    np.dtype("float64"): (1e-10, 1e-10),
}
_STORED_RTOL = 1e-3  # what ONNX's own test runner asks of its stored outputs


def identical(values: Array, target: Array) -> Array:
    """Equal, with the sign of zero; any NaN equals any other."""
    if values.dtype not in FLOATS:
        return np.asarray((values == target) | ((values != values) & (target != target)))  # float8 has NaN
    values, target = floats.widen(values), floats.widen(target)
    same = (values == target) & (np.signbit(values) == np.signbit(target))
    return np.asarray(same | (np.isnan(values) & np.isnan(target)))


def within(values: Array, target: Array, distance: Array | float) -> Array:
    """No further apart than `distance`. NaN and each infinity match only themselves."""
    values, target = floats.widen(values), floats.widen(target)
    near = np.isfinite(values) & np.isfinite(target) & (np.abs(values - target) <= distance)
    return np.asarray(near | (values == target) | (np.isnan(values) & np.isnan(target)))


def agrees(values: Array, target: Array, *, exact: bool = False, stored: bool = False) -> Array:
    """Where `values` is within the direct tolerance of `target`, or the wider one of stored outputs."""
    if exact or values.dtype not in FLOATS:
        return identical(values, target)
    rtol, atol = _DIRECT[values.dtype]
    if stored:
        rtol = max(2 * rtol, _STORED_RTOL)
    wide = floats.widen(target)
    # A tensor of tiny numbers must not pass as zeros, and a huge element must not excuse the others.
    atol = max(atol * min(1.0, floats.largest(wide)), floats.smallest(values.dtype))
    return within(values, wide, atol + rtol * np.abs(wide))
