"""A fault that a whole float16 network's rounding would excuse, planted in a real TVM."""

import pytest

from benchmarks import judge_networks, networks
from harness.cases import Draft
from harness.kinds.onnx import ONNX
from harness.kinds.script import script_case
from harness.results import Outcome
from matrix import config
from matrix.running.pool import RunnerPool
from matrix.workspace import Workspace

pytestmark = pytest.mark.cells


def network(family):
    return networks.build(family, "float16", "onnx", 1)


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
    alone, captured = evaluate(
        "products 1% too large", model, script_case.freeze(draft, [ONNX.probe(), model])
    )
    for result in (alone, captured):
        assert result.outcome is Outcome.WRONG_VALUE
        assert "given right inputs Conv" in result.message
    script = captured.script
    assert (script.outcome, script.judged, script.model) == (Outcome.PASS, Outcome.WRONG_VALUE, 1)


def test_the_release_is_rounding_though_its_tanh_loses_digits_near_zero():
    (result,) = evaluate(None, network("LSTM"))
    assert result.outcome is Outcome.ROUNDING
    assert any(note.startswith("Tanh") for note in result.notes)
