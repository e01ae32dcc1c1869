import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from harness import tensors
from harness.suites import sweeps
from harness.suites.sweeps.graphs import Symbolic, build, const, op
from harness.suites.sweeps.grids import BOTH, sweep


def run(case):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(case.model, options).run(
        None, tensors.decode(case.data_sets[0].inputs)
    )


def test_onnx_runtime_runs_every_onnx_sweep_and_agrees_with_the_specification_on_shapes():
    cases = {name: recipe() for name, recipe in sweeps.cases() if "/torch" not in name}
    assert len(cases) > 1100
    for name, case in cases.items():
        model = onnx.load_from_string(case.model)
        assert model.ir_version <= 9, name
        assert model.opset_import[0].version <= 21, name
        assert model.graph.input, name  # or the importer would fold it all
        assert bool(case.relay) == ("/relay-export/" in name), name
        for declared, given in zip(model.graph.output, run(case), strict=True):
            for dim, size in zip(declared.type.tensor_type.shape.dim, given.shape, strict=True):
                assert not dim.HasField("dim_value") or dim.dim_value == size, name


@pytest.mark.cells
def test_torch_runs_every_torch_sweep(facts):
    assert len(facts["torch_sweeps"]) > 350
    assert all(facts["torch_sweeps"].values())


def test_stacked_grids_are_named_by_their_parameters():
    @sweep("{operator}/onnx", operator=["LeakyRelu"], alpha=[1e30, -0.5])
    @sweep("elu/onnx", shape={"tail": (67,)}, flag=BOTH)
    @sweep("elu/onnx", shape=[(), (2, 3)])
    def example(draw, operator="Elu", shape=(4,), alpha=None, flag=False):
        return op(operator, draw(*shape, high=0), alpha=alpha)

    recipes = dict(example.recipes())
    assert list(recipes) == [
        "leaky-relu/onnx/alpha=1e30",
        "leaky-relu/onnx/alpha=-0.5",
        "elu/onnx/shape=tail,flag=0",
        "elu/onnx/shape=tail,flag=1",
        "elu/onnx/shape=scalar",
        "elu/onnx/shape=2x3",
    ]
    case = recipes["leaky-relu/onnx/alpha=-0.5"]()
    np.testing.assert_array_equal(run(case)[0], -0.5 * tensors.decode(case.data_sets[0].inputs)["x0"])
    assert (
        recipes["elu/onnx/shape=tail,flag=0"]().data_sets != recipes["elu/onnx/shape=tail,flag=1"]().data_sets
    )


def test_a_graph_shares_operands_and_keeps_symbolic_sizes():
    x = Symbolic(np.ones((2, 3), "float32"), ("N", 3))
    model, feed = build(op("Add", x, op("Mul", x, const(2.0))))
    assert list(feed) == ["x0"]
    assert [dim.dim_param or dim.dim_value for dim in model.graph.output[0].type.tensor_type.shape.dim] == [
        "N",
        3,
    ]


def test_an_invalid_graph_is_refused():
    with pytest.raises(onnx.shape_inference.InferenceError):
        build(op("Add", np.ones(2, "float32"), np.ones(2, "int32")))


def test_the_example_in_the_docs_is_a_working_sweep():
    page = (Path(__file__).parents[2] / "docs" / "suites.md").read_text()
    scope = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], scope)
    recipes = dict(scope["depth_to_space"].recipes())
    assert run(recipes["depth-to-space/onnx/mode=CRD,block=3"]())[0].shape == (1, 4, 6, 15)
