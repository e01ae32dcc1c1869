"""How a script that has no arbiter tells this wrong value from a right one."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from harness.results import Evidence
from harness.tensors import FLOATS

# Room for the rounding of a mended kernel, which the judge's direct tolerance leaves to the arbiter.
_ROOM = {"float16": 1e-2, "bfloat16": 5e-2, "float32": 1e-4, "float64": 1e-9}
_MARGIN = 4  # an element that the judge found wrong misses each of the two tolerances by this factor


@dataclass(frozen=True)
class Criterion:
    """The tolerances with which a reproducer compares an output."""

    rtol: float | None = None  # None: integers and booleans, which must be equal
    atol: float | None = None
    signed_zeros: bool = False
    only_at: tuple[tuple[int, ...], ...] = ()  # where the judge excused other elements that differ


def of(evidence: Evidence) -> Criterion:
    """As tolerant as rounding needs, but never so tolerant that one of the worst elements would pass."""
    only_at = tuple(item.index for item in evidence.worst) if evidence.wrong < evidence.differing else ()
    if (dtype := np.dtype(evidence.dtype)) not in FLOATS:
        return Criterion(only_at=only_at)
    # Each text is the shortest that gives its number back in the tensor's own dtype.
    pairs = [
        (float(dtype.type(float(item.tvm))), float(dtype.type(float(item.reference))))
        for item in evidence.worst
    ]
    finite = [(ours, theirs) for ours, theirs in pairs if math.isfinite(ours - theirs) and ours != theirs]
    rtol = _ROOM[evidence.dtype]
    atol = rtol * max((max(abs(theirs), min(abs(ours), 1)) for ours, theirs in finite), default=1)
    for ours, theirs in finite:
        share = abs(ours - theirs) / _MARGIN
        atol, rtol = min(atol, share), min(rtol, share / abs(theirs) if theirs else rtol)
    signed_zeros = any(ours == theirs == 0 for ours, theirs in pairs)
    return Criterion(float(f"{rtol:.1g}"), float(f"{atol:.1g}"), signed_zeros, only_at)
