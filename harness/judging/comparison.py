"""Sorts the elements of one output into agreeing, rounding, disputed and wrong."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from harness.judging import floats, tolerance
from harness.judging.arbiter import FEW_ELEMENTS, FEW_ULP, MORE_PROBES, Arbiter, Estimate, NoArbiter
from harness.judging.gain import Gain
from harness.judging.tolerance import Tolerance
from harness.results import Outcome
from harness.tensors import FLOATS, Array

_CLOSE_CALL = 4  # times the allowance
_NO_WORSE = 2  # times the reference's error
_AS_FAR = 1.05  # times the reference's error
_IMPRECISE = 0.1  # of the value: a reference that is further off is wrong, not just imprecise


class ElementVerdict(IntEnum):
    """What is true of one element, from best to worst."""

    AGREES = 0
    ROUNDING = 1
    REFERENCE_OFF = 2  # TVM is with the arbiter
    STORED_OFF = 3  # the stored output disagrees with the reference
    UNDEFINED = 4
    ARBITER_ALONE = 5  # TVM is within rounding of the reference, and the arbiter is with neither
    BOTH_OFF = 6  # and TVM is no worse
    WRONG = 7

    @property
    def outcome(self) -> Outcome:
        plain = {self.AGREES: Outcome.PASS, self.ROUNDING: Outcome.ROUNDING, self.WRONG: Outcome.WRONG_VALUE}
        return plain.get(self, Outcome.DISPUTED)


@dataclass
class Comparison:
    """TVM's output beside the reference's, of the same shape and dtype."""

    actual: Array
    reference: Array
    stored: Array | None
    exact: bool
    differing: Array  # outside the direct tolerance
    findings: Array
    estimate: Estimate | None = None
    no_arbiter: str = ""
    gain: float = 0.0  # where it is this that makes the elements wrong

    @property
    def finding(self) -> ElementVerdict:
        return ElementVerdict(int(self.findings.max(initial=0)))

    def with_arbiter(self, values: Array) -> Array:
        """Where `values` is on the arbiter's side: as close as a pass, or as rounding explains."""
        if self.estimate is None:
            return np.zeros(values.shape, bool)
        close = tolerance.agrees(values, self.estimate.answer, exact=self.exact)
        return np.asarray(close | self.estimate.explains(values, exact=self.exact))


def compare(
    actual: Array,
    reference: Array,
    stored: Array | None,
    position: int,
    *,
    arbiter: Arbiter | None,
    rounding: Tolerance | None,
    arbiter_alone: bool,
) -> Comparison:
    """`rounding` decides where no arbiter can. `arbiter_alone` means that the reference is the arbiter's own
    answer, and so no second opinion."""
    exact = actual.dtype not in FLOATS or bool(
        arbiter and not tolerance.identical(actual, reference).all() and arbiter.moves_only(position)
    )
    differing = ~tolerance.agrees(actual, reference, exact=exact)
    findings = np.where(differing, ElementVerdict.WRONG, ElementVerdict.AGREES).astype(np.uint8)
    comparison = Comparison(actual, reference, stored, exact, differing, findings)
    contested = np.zeros_like(differing)
    if stored is not None:
        contested = ~tolerance.agrees(stored, reference, stored=True)
    if not differing.any() and not contested.any():
        return comparison
    if arbiter:
        _ask_arbiter(comparison, arbiter, position)
    is_copied = exact and actual.dtype in FLOATS
    if rounding and comparison.estimate is None and not is_copied:
        if differing.any():
            findings[differing & rounding(position, actual, reference)] = ElementVerdict.ROUNDING
        if stored is not None and contested.any():
            contested = contested & ~rounding(position, stored, reference)
    if stored is not None:
        comparison.findings = _weigh_stored_outputs(comparison, stored, contested, arbiter_alone)
    return comparison


def _ask_arbiter(comparison: Comparison, arbiter: Arbiter, position: int) -> None:
    try:
        comparison.estimate = estimate = _estimate(arbiter, position, comparison.actual)
    except NoArbiter as error:
        comparison.no_arbiter = str(error)
        return
    comparison.findings = _arbitrate(comparison, estimate, arbiter.input_scale())
    if _close_call(comparison, estimate, arbiter.met_discontinuity):
        arbiter.evaluate(MORE_PROBES)
        comparison.findings = _arbitrate(comparison, estimate, arbiter.input_scale())
    if comparison.finding is not ElementVerdict.WRONG and (
        gain := _systematic_gain(comparison, arbiter, position)
    ):
        comparison.gain = gain
        comparison.findings[comparison.findings == ElementVerdict.ROUNDING] = ElementVerdict.WRONG


def _estimate(arbiter: Arbiter, position: int, like: Array) -> Estimate:
    estimates = arbiter.evaluate()
    estimate = estimates[position] if position < len(estimates) else None
    if estimate is None or estimate.value.shape != like.shape or estimate.dtype != like.dtype:
        raise NoArbiter("the float64 evaluation gives this output another shape or dtype")
    return estimate


def _systematic_gain(comparison: Comparison, arbiter: Arbiter, position: int) -> float:
    """By how much TVM's 16-bit floats are too large as a whole, if neither rounding nor the reference is."""
    actual, estimate = comparison.actual, comparison.estimate
    is_coarse = actual.dtype in FLOATS and actual.itemsize == 2
    if not (is_coarse and estimate and (comparison.findings == ElementVerdict.ROUNDING).any()):
        return 0.0
    ours, theirs = (Gain.of(floats.widen(each), estimate.value) for each in (actual, comparison.reference))
    if not ours.is_marked(actual.dtype) or abs(ours.value) <= _NO_WORSE * abs(theirs.value):
        return 0.0
    return ours.value if abs(ours.value) > arbiter.gain_bound(position) else 0.0


def _arbitrate(comparison: Comparison, estimate: Estimate, input_scale: float) -> Array:
    actual, reference = comparison.actual, comparison.reference
    tvm_right = comparison.with_arbiter(actual)
    reference_right = comparison.with_arbiter(reference)
    arbiter_alone = np.zeros_like(tvm_right)
    if not comparison.exact:
        arbiter_alone = ~reference_right & tolerance.within(actual, reference, estimate.allowance)
    findings = np.select(
        [
            ~comparison.differing,
            estimate.undefined,
            tvm_right & reference_right,
            tvm_right,
            arbiter_alone,
        ],
        [
            ElementVerdict.AGREES,
            ElementVerdict.UNDEFINED,
            ElementVerdict.ROUNDING,
            ElementVerdict.REFERENCE_OFF,
            ElementVerdict.ARBITER_ALONE,
        ],
        ElementVerdict.WRONG,
    ).astype(np.uint8)
    if (findings == ElementVerdict.WRONG).any() and not comparison.exact:
        findings[(findings == ElementVerdict.WRONG) & _agrees_before_widening(comparison, estimate)] = (
            ElementVerdict.ROUNDING
        )
    wrong = findings == ElementVerdict.WRONG
    if wrong.any() and not comparison.exact and not reference_right.all():
        findings[wrong & _no_worse(comparison, estimate, input_scale)] = ElementVerdict.BOTH_OFF
    return findings


def _agrees_before_widening(comparison: Comparison, estimate: Estimate) -> Array:
    """A float64 output that the model computes in float32 and then casts is held to float32's tolerance."""
    actual, reference, narrow = comparison.actual, comparison.reference, np.dtype("float32")

    def fits(values: Array) -> bool:
        return bool(tolerance.identical(values.astype(narrow).astype(values.dtype), values).all())

    as_written = estimate.variants[:1]  # with every step rounded to the model's types
    if actual.dtype != np.float64 or not as_written or fits(estimate.value):
        return np.zeros(actual.shape, bool)
    if not all(map(fits, [actual, reference, *as_written])):
        return np.zeros(actual.shape, bool)
    return tolerance.agrees(actual.astype(narrow), reference.astype(narrow))


def _no_worse(comparison: Comparison, estimate: Estimate, input_scale: float) -> Array:
    """Where TVM loses no more than the reference does, as when both use one weak formula.

    Such a formula loses a few ULP of the large numbers that it cancels. Where those numbers are hidden
    inside an operator, TVM must be no further off than a reference that still has the leading digit right.
    Anything more is not excused, however far off the reference is.
    """
    ours = np.abs(floats.widen(comparison.actual) - estimate.value)
    theirs = np.abs(floats.widen(comparison.reference) - estimate.value)
    limit = FEW_ULP * floats.ulp(max(input_scale, floats.largest(estimate.value)), estimate.dtype)
    cancelling = (ours <= _NO_WORSE * theirs) & (np.maximum(ours, theirs) <= limit)
    as_far = (
        (ours <= _AS_FAR * theirs) & (theirs <= _IMPRECISE * np.abs(estimate.value)) & np.isfinite(theirs)
    )
    return np.asarray(cancelling | as_far)


def _close_call(comparison: Comparison, estimate: Estimate, met_discontinuity: bool) -> bool:
    """Whether more probes could clear every element that rounding does not explain yet."""
    unexplained = comparison.findings > ElementVerdict.ROUNDING
    distant = unexplained
    if not comparison.exact:
        distant = distant & ~tolerance.within(
            comparison.actual, estimate.value, _CLOSE_CALL * estimate.allowance
        )
    # A jump can be of any size, but few elements stand close enough to an edge.
    few = max(1, FEW_ELEMENTS * distant.size) if met_discontinuity else 0
    return bool(unexplained.any() and distant.sum() <= few)


def _weigh_stored_outputs(
    comparison: Comparison, stored: Array, contested: Array, arbiter_alone: bool
) -> Array:
    """Stored outputs are a second reference: they can raise a dispute, and never clear TVM."""
    reference_right = comparison.with_arbiter(comparison.reference)
    contested = contested & ~(reference_right & comparison.with_arbiter(stored))
    # The reference and the arbiter together outweigh a file, which may well hold TVM's own answer.
    backed = tolerance.agrees(comparison.actual, stored, exact=comparison.exact) & (
        ~reference_right | arbiter_alone
    )
    findings = comparison.findings
    disputed = contested & (
        (findings <= ElementVerdict.ROUNDING) | ((findings == ElementVerdict.WRONG) & backed)
    )
    return np.where(disputed, ElementVerdict.STORED_OFF, findings).astype(np.uint8)
