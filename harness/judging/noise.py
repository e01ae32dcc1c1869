"""Evaluations in float64 that imitate the rounding of a correct implementation of each operator."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from harness.judging import floats
from harness.judging.floats import DType
from harness.judging.rules import OperatorRule, RoundingKind
from harness.tensors import FLOATS, Array

# As a share of a value. A float16 sum that loses more than a few times this is no longer "rounding".
_NOISE_LIMIT = 1 / 32
_SAMPLE = 4096
_TIES = 1  # terms that all meet a tie can err as if they were one term


@dataclass(frozen=True)
class Value:
    """Data with floats held as float64, and the float dtype that the model gives them, if any."""

    data: Any
    dtype: DType | None = None

    @staticmethod
    def of(array: Array) -> Value:
        return Value(floats.widen(array), array.dtype if array.dtype in FLOATS else None)

    @property
    def is_float(self) -> bool:
        return self.dtype is not None and isinstance(self.data, np.ndarray)

    def map_floats(self, change: Callable[[Array, DType], Array]) -> Value:
        """The value with its data changed, if it is an array of floats."""
        if self.is_float and self.dtype is not None:
            return Value(change(self.data, self.dtype), self.dtype)
        return self


Compute = Callable[[list[Any]], list[Value]]


@dataclass(frozen=True)
class ErrorGrowth:
    """A step's noise, in ULP."""

    operands: float
    result: float


_EXACT_SUM = ErrorGrowth(0, 1)


class Evaluation:
    """One pass over a computation in float64. This one adds no error of its own."""

    def __init__(self) -> None:
        self.met_undefined = False
        self.fallbacks: set[str] = set()  # the operators that were computed in the model's own dtypes

    def step(
        self, key: Hashable, rule: OperatorRule, operands: Sequence[Value], compute: Compute
    ) -> list[Value]:
        """Apply one operator. `key` names the same step in every pass."""
        return compute([operand.data for operand in operands])

    def constant(self, number: float, dtype: DType) -> float:
        """A number in the source text, which an implementation may round to `dtype`."""
        return number

    def undefined(self, where: Array, values: Array) -> Array:
        """Fill the elements for which the operator's definition gives no answer."""
        self.met_undefined |= bool(where.any())
        return np.where(where, np.zeros_like(values), values)

    def to_integer(self, values: Array, dtype: DType) -> Array:
        """Cast to an integer or boolean dtype, which is undefined for floats outside its range."""
        if values.dtype.kind != "f" or dtype.kind == "b":
            return values.astype(dtype)
        whole, limits = np.trunc(values), np.iinfo(dtype)
        fits = (whole >= float(limits.min)) & (whole < float(limits.max + 1))
        return self.undefined(np.asarray(~fits), values.astype(dtype))


class RefilledEvaluation(Evaluation):
    """A pass that gives undefined elements another value, which shows the outputs that depend on them."""

    def undefined(self, where: Array, values: Array) -> Array:
        return np.where(where, np.ones_like(values), values)


class RoundedEvaluation(Evaluation):
    """A pass that rounds every step's results to the model's dtype, exactly as the model is written."""

    def __init__(self, growths: dict[Hashable, ErrorGrowth]) -> None:
        """It adds to the probes' `growths` those of the sums that meet ties, which noise would hide."""
        super().__init__()
        self._growths = growths

    def step(
        self, key: Hashable, rule: OperatorRule, operands: Sequence[Value], compute: Compute
    ) -> list[Value]:
        results = super().step(key, rule, operands, compute)
        if rule.kind in (RoundingKind.SUM, RoundingKind.STATISTIC) and _are_short(operands):
            self._growths[key] = _growth(rule, operands, results[0].data, most_distinct=_TIES)
        return [result.map_floats(floats.rounded) for result in results]

    def constant(self, number: float, dtype: DType) -> float:
        return float(floats.rounded(np.asarray(number), dtype))


class Probe(Evaluation):
    """A pass that perturbs every step by about as much as a correct implementation may."""

    def __init__(self, seed: int, growths: dict[Hashable, ErrorGrowth]) -> None:
        """`growths` is shared by the probes of one computation, and filled by the first."""
        super().__init__()
        self._random = np.random.default_rng(seed)
        self._growths = growths
        self.disturbed = False
        self.met_discontinuity = False  # a disturbed value may have met a comparison, a floor or a cast

    def step(
        self, key: Hashable, rule: OperatorRule, operands: Sequence[Value], compute: Compute
    ) -> list[Value]:
        data = [operand.data for operand in operands]
        has_floats = any(operand.dtype is not None for operand in operands)
        if rule.kind.is_exact or not (has_floats or rule.kind in (RoundingKind.ROUNDED, RoundingKind.SMOOTH)):
            self.met_discontinuity |= self.disturbed and has_floats and rule.kind is not RoundingKind.MOVE
            return compute(data)
        growth = ErrorGrowth(1, 1)
        if rule.kind.has_sum:
            if key not in self._growths:
                self._growths[key] = _growth(rule, operands, compute(data)[0].data)
            growth = self._growths[key]
            if growth == _EXACT_SUM:
                rule = OperatorRule(RoundingKind.ROUNDED)  # a mean still divides
        if rule.kind is RoundingKind.INTERPOLATION:
            data[0] = self._resampled(operands)
        elif rule.kind is not RoundingKind.ROUNDED:
            data = [operand.map_floats(partial(self._operand, growth.operands)).data for operand in operands]
        results = compute(data)
        floor = rule.cancels(data, results[0].data) if rule.cancels else 0.0
        return [
            result.map_floats(partial(self._result, rule.kind, growth.result, floor)) for result in results
        ]

    def constant(self, number: float, dtype: DType) -> float:
        return float(self._result(RoundingKind.ROUNDED, 1, 0.0, np.asarray(number), dtype))

    def _operand(self, growth: float, values: Array, dtype: DType) -> Array:
        size = _amplitude(values, dtype, growth)
        if growth > 1:
            return np.asarray(values + size * self._independent(values.shape))
        # Whole numbers are the edges of domains, and exponents: acos(1) and (-2)**3 must not become NaN.
        return np.where(values == np.rint(values), values, values + size * self._by_value(values))

    def _result(
        self, kind: RoundingKind, growth: float, floor: Array | float, values: Array, dtype: DType
    ) -> Array:
        size = _amplitude(np.maximum(np.abs(values), floor), dtype, growth)
        steady = size == 0
        if kind is RoundingKind.ROUNDED:
            # Every float64 result looks representable; one that float32 holds very likely is exact.
            witness = np.dtype("float32") if dtype == np.float64 else dtype
            steady |= floats.rounded(values, witness) == values
        elif kind is RoundingKind.SMOOTH:
            # Libraries get exp(0) and 2**3 right, and models count and index with such results.
            steady |= (values == np.rint(values)) & (np.abs(values) < 1 / floats.epsilon(dtype))
        self.disturbed |= kind is not RoundingKind.ROUNDED or not steady.all()
        return np.where(steady, values, values + size * self._by_value(values))

    def _resampled(self, operands: Sequence[Value]) -> Any:
        """An error in a coordinate mixes in a neighbour, so each element's noise follows its neighbours."""
        image = operands[0]
        if image.dtype is None or image.data.size == 0:
            return image.data
        nearby = np.where(np.isfinite(image.data), np.abs(image.data), 0)
        for axis in range(1, nearby.ndim):
            at = np.arange(nearby.shape[axis])
            before, after = (nearby.take(at + step, axis, mode="clip") for step in (-1, 1))
            nearby = np.maximum(nearby, np.maximum(before, after))
        own = floats.epsilon(image.dtype)
        given = [floats.epsilon(item.dtype) for item in operands[1:] if item.dtype is not None]
        coordinate = max([min(own, floats.epsilon(np.dtype("float32"))), *given])
        share = min(own + coordinate * max(image.data.shape[2:], default=1), _NOISE_LIMIT)
        return image.data + nearby * share * self._independent(nearby.shape)

    def _independent(self, shape: tuple[int, ...]) -> Array:
        return _away_from_zero(self._random.random(shape, np.float32))

    def _by_value(self, values: Array) -> Array:
        """Noise that is the same for equal values, as real rounding is: ties stay ties."""
        bits = np.array(values, np.float64).reshape(-1).view(np.uint64)
        bits ^= self._random.integers(2**64, dtype=np.uint64)
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's
            bits ^= bits >> np.uint64(31)
            bits *= np.uint64(multiplier)
        return _away_from_zero((bits >> np.uint64(40)).reshape(values.shape) / 2**24)


def _away_from_zero(uniform: Array) -> Array:
    """From [0, 1) to sizes of 0.5 to 1 with either sign, so that few probes do not underrate a step."""
    centred = uniform - 0.5
    return np.asarray(centred + np.copysign(0.5, centred), np.float64)


def _amplitude(values: Array, dtype: DType, growth: float) -> Array:
    growth = max(1.0, min(growth, _NOISE_LIMIT / floats.epsilon(dtype)))
    # Never more than the value itself: zeros stay zeros, and nothing changes sign.
    return np.asarray(np.fmin(growth * floats.ulp(values, dtype), np.abs(values)))


def _are_short(operands: Sequence[Value]) -> bool:
    """Whether all are float32 whose last bits are zero. Their sum meets a tie at each term, and if their
    last set bits are alike, as those of squares are, every tie falls to the same side."""
    arrays = [operand for operand in operands if operand.is_float]
    return bool(arrays) and all(
        item.dtype == np.float32 and not (item.data.astype(np.float32).reshape(-1).view(np.uint32) & 7).any()
        for item in arrays
    )


def _growth(
    rule: OperatorRule, operands: Sequence[Value], result: Array, most_distinct: float = math.inf
) -> ErrorGrowth:
    """Rounding errors add up as a random walk, or in a straight line where the terms repeat."""
    terms = max(1.0, rule.terms([operand.data for operand in operands], result))
    summed = [operand for operand in operands if operand.is_float and operand.data.size >= terms]
    if rule.kind is RoundingKind.SUM and _sums_exactly(operands, terms):
        return _EXACT_SUM
    walk = math.sqrt(terms)
    distinct = max((_distinct(operand.data, terms) for operand in summed), default=math.inf)
    if (
        rule.lookup_operand is not None
        and rule.lookup_operand < len(operands)
        and operands[rule.lookup_operand].is_float
    ):
        distinct = min(distinct, operands[rule.lookup_operand].data.size)
    # Times the margin, this is the worst case of half an ULP a term.
    drift = terms / 6 / math.sqrt(min(distinct, most_distinct))
    return ErrorGrowth(
        1 if rule.kind is RoundingKind.SOFTMAX else max(1.5, 0.75 * walk), max(1, walk / 2) + drift
    )


def _sums_exactly(operands: Sequence[Value], terms: float) -> bool:
    """Whole numbers, too small for any partial sum to be rounded."""
    bound, limit = terms, math.inf
    for operand in operands:
        if operand.is_float and operand.dtype is not None:
            if not np.array_equal(operand.data, np.rint(operand.data)):
                return False
            bound *= max(1.0, floats.largest(operand.data))
            limit = min(limit, 2 / floats.epsilon(operand.dtype))
    return bound <= limit


def _distinct(values: Array, terms: float) -> float:
    """How many different terms one sum has, or infinity if they seldom repeat."""
    sample = values.ravel()
    if sample.size > _SAMPLE:
        sample = sample[np.random.default_rng(0).integers(sample.size, size=_SAMPLE)]
    sample = sample[sample != 0]
    count = np.unique(sample).size
    distinct = count if 0 < count <= sample.size / 4 else math.inf
    # Each sum may repeat a term of its own, which shows as equal neighbours along the summed axis.
    rows = np.atleast_1d(values)
    for axis in [axis for axis, size in enumerate(rows.shape) if size == terms] or [-1]:
        line = np.moveaxis(rows, axis, 0)
        repeats = np.count_nonzero((line[1:] == line[:-1]) & (line[1:] != 0))
        if repeats > rows.size / 4:
            distinct = min(distinct, rows.size / repeats)
    return distinct
