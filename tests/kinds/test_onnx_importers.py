"""Relax's usual pass must be left out for a model that normalises in training mode, however deep."""

import onnx.parser
import pytest

from harness.kinds.onnx.importers import trains

NORM = "p, m, v = BatchNormalization<{}>(x, x, x, x, x)"
BRANCHES = "p = If(c) <then_branch = a () => (float p) {{ {} }}, else_branch = b () => (float x) {{}}>"
LOOP = "p = Loop(n, c) <body = b (int64 i, bool c) => (bool c, float p) {{ {} }}>"


@pytest.mark.parametrize("mode", [0, 1])
@pytest.mark.parametrize("places", [[], [BRANCHES], [BRANCHES, LOOP]])
def test_training_mode_is_found_at_any_depth(places, mode):
    nodes = NORM.format(f"training_mode={mode}")
    for place in places:
        nodes = place.format(nodes)
    assert trains(onnx.parser.parse_graph(f"g () => (float p) {{ {nodes} }}")) == bool(mode)


def test_a_function_whose_caller_sets_the_mode_may_train():
    nodes = NORM.format("training_mode: int = @mode")
    assert trains(onnx.parser.parse_function(f'<domain: "own"> Norm <mode> (x) => (p) {{ {nodes} }}'))
