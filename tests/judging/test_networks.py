"""A fault that a whole float16 network's rounding would excuse, planted in a real TVM."""

import numpy as np
import onnx.parser
import pytest

from benchmarks import judge_networks, networks
from harness.cases import Draft
from harness.kinds.onnx import ONNX, onnx_case
from harness.kinds.script import script_case
from harness.results import Outcome
from matrix import config
from matrix.running.pool import RunnerPool
from matrix.workspace import Workspace

pytestmark = pytest.mark.cells


def network(family):
    return networks.build(family, "float16", "onnx", 1)


def beside_a_tanh():
    """The product is so small that tanh's harmless error near 0 is the larger of the two."""
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 17]>
        g (float16[16, 16] x, float16[16, 1] a, float16[1, 16] b, float16[16, 16] c) => (float16[16, 16] y) {
            t = Tanh(x) p = MatMul(a, b) s = Add(t, p) u = Add(s, c) y = Sub(u, c) }"""
    )
    x = np.append(np.linspace(1e-3, 0.1, 255), 3).reshape(16, 16)
    a = np.linspace(0.02, 0.04, 16).reshape(16, 1)
    feed = {"x": x, "a": a, "b": a.T, "c": np.full((16, 16), 64)}
    return onnx_case.freeze(model, [{name: array.astype("float16") for name, array in feed.items()}])


def evaluate(fault, *cases):
    workspace = Workspace(config.load(), "local")
    cell = judge_networks.with_fault(
        workspace, workspace.one_cell("tvm27-x86_64"), judge_networks.FAULTS.get(fault)
    )
    assert workspace.build([cell]) == {}
    with RunnerPool(workspace) as pool, pool.lend(cell) as runner:
        return [runner.evaluate(case, once=True) for case in cases]


def test_products_that_are_one_per_cent_too_large_are_found_node_by_node_in_a_captured_model_too():
    model, draft = network("residual"), Draft("script", "import tvm", options={script_case.FILE: "bug.py"})
    script = script_case.freeze(draft, [ONNX.probe(), model])
    alone, captured, small = evaluate("products 1% too large", model, script, beside_a_tanh())
    assert (small.outcome, "given right inputs MatMul" in small.message) == (Outcome.WRONG_VALUE, True)
    for result in (alone, captured):
        assert result.outcome is Outcome.WRONG_VALUE
        assert "given right inputs Conv" in result.message
    own = captured.script
    assert (own.outcome, own.judged, own.model) == (Outcome.PASS, Outcome.WRONG_VALUE, 1)


def test_the_release_is_rounding_though_its_tanh_loses_digits_near_zero():
    (result,) = evaluate(None, network("LSTM"))
    assert result.outcome is Outcome.ROUNDING
    assert any(note.startswith("Tanh") for note in result.notes)
