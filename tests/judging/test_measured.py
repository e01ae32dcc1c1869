"""The tolerance that is measured, where there is no arbiter."""

import numpy as np
import pytest

from benchmarks.judge import Computation
from harness.judging.judge import judge
from harness.judging.measured import MeasuredRounding
from harness.judging.onnx.arbiter import OnnxArbiter

X = np.random.RandomState(0).standard_normal((16, 4096)).astype("float32")


def exact(inputs):
    return inputs["x"].astype("float64").sum(axis=1).astype("float32")


@pytest.mark.parametrize(
    ("tvm", "outcome"),
    [
        (lambda x: x.cumsum(axis=1)[:, -1], "rounding"),
        (lambda x: x[:, 1:].sum(axis=1), "wrong-value"),
        (lambda x: x.sum(axis=1).astype("float16").astype("float32"), "wrong-value"),
        (lambda x: x.sum(axis=1) * np.float32(1.0001), "wrong-value"),
        (
            lambda x: x.sum(axis=1) + np.random.RandomState(x.view("uint32")[0]).rand(16).astype("f"),
            "wrong-value",
        ),
    ],
    ids=["sequential", "one-short", "half-precision", "scaled", "noisy"],
)
def test_only_a_sums_own_rounding_is_excused(tvm, outcome):
    inputs = {"x": X}
    tolerance = MeasuredRounding(inputs, lambda given: tvm(given["x"]), exact, None)
    result = judge([tvm(X)], [exact(inputs)], reference_name="NumPy", arbiter=None, tolerance=tolerance)
    assert result.outcome == outcome, result.message


@pytest.mark.parametrize(("factor", "outcome"), [(1, "rounding"), (1.0001, "wrong-value")])
def test_it_decides_where_the_arbiter_cannot_run(factor, outcome):
    def tvm(inputs):
        return inputs["x"].cumsum(axis=1)[:, -1] * np.float32(factor)

    inputs = {"x": X}
    arbiter = OnnxArbiter(Computation("y = own.Mystery(x)", inputs).model, inputs)
    tolerance = MeasuredRounding(inputs, tvm, exact, None)
    result = judge([tvm(inputs)], [exact(inputs)], reference_name="it", arbiter=arbiter, tolerance=tolerance)
    assert result.outcome == outcome
    assert "no arbiter could run" in result.message
