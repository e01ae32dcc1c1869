"""Locating and reducing ONNX models, in one warm cell with TVM 0.27's own faults.

Resize by 0.75 samples the wrong places, and Relu drops a NaN.
"""

from dataclasses import replace

import numpy as np
import onnx.parser
import pytest

from harness.cases import CaseError
from harness.kinds.onnx import ONNX, onnx_case
from harness.results import LocationKind, Outcome, Result
from matrix.reduce.evaluator import Evaluator
from matrix.reduce.failing import FailingModel
from matrix.reduce.locate import locate
from matrix.reduce.reducer import Reducer
from matrix.running.pool import RunnerPool
from matrix.workspace import Workspace

pytestmark = pytest.mark.cells

X = np.random.RandomState(0).standard_normal((2, 3, 5, 5)).astype("float32")
WITH_NAN = np.where(np.arange(X.size).reshape(X.shape) == 0, np.float32("nan"), X)


@pytest.fixture(scope="module")
def warm():
    workspace = Workspace.open(None, "local")
    cell = workspace.one_cell("tvm27-x86_64")
    assert not workspace.build([cell])
    with RunnerPool(workspace) as pool, pool.lend(cell) as runner:
        yield runner


def case(body, *feeds, outputs="float[2, 3, 3, 3] y"):
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17]> g (float[2, 3, 5, 5] x) => ({outputs})
        <float[4] scales = {{1, 1, 0.75, 0.75}}, float zero = {{0}}> {{ {body} }}"""
    )
    return onnx_case.freeze(model, [{"x": x} for x in feeds or [X]])


def failing(frozen, evaluator, control=None):
    result = evaluator.evaluate(frozen)
    assert result.outcome.against_tvm, result
    return FailingModel(frozen, result, evaluator, control)


def reduced(frozen, evaluator, control=None):
    reducer = Reducer(failing(frozen, evaluator, control))
    reducer.run()
    return reducer


class Planted:
    """The real runner, but for the models in which `is_wrong` finds a fault that no release has."""

    def __init__(self, runner, is_wrong):
        self.inspect, self._runner, self._is_wrong = runner.inspect, runner, is_wrong
        self.models = []

    def evaluate(self, frozen, once):
        self.models.append(onnx_case.thaw(frozen)[0])
        result = self._runner.evaluate(frozen, once=once)
        return (
            replace(result, outcome=Outcome.WRONG_VALUE) if self._is_wrong(self.models[-1].graph) else result
        )


def test_a_failure_that_was_tried_once_is_confirmed_before_it_counts():
    class Flaky:
        asked = ()

        def evaluate(self, frozen, once):
            self.asked += (once,)
            return Result(Outcome.CRASH if once else Outcome.PASS)

    evaluator, probe = Evaluator(Flaky()), ONNX.probe()
    outcomes = [evaluator.evaluate(probe, once=once).outcome for once in (True, True, False, False, True)]
    assert outcomes == [Outcome.CRASH] * 2 + [Outcome.PASS] * 3
    assert evaluator.runner.asked == (True, False)


def between_neg_and_abs(graph):
    negated = {node.output[0] for node in graph.node if node.op_type == "Neg"}
    return negated & {node.input[0] for node in graph.node if node.op_type == "Abs"}


CHAIN = """a = Tanh(x) b = Add(a, x) c = Resize<mode = "linear", nearest_mode = "ceil">(b, , scales)
           d = Sigmoid(c) y = Add(d, c)"""
PAIR = "a = Tanh(x) b = Neg(a) c = Abs(b) d = Sigmoid(c) y = Add(d, a)"
SAME = "float[2, 3, 5, 5] y"


def test_nodes_then_shapes_attributes_and_values_go_and_every_step_is_a_valid_model(warm):
    watched = Planted(warm, lambda _: False)
    reducer = reduced(case(CHAIN), Evaluator(watched))
    assert (reducer.location.finding, reducer.location.operator) == (LocationKind.ALONE, "Resize")
    assert (reducer.location.position, reducer.location.nodes) == (3, 5)
    graph, result = reducer.best
    model, (feed,) = onnx_case.thaw(graph.freeze())
    ((node,), (x,)) = model.graph.node, feed.values()
    assert (node.op_type, result.outcome) == ("Resize", Outcome.WRONG_VALUE)
    assert len(node.attribute) < 2
    assert x.size <= 9
    assert (x == x.round()).all()
    for step in watched.models:
        onnx.checker.check_model(step, full_check=True)


def test_a_fault_that_has_no_part_in_the_failure_is_not_slipped_to(warm):
    body = """a = Relu(x) odd = IsNaN(a) b = Where(odd, zero, a) c = Resize<mode = "linear">(b, , scales)
              y = Neg(c)"""
    evaluator = Evaluator(warm)
    assert evaluator.evaluate(case("y = Relu(x)", WITH_NAN, outputs=SAME)).outcome.wrong
    reducer = reduced(case(body, WITH_NAN), evaluator)
    assert [node.operator for node in reducer.best[0].nodes] == [reducer.location.operator] == ["Resize"]


def test_of_two_nodes_that_do_the_same_harm_the_first_is_named_in_the_data_set_that_fails(warm):
    model = failing(case("a = Neg(x) b = Relu(a) y = Relu(b)", X, WITH_NAN, outputs=SAME), Evaluator(warm))
    location = locate(model, model.start()).location
    assert (location.operator, location.position) == ("Relu", 2)


def test_an_exception_is_not_exchanged_for_another(warm):
    body = """a = Neg(x) d = Det(a) s = Constant<value = int64[1] {0}>() e = Constant<value = int64[1] {1}>()
              b = Slice(x, s, e) y = Abs(d) z = Neg(b)"""
    evaluator = Evaluator(warm)
    frozen = case(body, outputs="float[2, 3] y, float[1, 3, 5, 5] z")
    graph, result = reduced(frozen, evaluator).best
    assert [node.operator for node in graph.nodes] == ["Det"]
    assert (result.outcome, result.stage) == (evaluator.evaluate(frozen).outcome, "import")


@pytest.mark.parametrize(
    ("is_wrong", "finding", "operator"),
    [
        (between_neg_and_abs, LocationKind.TOGETHER, "Abs"),
        (
            lambda graph: between_neg_and_abs(graph) - {item.name for item in graph.output},
            LocationKind.HIDDEN,
            "",
        ),
    ],
)
def test_a_fault_of_two_nodes_keeps_both(warm, is_wrong, finding, operator):
    reducer = reduced(case(PAIR, outputs=SAME), Evaluator(Planted(warm, is_wrong)))
    assert (reducer.location.finding, reducer.location.operator) == (finding, operator)
    assert [node.operator for node in reducer.best[0].nodes] == ["Neg", "Abs"]


def test_the_case_stays_right_in_the_control_cell(warm):
    def width(graph):
        return graph.input[0].type.tensor_type.shape.dim[3].dim_value

    evaluator = Evaluator(Planted(warm, lambda _: True))
    control = Evaluator(Planted(warm, lambda graph: width(graph) < 4))
    graph, _ = reduced(case("y = Neg(x)", outputs=SAME), evaluator, control).best
    assert graph.values["x"].shape == (1, 1, 1, 4)


def test_a_case_that_ends_in_a_sequence_is_a_valid_model(warm):
    body = """a = Tanh(x) zero_at = Constant<value = int64 {0}>() rows = SplitToSequence(a)
              rest = SequenceErase(rows, zero_at) y = SequenceAt(rest, zero_at)"""
    graph, _ = reduced(case(body, outputs="float[1, 3, 5, 5] y"), Evaluator(warm)).best
    model, _ = onnx_case.thaw(graph.freeze())
    assert [node.op_type for node in model.graph.node][-1] == "SequenceErase"
    onnx.checker.check_model(model, full_check=True)


def test_a_search_ends_at_its_limit(warm):
    model = failing(case(CHAIN), Evaluator(warm, most=2))
    with pytest.raises(CaseError, match="2 evaluations were not enough"):
        locate(model, model.start())
