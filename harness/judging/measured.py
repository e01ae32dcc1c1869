"""A tolerance for models that nothing else can judge, from the rounding that they are measured to commit.

The inputs are scaled down in small equal steps. A smooth function then moves along a line, and what is left
in its second differences is its rounding. Scaling keeps ties and signs, and the inputs themselves are not
among the points, so an edge that they stand on excuses nothing.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from harness import tensors
from harness.judging import floats, tolerance
from harness.judging.arbiter import FEW_ULP, MARGIN, NoArbiter, attempting
from harness.judging.floats import DType
from harness.tensors import FLOATS, Array, Outputs

Evaluate = Callable[[dict[str, Array]], Any]  # gives arrays in any nesting

_POINTS = 24
_LIBRARY = 1e-5  # of a float32 value: what may be lost where no input can be varied
_DIGITS_KEPT = 0.6  # as a share. A float32 result that was computed in float16 keeps only half
_LONG_SUM = 64  # times the reference's own noise: a sequential sum loses that much more than a pairwise one


class MeasuredRounding:
    """A `Tolerance` from the noise that both sides show on scaled inputs. It runs them only when asked."""

    def __init__(
        self, inputs: Mapping[str, Array], tvm: Evaluate, reference: Evaluate, coarsest: DType | None
    ) -> None:
        """`coarsest` is the least precise float that the model computes in, if its outputs hide it."""
        self._inputs = inputs
        self._tvm = tvm
        self._reference = reference
        self._coarsest = coarsest
        self._along = functools.cache(self._outputs_along)

    def __call__(self, position: int, actual: Array, reference: Array) -> Array:
        if actual.dtype not in FLOATS:
            return np.zeros(actual.shape, bool)
        epsilon = max(floats.epsilon(dtype) for dtype in (actual.dtype, self._coarsest) if dtype is not None)
        truth = floats.widen(reference)
        share = max(FEW_ULP * epsilon, _LIBRARY * min(1, epsilon / floats.epsilon(np.dtype("float32"))))
        least = share * np.abs(truth)
        if (explained := tolerance.within(actual, truth, least)).all():
            return explained
        ours = self._noise(self._tvm, position, truth, epsilon)
        theirs = self._noise(self._reference, position, truth, epsilon)
        # Noise that costs more digits is a fault, unless the reference is that sensitive too.
        most = np.maximum(
            epsilon**_DIGITS_KEPT * floats.largest(truth), _LONG_SUM * np.median(theirs, axis=0)
        )
        measured = MARGIN * np.maximum(ours.max(axis=0), theirs.max(axis=0))
        return tolerance.within(actual, truth, least + np.minimum(measured, most))

    def _noise(self, evaluate: Evaluate, position: int, like: Array, epsilon: float) -> Array:
        """The size of each second difference. One that fails, or changes the shape, earns no allowance."""
        missing = np.full(like.shape, np.nan)
        line = [each[position] if position < len(each) else None for each in self._along(evaluate, epsilon)]
        values = [
            missing if item is None or item.shape != like.shape else floats.widen(item) for item in line
        ]
        return np.asarray(np.nan_to_num(np.abs(np.diff(values, n=2, axis=0)), nan=0, posinf=0))

    def _outputs_along(self, evaluate: Evaluate, epsilon: float) -> list[Outputs]:
        step = math.sqrt(epsilon) / 7  # far above a rounding error, and its square is far below
        return [self._outputs(evaluate, 1 - point * step) for point in range(1, _POINTS + 1)]

    def _outputs(self, evaluate: Evaluate, factor: float) -> Outputs:
        with suppress(NoArbiter), attempting("the model"):  # it may well refuse inputs that are not its own
            return tensors.outputs_of(evaluate(self._scaled(factor)))
        return []

    def _scaled(self, factor: float) -> dict[str, Array]:
        return {
            name: np.asarray(floats.widen(array) * factor).astype(array.dtype)
            if array.dtype in FLOATS
            else array
            for name, array in self._inputs.items()
        }
