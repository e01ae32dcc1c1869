"""Tells the failure in hand from any other."""

from __future__ import annotations

import math
import re

from harness.results import Result

_SIGNATURE_WORDS = 8  # later ones tend to quote the model
_GROSS = 1e-2  # as a share of the right value. A smaller error is a loss of precision


def is_same(original: Result, other: Result) -> bool:
    """The same outcome, and for an exception the same place and words. Names and numbers may differ."""
    if (original.outcome, original.stage) != (other.outcome, other.stage):
        return False
    if original.outcome.wrong:
        return True
    has_its_words = set(_words(other)[:_SIGNATURE_WORDS]) <= set(_words(original))
    return has_its_words and _raised_at(original) == _raised_at(other)


def shows_the_same(before: Result, after: Result) -> bool:
    """Whether wrong values are still of their sort. One operator can have several faults, and an edit to its
    shapes, attributes or values might lead from one to the next."""
    return _error_classes(after) <= _error_classes(before)


def is_unchanged(before: Result, after: Result) -> bool:
    """Whether two wrong answers are the same one, but for rounding."""
    if before.outcome is not after.outcome:
        return False
    if before.tvm_hash == after.tvm_hash:
        return True
    one, other = before.evidence, after.evidence
    if not (one and other):
        return before.message == after.message
    if (one.nan_mismatches, one.inf_mismatches) != (other.nan_mismatches, other.inf_mismatches):
        return False
    has_special_values = bool(one.nan_mismatches or one.inf_mismatches)
    return has_special_values or math.isclose(one.max_error or 0, other.max_error or 0, rel_tol=_GROSS)


def _error_classes(result: Result) -> set[str]:
    if not result.evidence:
        return set()
    classes = {"nan"} if result.evidence.nan_mismatches else set()
    classes |= {"infinity"} if result.evidence.inf_mismatches else set()
    if result.evidence.worst and not classes:
        worst = result.evidence.worst[0]
        is_float = "float" in result.evidence.dtype
        ours, theirs = (float(worst.tvm), float(worst.reference)) if is_float else (1, 0)
        classes.add("gross" if abs(ours - theirs) > _GROSS * abs(theirs) else "slight")
    return classes


def _words(result: Result) -> list[str]:
    """Without what is quoted or has a digit in it, or is as short as a variable's name."""
    return re.findall(r"\b[A-Za-z]{3,}\b", re.sub(r"\"[^\"]*\"|'[^']*'", "", result.message))


def _raised_at(result: Result) -> tuple[str, str]:
    return result.raised_at, result.script.code if result.script else ""
