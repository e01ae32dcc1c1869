"""The kinds of operator that round alike, and measures of the sums inside them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from harness.tensors import Array


class RoundingKind(Enum):
    """A class of operators that commit the same sort of rounding error."""

    MOVE = auto()  # copies elements
    SELECT = auto()  # picks an operand's element or a bound by size, so a zero may come out with either sign
    EXACT = auto()  # compares or jumps: noise would let a wrong tie or edge through
    ROUNDED = auto()  # one correctly rounded operation
    SMOOTH = auto()  # a function that libraries approximate
    SUM = auto()  # a sum of operands or of their products
    STATISTIC = auto()  # has such a sum inside: norms, products, recurrences
    SOFTMAX = auto()  # has a sum of positive terms inside, so nothing cancels
    INTERPOLATION = auto()  # of its first operand, at rounded coordinates

    @property
    def only_picks(self) -> bool:
        """Whether each element of the result is taken as it is, and not computed."""
        return self in (RoundingKind.MOVE, RoundingKind.SELECT)

    @property
    def has_sum(self) -> bool:
        return self in (RoundingKind.SUM, RoundingKind.STATISTIC, RoundingKind.SOFTMAX)

    @property
    def is_exact(self) -> bool:
        return self.only_picks or self is RoundingKind.EXACT


Terms = Callable[[Sequence[Any], Any], float]  # from the operands and the first result
Magnitude = Callable[[Sequence[Any], Any], Array | float]  # from the same


def reduced(operands: Sequence[Array], result: Array) -> float:
    """The number of terms where each element of the first operand goes into one of the result."""
    return operands[0].size / max(result.size, 1)


def longest_axis(operands: Sequence[Any], _: Array) -> float:
    return max((size for operand in operands for size in getattr(operand, "shape", ())), default=1)


def inner_dimension(operands: Sequence[Array], result: Array) -> float:
    """Of a matrix product, whichever operand is transposed. Batches count as rows and columns do."""
    batches = math.prod(result.shape[:-2]) if min(operands[0].ndim, operands[1].ndim) > 2 else 1
    return math.sqrt(operands[0].size * operands[1].size / max(result.size * batches, 1))


@dataclass(frozen=True)
class OperatorRule:
    """The model of one operator's rounding error."""

    kind: RoundingKind
    terms: Terms = reduced  # how many are summed for one element
    cancels: Magnitude | None = None  # how large the numbers are that cancel inside it, by its definition
    lookup_operand: int | None = None  # the operand that a sum picks its terms from, so that they repeat


# For an operator of which nothing is known, and which may hide a sum.
UNKNOWN = OperatorRule(RoundingKind.STATISTIC, longest_axis)

# The angles grow with the length, and their rounding with them.
FOURIER = OperatorRule(RoundingKind.STATISTIC, lambda operands, result: longest_axis(operands, result) ** 2)


GELU = OperatorRule(RoundingKind.SMOOTH, cancels=lambda operands, _: np.abs(operands[0]))  # x * (1 + erf) / 2


def convolution(channel_axis: int) -> OperatorRule:
    """`channel_axis` is the axis of the weights that runs over the result's channels."""
    return OperatorRule(RoundingKind.SUM, lambda x, _: x[1].size / max(x[1].shape[channel_axis], 1))


def batch_norm(*, training: bool) -> OperatorRule:
    def terms(operands: Sequence[Array], _: Array) -> float:
        x = operands[0]
        return math.prod(x.shape[:1] + x.shape[2:]) if training else 1

    return OperatorRule(RoundingKind.STATISTIC, terms)


def log_of_sum(terms: Terms) -> OperatorRule:
    """A sum that is near 1 has an error of an ULP of 1, which its tiny logarithm keeps."""
    return OperatorRule(RoundingKind.SOFTMAX, terms, lambda *_: 1.0)


def class_loss(kind: RoundingKind, cancels: Magnitude | None = None) -> OperatorRule:
    """From scores, labels and class weights. It sums a loss and a weight for each label."""

    def terms(operands: Sequence[Any], result: Array) -> float:
        return max(longest_axis(operands, result), reduced(operands[1:], result))

    return OperatorRule(kind, terms, cancels, lookup_operand=2)


def reduction(axes: Callable[[Sequence[Any]], Sequence[int] | None], *, mean: bool) -> OperatorRule:
    """A sum over `axes`, or over all. Terms in order, as a wave's, make it far larger on the way."""

    def peak(operands: Sequence[Any], result: Array) -> Array | float:
        x = operands[0]
        if x.size <= result.size or result.size == 0:
            return 0.0
        summed = list(axes(operands) or range(x.ndim))
        rows = np.moveaxis(x, sorted(axis % x.ndim for axis in summed), range(-len(summed), 0))
        partial = rows.reshape(result.size, -1).cumsum(axis=1)
        return np.asarray(
            np.abs(partial).max(axis=1).reshape(result.shape) / (partial.shape[1] if mean else 1)
        )

    return OperatorRule(RoundingKind.SUM, reduced, peak)


def running_sum(axis: Callable[[Sequence[Any]], int], *, reverse: bool = False) -> OperatorRule:
    """Each element has the errors of the largest sum before it."""

    def terms(operands: Sequence[Any], result: Array) -> float:
        return int(result.shape[axis(operands)]) if result.ndim else 1

    def peak(operands: Sequence[Any], result: Array) -> Array | float:
        if result.ndim == 0:
            return 0.0
        along = axis(operands)
        flipped = (along,) if reverse else ()
        return np.flip(np.maximum.accumulate(np.flip(np.abs(result), flipped), along), flipped)

    return OperatorRule(RoundingKind.SUM, terms, peak)
