"""The row of the page's grid under which each case is filed."""

from __future__ import annotations

from collections.abc import Collection

from harness.cases import Family
from harness.kinds import KINDS
from harness.results import LocationKind, Result, worst

_SUBJECT_FIRST = ("onnx-node", "opinfo", "seeds")  # their cases name the operator under test first
_HUNTS = ("graphs", "kernels")
_MOST_IN_A_NAME = 3


def family_of(result: Result) -> Family:
    foreign = not result.digest
    if foreign:
        return Family.TESTS
    if result.suite in _HUNTS:
        return Family.GRAPHS
    return KINDS[result.kind].family if result.kind in KINDS else Family.OPERATORS


def group_of(results: Collection[Result]) -> tuple[Family, str]:
    """From one case's results. A failure never colours the row of an operator that may be innocent."""
    if not results:
        return Family.OPERATORS, "(no result)"
    result = max(results, key=lambda each: bool(each.operators or each.test_file))
    family = family_of(result)
    if result.test_file:
        return family, result.test_file
    if family is Family.SCRIPTS:
        return family, result.case.rpartition("/")[0] or "(given by path)"
    if family is Family.GRAPHS:
        return family, worst(each.outcome for each in results)
    located = (each.location for each in results if each.location)
    culprit = next((found.operator for found in located if found.finding is LocationKind.ALONE), "")
    operators = [name for name in result.operators if name != "Constant"] or list(result.operators)
    if culprit or not operators:
        return family, culprit or "(unnamed)"
    if family is Family.TESTS or result.suite in _SUBJECT_FIRST:
        return family, operators[0]
    return family, " + ".join(operators) if len(operators) <= _MOST_IN_A_NAME else "(many operators)"
