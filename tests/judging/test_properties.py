"""The judge in both directions, on the benchmark's generators with other seeds."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from benchmarks.judge import FAULTS, HONEST, Computation, one_in_a_million, verdict
from harness.results import Outcome


def makers(kinds):
    return list(dict.fromkeys(maker for group in kinds.values() for maker in group))


@pytest.mark.parametrize("maker", makers(FAULTS))
def test_planted_faults_are_caught(maker):
    for seed in range(1 if maker is one_in_a_million else 8):
        assert verdict(maker, [99, seed]).outcome is Outcome.WRONG_VALUE, seed


@pytest.mark.parametrize("maker", makers(HONEST))
def test_honest_differences_are_accepted(maker):
    outcomes = {verdict(maker, [99, seed]).outcome for seed in range(5)}
    assert Outcome.ROUNDING in outcomes
    assert outcomes <= {Outcome.PASS, Outcome.ROUNDING}


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    arrays(st.sampled_from(["f2", "f4", "f8", "i1", "u8", "i8", "?"]), array_shapes(min_dims=0)), st.data()
)
def test_any_change_to_a_copy_is_wrong(x, data):
    case = Computation("y = Identity(x)", {"x": x})
    assert case.judge([x]).outcome is Outcome.PASS
    changed = x.copy()
    at = np.unravel_index(data.draw(st.integers(0, x.size - 1)), x.shape)
    changed.view(f"u{x.itemsize}")[at] ^= 1
    if x[at] != x[at]:
        changed[at] = 0
    result = case.judge([changed])
    assert (result.outcome, result.evidence.wrong, result.evidence.worst[0].index) == (
        Outcome.WRONG_VALUE,
        1,
        at,
    )
