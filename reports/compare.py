"""The one comparison of two results of a case in a cell: before a change to TVM, and after it."""

from __future__ import annotations

import math
from enum import Enum, IntEnum, StrEnum, auto
from typing import assert_never

from harness.results import Accuracy, Evidence, Outcome, Result, Stage

_ROUNDING = 1e-3  # two wrong answers whose figures agree within this ratio are one answer
_CLEARLY = 4  # times as large
_NEAR_THE_LIMIT = 0.5  # of the time after which a case was stopped: a busy machine accounts for the rest
_BEYOND_ROUNDING = 2  # times what rounding explains
_CORRECTLY_ROUNDED, _FEW_ULP, _MANY_ULP = 0.51, 4, 32
_IN_ORDER_OF_CHECKING = (Outcome.WRONG_SHAPE, Outcome.WRONG_DTYPE, Outcome.WRONG_VALUE)


class Movement(StrEnum):
    """What one case did in one cell, between two runs."""

    FIXED = "fixed"
    BROKE = "broke"  # it was right, and no longer is
    WORSE = "worse"  # it was not right, and is now further from it
    STILL_RIGHT = "still-right"
    STILL_FAILING = "still-failing"
    NOT_APPLICABLE = "not-applicable"  # it says nothing of the change
    UNKNOWN = "unknown"


class Reason(StrEnum):
    """Why a movement is what it is. Each value completes a sentence about the case."""

    SAME = "has the same result"
    MISSING = "has no result"
    BROKEN = "has a broken result"
    UNFINISHED = "was not judged, for lack of time or memory"
    SKIPPED = "is skipped on both sides"
    XFAIL = "is marked as failing on both sides"
    UNCOMPARED = "was compared on neither side"
    KNOWN_TO_VARY = "is known to vary"
    NOW_RIGHT = "failed at every try, and is now right at every try"
    FLAKY_BEFORE = "failed at some tries only"
    UNCOMPARED_BEFORE = "was not compared before the change"
    NO_LONGER_RIGHT = "was right, and no longer is"
    NO_LONGER_COMPARED = "failed, and is now not compared"
    SCRIPT_STOPS = "has a script that ran before the change, and no longer does"
    GRAVER = "fails in a graver way at every try"
    SOMETIMES_GRAVER = "fails in a graver way at some tries"
    NEVER_PASSES = "passed at some tries before the change, and at none after it"
    OTHER_FAILURE = "fails in another way, which is no graver"
    OTHER_ERROR = "fails with another message"
    NEARER = "has another wrong answer, which is nearer to the truth"
    NO_NEARER = "has another wrong answer, which is no nearer to the truth"
    OTHER_VALUES = "has the same wrong shape or type, with other values"
    OTHER_BITS = "is still right, with other bits"
    LESS_ACCURATE = "is within the tolerance, but its error against float64 has clearly grown"
    NOW_VARIES = "had one wrong answer, and now has another at each try"


Comparison = tuple[Movement, Reason]


class Standing(Enum):
    """What one result shows by itself."""

    RIGHT = auto()  # at every try
    FAILING = auto()  # at every try
    FLAKY = auto()
    UNCOMPARED = auto()


class _Harm(IntEnum):
    """From best to worst."""

    NONE = auto()
    UNCOMPARED = auto()
    ERROR = auto()
    CRASH = auto()
    WRONG_ANSWER = auto()


def standing(result: Result) -> Standing:
    if result.flaky:
        return Standing.FAILING if all(outcome.against_tvm for outcome in result.seen) else Standing.FLAKY
    if not result.outcome.judged:
        return Standing.UNCOMPARED
    return Standing.RIGHT if result.right else Standing.FAILING


def cannot_be_collected(result: Result | None) -> bool:
    """Whether a test's file did not load, so that the test's own marks were not seen."""
    if result is None or result.script:
        return False
    return (result.outcome, result.stage) == (Outcome.FAILED, Stage.IMPORT)


def compare(before: Result | None, after: Result | None) -> Comparison:
    if before is None or after is None:
        return Movement.UNKNOWN, Reason.MISSING
    if any(Outcome.BROKEN in _tries(result) for result in (before, after)):
        return Movement.UNKNOWN, Reason.BROKEN
    if before.unfinished or after.unfinished:
        return Movement.UNKNOWN, Reason.UNFINISHED
    if after.foreseen and (before.foreseen or cannot_be_collected(before)):
        return Movement.NOT_APPLICABLE, Reason.XFAIL
    if after.outcome is Outcome.SKIPPED and cannot_be_collected(before):
        return Movement.NOT_APPLICABLE, Reason.SKIPPED
    if _allowed_by_one_expectation(before, after):
        return Movement.NOT_APPLICABLE, Reason.KNOWN_TO_VARY
    match was := standing(before):
        case Standing.RIGHT:
            return _from_right(before, after)
        case Standing.UNCOMPARED:
            return _from_uncompared(before, after)
        case Standing.FAILING | Standing.FLAKY:
            return _from_failing(before, after)
        case _:
            assert_never(was)


def _from_right(before: Result, after: Result) -> Comparison:
    if after.outcome is Outcome.TIMEOUT and before.seconds > _NEAR_THE_LIMIT * after.seconds:
        return Movement.UNKNOWN, Reason.UNFINISHED
    if standing(after) is not Standing.RIGHT:
        return Movement.BROKE, Reason.NO_LONGER_RIGHT
    if _script_stops(before, after):
        return Movement.BROKE, Reason.SCRIPT_STOPS
    hashes = {before.tvm_hash, after.tvm_hash}
    if before.digest != after.digest or len(hashes) == 1 or "" in hashes:
        return Movement.STILL_RIGHT, Reason.SAME
    if any(lost_accuracy(old, new) for old, new in moved_outputs(before, after)):
        return Movement.WORSE, Reason.LESS_ACCURATE
    return Movement.STILL_RIGHT, Reason.OTHER_BITS


def moved_outputs(before: Result, after: Result) -> list[tuple[Accuracy, Accuracy]]:
    """Of the outputs that were measured on both sides, those whose bits differ."""
    was = {each.output: each for each in before.accuracy}
    return [(was[new.output], new) for new in after.accuracy if was.get(new.output, new).bits != new.bits]


def lost_accuracy(old: Accuracy, new: Accuracy) -> bool:
    """Whether the error has grown in a way that neither luck nor another order of a sum accounts for."""
    if old.excess is None or new.excess is None or old.overall is None or new.overall is None:
        return False
    # It is beyond what rounding explains. If it was so before, one unlucky element must not decide.
    has_grown = old.excess <= 1 or new.overall >= _CLEARLY * old.overall
    if has_grown and new.excess >= max(_BEYOND_ROUNDING, _CLEARLY * old.excess):
        return True
    if old.worst_ulp is None or new.third_worst_ulp is None:
        return False
    # Every element was correctly rounded, as with a wider accumulator, and now the typical one is not.
    if old.worst_ulp <= _CORRECTLY_ROUNDED and new.overall >= 1:
        return True
    # Every element had all of its digits, and now the small ones have not, as when terms cancel.
    return old.worst_ulp <= _FEW_ULP and new.third_worst_ulp >= _MANY_ULP * max(1, new.overall)


def _from_uncompared(before: Result, after: Result) -> Comparison:
    match now := standing(after):
        case Standing.RIGHT:
            return Movement.STILL_RIGHT, Reason.UNCOMPARED_BEFORE
        case Standing.UNCOMPARED:
            # A model that torch could not export is skipped too, but it would apply to the cell.
            skipped = all(
                r.outcome is Outcome.SKIPPED and r.stage is not Stage.TRACE for r in (before, after)
            )
            return Movement.NOT_APPLICABLE, Reason.SKIPPED if skipped else Reason.UNCOMPARED
        case Standing.FAILING | Standing.FLAKY:
            return _between_failures(before, after)
        case _:
            assert_never(now)


def _from_failing(before: Result, after: Result) -> Comparison:
    match now := standing(after):
        case Standing.RIGHT if _script_stops(before, after):
            return Movement.STILL_FAILING, Reason.SCRIPT_STOPS
        case Standing.RIGHT if standing(before) is Standing.FLAKY:
            return Movement.STILL_RIGHT, Reason.FLAKY_BEFORE
        case Standing.RIGHT:
            return Movement.FIXED, Reason.NOW_RIGHT
        case Standing.UNCOMPARED if min(_harms(before)) > _Harm.NONE:
            return Movement.STILL_FAILING, Reason.NO_LONGER_COMPARED
        case Standing.FAILING | Standing.FLAKY | Standing.UNCOMPARED:
            return _between_failures(before, after)
        case _:
            assert_never(now)


def _between_failures(before: Result, after: Result) -> Comparison:
    was, now = _harms(before), _harms(after)
    # A kernel that reads memory at random crashes at one try, and gives some answer at the next.
    at_random = Outcome.CRASH in _tries(before) and (after.varies or Outcome.CRASH in _tries(after))
    if min(now) > max(was) and not at_random:
        return Movement.WORSE, Reason.GRAVER
    if max(now) > max(was) and not at_random:
        return Movement.UNKNOWN, Reason.SOMETIMES_GRAVER
    if _Harm.NONE in was - now:
        return Movement.UNKNOWN, Reason.NEVER_PASSES
    if was == now == {_Harm.WRONG_ANSWER} and before.digest == after.digest:
        return _between_wrong_answers(before, after)
    if _tries(before) != _tries(after):
        return Movement.STILL_FAILING, Reason.OTHER_FAILURE
    if not before.outcome.wrong and (before.stage, before.message) != (after.stage, after.message):
        return Movement.STILL_FAILING, Reason.OTHER_ERROR
    return Movement.STILL_FAILING, Reason.SAME


def _between_wrong_answers(before: Result, after: Result) -> Comparison:
    same_bits = bool(before.tvm_hash) and before.tvm_hash == after.tvm_hash
    if before.varies or before.flaky or (same_bits and not after.varies):
        return Movement.STILL_FAILING, Reason.SAME
    if after.varies or after.flaky:
        return Movement.UNKNOWN, Reason.NOW_VARIES
    if before.outcome is not after.outcome:
        nearer = _IN_ORDER_OF_CHECKING.index(after.outcome) > _IN_ORDER_OF_CHECKING.index(before.outcome)
    elif before.evidence and after.evidence:
        if _wrong_elements(before) == _wrong_elements(after) and _alike(before.evidence, after.evidence):
            return Movement.STILL_FAILING, Reason.SAME
        nearer = _is_nearer(before, after)
    elif before.message != after.message:
        nearer = False
    elif before.tvm_hash and after.tvm_hash:
        return Movement.UNKNOWN, Reason.OTHER_VALUES
    else:
        return Movement.STILL_FAILING, Reason.SAME
    return (Movement.STILL_FAILING, Reason.NEARER) if nearer else (Movement.WORSE, Reason.NO_NEARER)


def _is_nearer(before: Result, after: Result) -> bool:
    """Whether it has fewer wrong elements or a smaller error, and has lost in neither."""
    assert before.evidence
    assert after.evidence
    was, now = _size_of_error(before.evidence), _size_of_error(after.evidence)
    if was[0] == now[0] and _close(was[1], now[1]):
        return _wrong_elements(after) < _wrong_elements(before)
    return now < was and _wrong_elements(after) <= _wrong_elements(before)


def _size_of_error(evidence: Evidence) -> tuple[int, float]:
    """A stray NaN or infinity outweighs any finite error."""
    return evidence.nan_mismatches + evidence.inf_mismatches, evidence.max_error or 0.0


def _wrong_elements(result: Result) -> int:
    """Stored results may have only the count of the output that decided."""
    return result.wrong_elements or (result.evidence.wrong if result.evidence else 0)


def _alike(old: Evidence, new: Evidence) -> bool:
    """Whether the same elements are the worst, and have the same values but for rounding."""
    was, now = ({element.index: element.tvm for element in evidence.worst} for evidence in (old, new))
    (old_strays, old_error), (new_strays, new_error) = _size_of_error(old), _size_of_error(new)
    return (
        (old.output, old_strays, was.keys()) == (new.output, new_strays, now.keys())
        and _close(old_error, new_error)
        and all(_same_value(was[index], now[index], old.dtype) for index in was)
    )


def _same_value(old: str, new: str, dtype: str) -> bool:
    return old == new or ("float" in dtype and _close(float(old), float(new)))


def _close(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=_ROUNDING)


def _script_stops(before: Result, after: Result) -> bool:
    """Whether only the script's captured model is left to speak for it."""
    ran_before = before.script is not None and before.script.outcome.judged
    return ran_before and after.script is not None and not after.script.outcome.judged


def _allowed_by_one_expectation(before: Result, after: Result) -> bool:
    one_rule = before.expected and after.expected and bool(before.reason) and before.reason == after.reason
    return one_rule and _tries(before) != _tries(after)


def _tries(result: Result) -> set[Outcome]:
    return {result.outcome, *result.seen}


def _harms(result: Result) -> set[_Harm]:
    return set(map(_harm, _tries(result)))


def _harm(outcome: Outcome) -> _Harm:
    match outcome:
        case Outcome.PASS | Outcome.ROUNDING | Outcome.DISPUTED:
            return _Harm.NONE
        case Outcome.SKIPPED | Outcome.NO_REFERENCE | Outcome.BROKEN:
            return _Harm.UNCOMPARED
        case Outcome.UNSUPPORTED | Outcome.ERROR | Outcome.FAILED:
            return _Harm.ERROR
        case Outcome.TIMEOUT | Outcome.CRASH:
            return _Harm.CRASH
        case Outcome.WRONG_DTYPE | Outcome.WRONG_SHAPE | Outcome.WRONG_VALUE:
            return _Harm.WRONG_ANSWER
        case _:
            assert_never(outcome)
