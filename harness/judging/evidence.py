"""A comparison's figures, and the sentence that a maintainer can paste into a bug report."""

from __future__ import annotations

import math

import numpy as np

from harness.judging import floats, tolerance
from harness.judging.comparison import Comparison, ElementVerdict
from harness.results import Element, ErrorMap, Evidence
from harness.tensors import FLOATS, NARROW, Array

_WORST = 5
_GRID = 32

_CLAIMS = {
    ElementVerdict.ROUNDING: "{differ} from {reference} by rounding alone",
    ElementVerdict.REFERENCE_OFF: "{differ} because {reference} is off",
    ElementVerdict.STORED_OFF: "{differ} between {reference} and the stored output",
    ElementVerdict.UNDEFINED: "{differ} where the operator's result is undefined",
    ElementVerdict.ARBITER_ALONE: (
        "{differ} from {reference} by mere rounding, but the arbiter is with neither"
    ),
    ElementVerdict.BOTH_OFF: "{be} off in TVM, but {reference} is as far off",
    ElementVerdict.WRONG: "{be} wrong",
}


def layout(array: Array) -> str:
    return f"{array.dtype.name}, {'x'.join(map(str, array.shape)) or 'scalar'}"


def gather(comparison: Comparison, output: str, arbiter: str) -> Evidence:
    actual, reference, estimate = comparison.actual, comparison.reference, comparison.estimate
    gap = _distance(actual, reference)
    nans = infinities = 0
    if actual.dtype in (*FLOATS, *NARROW):
        ours, theirs = actual.astype(np.float64), reference.astype(np.float64)
        one_nan = np.isnan(ours) != np.isnan(theirs)
        nans = int(one_nan.sum())
        infinities = int(((np.isinf(ours) | np.isinf(theirs)) & (ours != theirs) & ~one_nan).sum())
    worst = _worst(comparison)
    truth = reference if estimate is None else estimate.value
    # The ULP figures are those of the element that the sentence quotes; of a pass, the largest.
    at = worst[0] if worst else ...
    return Evidence(
        output=output,
        dtype=actual.dtype.name,
        shape=actual.shape,
        elements=actual.size,
        differing=int(comparison.differing.sum()),
        wrong=int((comparison.findings == ElementVerdict.WRONG).sum()),
        nan_mismatches=nans,
        inf_mismatches=infinities,
        max_error=floats.largest(gap),
        tvm_ulp=_ulps(actual[at], truth[at]),
        reference_ulp=None if estimate is None else _ulps(reference[at], truth[at]),
        arbiter=None if estimate is None else arbiter,
        worst=tuple(_element(comparison, index) for index in worst),
        error_map=_error_map(gap, comparison.differing),
    )


def sentence(comparison: Comparison, evidence: Evidence, reference: str) -> str:
    """For any comparison but a pass."""
    count = int((comparison.findings == comparison.finding).sum())
    one = count == 1
    claim = _CLAIMS[comparison.finding].format(
        differ="differs" if one else "differ", be="is" if one else "are", reference=reference
    )
    worst = evidence.worst[0]
    values = [f"{worst.tvm} in TVM", f"{worst.reference} in {reference}"]
    if worst.arbiter is not None:
        values.append(
            f"{worst.arbiter} in {'float64' if comparison.actual.dtype in FLOATS else 'the arbiter'}"
        )
    place = f"at [{','.join(map(str, worst.index))}]"
    subject = f"the worst, {place}," if not one else f"{place} it" if worst.index else "it"
    clauses = [
        f"Output {evidence.output} ({layout(comparison.actual)}): {count:,} of {evidence.elements:,} "
        f"{'element' if evidence.elements == 1 else 'elements'} {claim}",
        f"{subject} is {', '.join(values[:-1])} and {values[-1]}{_ulp_remark(evidence, reference)}",
    ]
    for name, number in [("NaN", evidence.nan_mismatches), ("an infinity", evidence.inf_mismatches)]:
        if number:
            clauses.append(f"{number:,} {'is' if number == 1 else 'are'} {name} on one side only")
    if comparison.gain:
        side = "large" if comparison.gain > 0 else "small"
        clauses.append(
            f"rounding explains each, but not that together they are {abs(comparison.gain):.1%} too {side}"
        )
    if comparison.stored is not None:
        clauses.append(_stored_remark(comparison, comparison.stored, worst.index, reference))
    if comparison.no_arbiter:
        clauses.append(f"no arbiter could run: {comparison.no_arbiter.rstrip('.')}")
    return "; ".join(clauses) + "."


def _ulp_remark(evidence: Evidence, reference: str) -> str:
    if evidence.tvm_ulp is None or not (evidence.tvm_ulp or evidence.reference_ulp):
        return ""
    theirs = "" if evidence.reference_ulp is None else f", {reference} {_roughly(evidence.reference_ulp)}"
    return f" (TVM {_roughly(evidence.tvm_ulp)} ULP off{theirs})"


def _roughly(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.0f}" if number < 1e9 else f"{number:.1e}"


def _stored_remark(comparison: Comparison, stored: Array, index: tuple[int, ...], reference: str) -> str:
    parties = {"TVM": comparison.actual, reference: comparison.reference}
    if comparison.estimate is not None:
        parties["the arbiter"] = comparison.estimate.answer
    allies = [
        name for name, values in parties.items() if tolerance.agrees(stored, values, stored=True)[index]
    ]
    return f"the stored output has {_text(stored[index])}, which sides with {' and '.join(allies) or 'none'}"


def _distance(values: Array, target: Array) -> Array:
    """|values - target| as float64: 0 where they are the same, and infinite where just one is not finite."""
    if values.dtype in NARROW:
        values, target = values.astype(np.float64), target.astype(np.float64)
    if values.dtype.kind in "iu":
        # Unsigned subtraction wraps to the exact difference, however large the integers are.
        high, low = np.maximum(values, target), np.minimum(values, target)
        return np.asarray(high.astype(np.uint64) - low.astype(np.uint64), np.float64)
    if values.dtype not in FLOATS:
        return np.asarray(values != target, np.float64)
    gap = np.abs(floats.widen(values) - floats.widen(target))
    return np.where(tolerance.identical(values, target), 0, np.where(np.isnan(gap), np.inf, gap))


def _ulps(values: Array, truth: Array) -> float | None:
    values, truth = np.asarray(values), np.asarray(truth)
    if values.dtype not in FLOATS:
        return None
    ulps = float(np.max(_distance(values, truth) / floats.ulp(floats.widen(truth), values.dtype), initial=0))
    return ulps if math.isfinite(ulps) else None


def _worst(comparison: Comparison) -> list[tuple[int, ...]]:
    """The elements with the worst finding, those that miss by the most allowances first."""
    finding, estimate = comparison.finding, comparison.estimate
    if finding is ElementVerdict.AGREES:
        return []
    other = comparison.actual
    if finding is ElementVerdict.STORED_OFF and comparison.stored is not None:
        other = comparison.stored
    places = np.flatnonzero(comparison.findings == finding)
    misses = _distance(other.ravel()[places], comparison.reference.ravel()[places])
    if estimate is not None and not comparison.exact and finding is ElementVerdict.WRONG:
        allowance = estimate.allowance.ravel()[places]
        # A true zero has next to no allowance, and would always come first.
        misses = misses / np.where(estimate.value.ravel()[places] == 0, allowance.max(), allowance)
    chosen = places[np.argsort(-misses, kind="stable")[:_WORST]]
    return [tuple(map(int, np.unravel_index(place, other.shape))) for place in chosen]


def _element(comparison: Comparison, index: tuple[int, ...]) -> Element:
    estimate = comparison.estimate
    truth = None
    if estimate is not None and not estimate.undefined[index]:
        value = estimate.value[index]
        narrower = estimate.dtype in FLOATS and estimate.dtype != np.float64
        truth = repr(float(f"{value:.9g}")) if narrower else _text(value)
    return Element(index, _text(comparison.actual[index]), _text(comparison.reference[index]), truth)


def _text(value: np.generic) -> str:
    """The shortest digits that name a number in its own dtype, written alike by every NumPy."""
    return repr(float(str(value))) if value.dtype in FLOATS else str(value)


def _error_map(gap: Array, differing: Array) -> ErrorMap | None:
    if not differing.any():
        return None
    top = floats.largest(np.where(differing, gap, 0)) or 1.0
    levels = np.atleast_2d(np.where(differing, np.clip(np.ceil(gap / top * 9), 1, 9), 0).astype(np.uint8))
    grid = levels.reshape(-1, *levels.shape[-2:]).max(axis=0)
    for axis, size in enumerate(grid.shape):
        squares = min(size, _GRID)
        grid = np.maximum.reduceat(grid, np.arange(squares) * size // squares, axis)
    return ErrorMap(grid.shape[0], grid.shape[1], "".join(map(str, grid.ravel().tolist())))
