"""The kinds of operator that round alike, and measures of the sums inside them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from harness.tensors import Array


class Kind(Enum):
    MOVE = auto()  # copies elements
    EXACT = auto()  # selects, compares or jumps: noise would let a wrong tie or edge through
    ROUNDED = auto()  # one correctly rounded operation
    SMOOTH = auto()  # a function that libraries approximate
    SUM = auto()  # a sum of operands or of their products
    STATISTIC = auto()  # has such a sum inside: norms, products, recurrences
    SOFTMAX = auto()  # has a sum of positive terms inside, so nothing cancels
    INTERPOLATION = auto()  # of its first operand, at rounded coordinates


Terms = Callable[[Sequence[Any], Any], float]  # from the operands and the first result
Magnitude = Callable[[Sequence[Any], Any], Array | float]  # from the same


def reduced(operands: Sequence[Array], result: Array) -> float:
    """The number of terms where each element of the first operand goes into one of the result."""
    return operands[0].size / max(result.size, 1)


def longest_axis(operands: Sequence[Any], _: Array) -> float:
    return max((size for operand in operands for size in getattr(operand, "shape", ())), default=1)


@dataclass(frozen=True)
class Rule:
    kind: Kind
    terms: Terms = reduced  # how many are summed for one element
    cancels: Magnitude | None = None  # how large the numbers are that cancel inside it, by its definition
    palette: int | None = None  # the operand that a sum picks its terms from, so that they repeat


# The angles grow with the length, and their rounding with them.
FOURIER = Rule(Kind.STATISTIC, lambda operands, result: longest_axis(operands, result) ** 2)


GELU = Rule(Kind.SMOOTH, cancels=lambda operands, _: np.abs(operands[0]))  # x * (1 + erf) / 2


def log_of_sum(terms: Terms) -> Rule:
    """A sum that is near 1 has an error of an ULP of 1, which its tiny logarithm keeps."""
    return Rule(Kind.SOFTMAX, terms, lambda *_: 1.0)


def class_loss(kind: Kind, cancels: Magnitude | None = None) -> Rule:
    """From scores, labels and class weights. It sums a loss and a weight for each label."""

    def terms(operands: Sequence[Any], result: Array) -> float:
        return max(longest_axis(operands, result), reduced(operands[1:], result))

    return Rule(kind, terms, cancels, palette=2)


def reduction(axes: Callable[[Sequence[Any]], Sequence[int] | None], *, mean: bool) -> Rule:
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

    return Rule(Kind.SUM, reduced, peak)


def running_sum(axis: Callable[[Sequence[Any]], int], *, reverse: bool = False) -> Rule:
    """Each element has the errors of the largest sum before it."""

    def terms(operands: Sequence[Any], result: Array) -> float:
        return int(result.shape[axis(operands)]) if result.ndim else 1

    def peak(operands: Sequence[Any], result: Array) -> Array | float:
        if result.ndim == 0:
            return 0.0
        along = axis(operands)
        flipped = (along,) if reverse else ()
        return np.flip(np.maximum.accumulate(np.flip(np.abs(result), flipped), along), flipped)

    return Rule(Kind.SUM, terms, peak)
