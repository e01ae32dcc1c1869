"""Which outputs of an ONNX model depend on a draw, and what the judge still compares."""

import numpy as np
import onnx.parser
import pytest

from harness.judging.judge import judge
from harness.judging.onnx.randomness import of_outputs
from harness.judging.randomness import Randomness

NONE, VALUES, SHAPE = Randomness
X = np.ones(4, "float32")
INPUTS = {"x": X, "yes": np.array(True), "no": np.array(False), "zero": np.float32(0), "n": np.array(3)}
FUNCTIONS = """
    <domain: "own", opset_import: ["": 17]> Noise (p) => (q, r) { q = RandomUniformLike(p) r = Neg(p) }
    <domain: "own", opset_import: ["": 17]> Drop (p, mode) => (q) { q = Dropout(p, , mode) }
"""
BRANCHES = """<then_branch = a () => (float p) { p = RandomNormalLike(x) },
               else_branch = b () => (float q) { q = Neg(x) }>"""
PLAIN_BRANCHES = BRANCHES.replace("RandomNormalLike", "Abs")
# The draw reaches the second value only in the second turn.
BODY = """<body = b (int64 i, bool c, float s, float t, float u) => (bool d, float e, float f, float g)
          { d = Identity(c) e = Bernoulli(s) f = Neg(s) g = Neg(u) }>"""


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("y = Neg(x) z = Abs(x)", [NONE, NONE]),
        ("r = RandomNormal<shape=[4]>() y = Add(r, x) z = Shape(y)", [VALUES, NONE]),
        ("y = Multinomial(x) z = CastLike(x, y)", [VALUES, NONE]),
        ("r = Bernoulli(x) y = NonZero(r) z = Size(y)", [SHAPE, VALUES]),
        ("r = Bernoulli(zero) y = Reshape(r, n) z = Reshape(x, r)", [VALUES, SHAPE]),
        ("y, z = Dropout(x, , yes)", [VALUES, VALUES]),
        ("y = Dropout(x) z = Dropout(x, zero, yes)", [NONE, NONE]),
        ("off = Not(yes) y = Dropout(x, , off) on = Not(no) z = Dropout(x, , on)", [NONE, VALUES]),
        ("off = Constant<value=bool {0}>() y, z = Dropout(x, , off)", [NONE, NONE]),
        (f"y = If(yes) {BRANCHES} z = If(no) {BRANCHES}", [VALUES, NONE]),
        (f"c = IsNaN(x) y = If(c) {BRANCHES} r = Bernoulli(x) z = If(r) {PLAIN_BRANCHES}", [VALUES, SHAPE]),
        (f"w, y, z = Loop(n, , x, x, x) {BODY}", [VALUES, NONE]),
        (f"r = Bernoulli(n) w, y, z = Loop(r, , x, x, x) {BODY}", [SHAPE, SHAPE]),
        (
            """y, z = Scan(x, x) <num_scan_inputs=1, body = b (float s, float e) => (float t, float u)
                                  { t = Add(s, e) u = RandomUniformLike(e) }>""",
            [NONE, VALUES],
        ),
        ("y, z = own.Noise(x)", [VALUES, NONE]),
        ("y = own.Drop(x, yes) z = own.Drop(x, no)", [VALUES, NONE]),
    ],
)
def test_the_outputs_that_a_draw_reaches(nodes, expected):
    header = '<ir_version: 8, opset_import: ["": 17, "own": 1]>'
    model = onnx.parser.parse_model(f"{header} g () => (float y, float z) {{ {nodes} }} {FUNCTIONS}")
    assert of_outputs(model, INPUTS, 2) == expected


@pytest.mark.parametrize(
    ("actual", "randomness", "outcome"),
    [
        ([-X, -X], [VALUES, VALUES], "no-reference"),
        ([X, X], [VALUES, VALUES], "no-reference"),
        ([-X, X], [VALUES, NONE], "pass"),
        ([X, -X], [VALUES, NONE], "wrong-value"),
        ([X[1:], X], [VALUES, VALUES], "wrong-shape"),
        ([X[1:], X], [SHAPE, VALUES], "no-reference"),
        ([X[1:] > 0, X], [SHAPE, VALUES], "wrong-dtype"),
    ],
)
def test_all_but_the_draws_is_compared(actual, randomness, outcome):
    result = judge(
        actual, [X, X], reference_name="it", arbiter=None, stored=[X * 2, X], randomness=randomness
    )
    assert result.outcome == outcome
