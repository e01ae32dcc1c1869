"""What is rounding in a quantised result."""

import numpy as np
import pytest

from harness.judging import quantised
from harness.judging.quantised import Quantiser
from harness.judging.replay import Computation, Replay, Step
from harness.judging.rules import OperatorRule, RoundingKind


def excused(real, values):
    """Of an operator that only rounds, whose reference sends ties to even."""
    real = np.array(real, np.float32)
    quantiser = Quantiser(lambda operands: operands[0].astype(float), np.dtype("int8"))
    reference = np.rint(real).astype("int8")
    step = Step(["x"], ["y"], OperatorRule(RoundingKind.ROUNDED), lambda _: [reference], quantiser)
    replay = Replay(lambda: Computation({"x": real}, [step], ["y"]))
    return replay(0, np.array(values, "int8"), reference).tolist()


def test_only_a_tie_may_go_either_way_and_only_by_one_step():
    real, values = [2.5, -2.5, 2.499, 2.4, 2.0, 2.5, 2.5], [3, -3, 3, 3, 3, 4, 1]
    assert excused(real, values) == [True, True, True, False, False, False, False]


@pytest.mark.parametrize("factor", [0.003, 0.11, 0.25, 0.49, 0.5, 0.9])
def test_the_slack_of_rescaling_is_what_a_first_rounding_loses(factor):
    whole = np.arange(-999, 1000)
    mantissa, exponent = np.frexp(factor)
    first = np.ldexp(np.rint(whole * mantissa), exponent) if exponent else whole * factor
    lost = np.abs(first - whole * factor).max()
    assert lost == pytest.approx(quantised.rescaling_slack(np.array(factor)), rel=0.05)


def test_a_sum_has_slack_only_where_rounding_its_terms_changes_it():
    terms = [np.array([1.4, 1.4, 1.1, 1.5]), np.array([1.4, 1.6, 1.2, 1.2])]
    assert quantised.summing_slack(terms, [np.array(0.7)] * 2).tolist() == [0.5, 0, 0, 0.5]
