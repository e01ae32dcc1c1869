"""Verdicts on outputs whose truth is known, with ONNX Runtime and the real arbiter."""

import numpy as np
import pytest

from benchmarks.judge import F16, F32, F64, Computation, ints, normal
from harness.judging.judge import judge
from harness.judging.onnx.arbiter import OnnxArbiter
from harness.kinds.onnx.runtime import open_session, run_session
from harness.results import Outcome
from harness.tensors import BFLOAT16

NAN, INF = np.nan, np.inf


def f32(*values):
    return np.array(values, F32)


def decide(case, actual, reference, stored=None, **options):
    """For a reference that is made to be off, which ONNX Runtime cannot be."""
    arbiter = OnnxArbiter(case.model, case.inputs, **options)
    return judge([actual], [reference], reference_name="the reference", arbiter=arbiter, stored=stored)


def forbidden():
    pytest.fail("the arbiter was started")


@pytest.fixture
def double():
    return Computation("y = Add(x, x)", {"x": f32(1, 2, 3)})


@pytest.mark.parametrize("actual", [f32(2, 4, 6), f32(2, 4, 6.000001)])
def test_a_pass_needs_no_arbiter(double, actual):
    result = decide(double, actual, f32(2, 4, 6), announce=forbidden)
    assert (result.outcome, result.evidence.differing, result.evidence.elements) == (Outcome.PASS, 0, 3)


def test_wrong_elements_are_counted_in_every_output():
    result = judge([f32(9, 0, 0), f32(1, 1, 0)], [f32(0, 0, 0)] * 2, reference_name="it", arbiter=None)
    assert (result.evidence.wrong, result.wrong_elements) == (1, 3)


@pytest.mark.parametrize("actual", [[], [None], [f32(2, 4, 6), None], [f32(2, 4, 6)] * 2])
def test_structure_comes_first(double, actual):
    result = judge(actual, [f32(2, 4, 6)], reference_name="it", arbiter=OnnxArbiter(double.model, {}))
    assert result.outcome is Outcome.WRONG_SHAPE
    assert result.message.endswith("but it returns 1 output.")


@pytest.mark.parametrize(
    ("actual", "outcome"),
    [
        (f32(2, 4, 6)[None], Outcome.WRONG_SHAPE),
        (np.array([[2.0, 4, 6]]), Outcome.WRONG_SHAPE),
        (np.array([2.0, 4, 6]), Outcome.WRONG_DTYPE),
    ],
)
def test_shape_then_dtype(double, actual, outcome):
    assert double.judge([actual]).outcome is outcome


def test_the_arbiter_can_back_a_shape_only_with_its_values(double):
    backed = decide(double, f32(2, 4, 6), f32(2, 4))
    assert (backed.outcome, backed.with_arbiter) == (Outcome.DISPUTED, True)
    assert decide(double, f32(2, 4, 7), f32(2, 4)).outcome is Outcome.WRONG_VALUE


@pytest.mark.parametrize("actual", [f32(0, 1), f32(-0.0, np.nextafter(F32(1), F32(2)))])
def test_movement_is_exact(actual):
    case = Computation("s = Add(i, i) y = Gather(x, s)", {"x": f32(-0.0, 5, 1), "i": ints(0, 1)})
    assert case.judge([f32(-0.0, 1)]).outcome is Outcome.PASS
    assert case.judge([actual]).outcome is Outcome.WRONG_VALUE


def test_moved_results_of_arithmetic_are_not_exact():
    case = Computation("e = Exp(x) y = Transpose(e)", {"x": f32(1, 2)})
    assert case.judge([np.nextafter(case.reference()[0], F32(9))]).outcome is Outcome.PASS


def test_integers_never_go_through_floats():
    case = Computation("y = Neg(x)", {"x": ints(2**62 + 1, -(2**62) - 1)})
    result = case.judge([ints(-(2**62), 2**62 + 1)])
    assert (result.outcome, result.evidence.max_error) == (Outcome.WRONG_VALUE, 1)
    assert result.evidence.worst[0].reference == "-4611686018427387905"


def test_nan_and_infinity_are_counted_apart():
    case = Computation("y = Log(x)", {"x": f32(-1, -1, 0, INF, 1, 1)})
    assert case.judge([f32(-NAN, NAN, -INF, INF, 0, 0)]).outcome is Outcome.PASS
    figures = case.judge([f32(0, NAN, INF, 3e38, NAN, 0.5)]).evidence
    assert (figures.wrong, figures.nan_mismatches, figures.inf_mismatches) == (5, 2, 2)
    assert figures.max_error == 0.5


@pytest.mark.parametrize(
    ("nodes", "x", "actual"),
    [
        pytest.param("y = Add(x, x)", f32(1e-9, 2e-9), f32(0, 0), id="tiny as zeros"),
        pytest.param("y = Add(x, x)", f32(1e30, 1), f32(2e30, 2.001), id="beside a huge one"),
        pytest.param("y = Sqrt(x)", np.array([2.0]), np.sqrt(f32(2)).astype(F64), id="float32 in float64"),
        pytest.param("y = Round(x)", f32(0.5, 2.5), f32(1, 2), id="a tie"),
        pytest.param("s = Add(x, x) y = Floor(s)", f32(1.5), f32(2), id="an exact edge"),
        pytest.param("y = Acos(x)", f32(1), f32(NAN), id="the end of a domain"),
        pytest.param("s = ReduceSum(x) y = Cast<to=7>(s)", f32(1, 1, 1), ints(2), id="a count"),
        pytest.param("y = ReduceSum(x)", np.ones(10**6, F32), f32(999_990), id="a long exact sum"),
        pytest.param("e = Exp(x) y = ArgMax(e)", f32(0.3, 0.3), ints(1), id="equal results"),
        pytest.param("y = ReduceSum(x)", np.full(8192, 0.7, F16), np.array([2048], F16), id="a stalled sum"),
    ],
)
def test_what_looks_like_rounding_and_is_not(nodes, x, actual):
    assert Computation(nodes, {"x": x}).judge([actual]).outcome is Outcome.WRONG_VALUE


def test_sums_that_each_repeat_a_term_drift():
    x = np.repeat(np.random.default_rng(0).random((2000, 1), F32), 1000, axis=1)
    case = Computation("y = ReduceSum<keepdims=0>(x, axes)", {"x": x, "axes": ints(1)})
    assert case.judge([x.cumsum(1)[:, -1]]).outcome is Outcome.ROUNDING
    assert case.judge([x[:, 1:].sum(1)]).outcome is Outcome.WRONG_VALUE


def test_rounding_may_tip_a_floor():
    x = normal(np.random.default_rng(0), 200_000, scale=3000)
    case = Computation("q = Div(x, d) y = Floor(q)", {"x": x, "d": f32(0.7)})
    result = case.judge([np.floor(x * (1 / F32(0.7)))])
    assert (result.outcome, result.evidence.max_error) == (Outcome.ROUNDING, 1)


def test_float16_may_overflow_where_the_model_says_so():
    case = Computation("p = Mul(x, x) y = Div(p, x)", {"x": np.array([300, 3], F16)})
    reference = np.array([300, 3], F16)
    assert decide(case, np.array([INF, 3], F16), reference).outcome is Outcome.ROUNDING
    assert decide(case, np.array([300, INF], F16), reference).outcome is Outcome.WRONG_VALUE


def test_bfloat16():
    x = normal(np.random.default_rng(0), 64, scale=20).astype(BFLOAT16)
    case = Computation("p = Mul(x, x) s = Add(p, x) y = Sub(s, p)", {"x": x})
    assert decide(case, (x * x + x) - x * x, x).outcome is Outcome.ROUNDING
    assert decide(case, -x, x).outcome is Outcome.WRONG_VALUE


@pytest.mark.parametrize(("error", "outcome"), [(0, Outcome.DISPUTED), (0.5, Outcome.WRONG_VALUE)])
@pytest.mark.parametrize("row", [0, 1])
def test_a_reference_that_is_off_lends_no_allowance(row, error, outcome):
    x = f32([60000, 60001, 60003, 60004], [1, 2, 4, 5])
    case = Computation("y = LayerNormalization(x, g)", {"x": x, "g": f32(1, 1, 1, 1)})
    right = f32([-2, -1, 1, 2], [-2, -1, 1, 2]) / np.sqrt(F32(2.50001))
    actual = right.copy()
    actual[row, 0] += error / (1, 500)[row]
    result = decide(case, actual, right * f32([500], [1]))
    assert (result.outcome, result.with_arbiter) == (outcome, error == 0)


@pytest.mark.parametrize("near_zero", [False, True])
def test_a_weak_formula_is_wrong_unless_the_reference_shares_it(near_zero):
    x, alpha = normal(np.random.default_rng(7), 20_000), F32(2.0**100)
    x = -np.abs(x) / 1000 - F32(1e-5) if near_zero else x
    case = Computation(f"y = Elu<alpha={2.0**100:.1f}>(x)", {"x": x})
    exact = np.exp(x.astype(F64))

    def elu(exponential):
        return np.where(x > 0, x, alpha * (exponential.astype(F32) - 1))

    weak, as_weak = elu(exact), elu(exact * (1 + 1e-8))
    strong = np.where(x > 0, x, alpha * np.expm1(x))
    assert decide(case, weak, strong).outcome is Outcome.WRONG_VALUE
    shared = decide(case, weak, as_weak)
    assert (shared.outcome, shared.with_arbiter) == (Outcome.DISPUTED, False)


def test_an_arbiter_that_is_with_neither_side_convicts_nobody_of_rounding():
    random = np.random.default_rng(0)
    case = Computation("y = MatMul(a, b)", {"a": normal(random, 1, 4096), "b": normal(random, 4096, 1)})
    result = decide(case, f32([1.0001]), f32([1]))
    assert (result.outcome, result.with_arbiter) == (Outcome.DISPUTED, False)


def test_a_weighted_loss_sums_a_few_weights_many_times():
    random = np.random.default_rng(0)
    x, weights, labels = (
        -random.random((3, 5, 40, 50), F32),
        f32(0.1, 0.7, 0.3, 0.9, 0.6),
        random.integers(5, size=(3, 40, 50)),
    )
    case = Computation("y = NegativeLogLikelihoodLoss(x, t, w)", {"x": x, "t": labels, "w": weights})
    picked = np.take_along_axis(x, labels[:, None], 1)[:, 0] * weights[labels]
    in_order = np.asarray(-picked.cumsum(dtype=F32)[-1] / weights[labels].cumsum(dtype=F32)[-1])
    [reference] = case.reference()
    off = np.asarray(reference * F32(1.00002))
    assert decide(case, in_order, reference).outcome.accepted
    assert decide(case, off, reference).outcome is Outcome.ROUNDING
    assert decide(case, np.asarray(reference * F32(1.002)), reference).outcome is Outcome.WRONG_VALUE


def test_the_arbiter_alone_does_not_outweigh_a_stored_output(double):
    arbiter, other = OnnxArbiter(double.model, double.inputs), [f32(2, 4, 7)]
    outcomes = [
        judge(other, arbiter.outputs(), reference_name=name, arbiter=arbiter, stored=other).outcome
        for name in ("ONNX Runtime", "onnx.reference")
    ]
    assert outcomes == [Outcome.WRONG_VALUE, Outcome.DISPUTED]


def test_undefined_elements_are_disputed_and_the_rest_are_not():
    case = Computation("y = Cast<to=3>(x)", {"x": f32(12.7, 300, NAN)})
    reference = np.array([12, 44, 0], np.int8)
    result = decide(case, np.array([12, 127, -128], np.int8), reference)
    assert (result.outcome, result.with_arbiter) == (Outcome.DISPUTED, False)
    assert "undefined" in result.message
    assert decide(case, np.array([13, 44, 0], np.int8), reference).outcome is Outcome.WRONG_VALUE


@pytest.mark.parametrize(
    "error", [MemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried")]
)
@pytest.mark.parametrize("passes_that_fit", [0, 3])
def test_an_arbiter_without_memory_decides_nothing(monkeypatch, error, passes_that_fit):
    case, passes = Computation("y = Sigmoid(x)", {"x": f32(1, 2)}), []

    def sigmoid(x):
        if len(passes) > passes_that_fit:
            raise error
        return 1 / (1 + np.exp(-x))

    monkeypatch.setattr("harness.judging.onnx.recurrences.sigmoid", sigmoid)
    result = decide(case, f32(0, 0), case.reference()[0], announce=lambda: passes.append(1))
    assert result.undecided
    assert result.transient
    assert "`memory-gb`" in result.message


@pytest.mark.parametrize(("factor", "outcome"), [(1, Outcome.ROUNDING), (1.001, Outcome.WRONG_VALUE)])
def test_the_reference_computes_an_operator_that_the_arbiter_lacks(factor, outcome):
    """As in a language model, the inputs are integers, so no noise could be measured by varying them."""
    random = np.random.default_rng(0)
    table, bias, weights = normal(random, 9, 2048), normal(random, 2048), normal(random, 2048, 8, scale=30)
    case = Computation(
        "x = Gather(table, ids) g = com.microsoft.BiasGelu(x, bias) y = MatMul(g, weights)",
        {"table": table, "ids": ints(3, 1, 4), "bias": bias, "weights": weights},
    )
    case.model.opset_import.add(domain="com.microsoft", version=1)
    (hidden,) = Computation("s = Add(x, b) y = Gelu(s)", {"x": table[[3, 1, 4]], "b": bias}).reference()
    in_order = (hidden[:, None, :] * F32(factor) * weights.T).cumsum(-1, dtype=F32)[..., -1]
    arbiter = OnnxArbiter(
        case.model, case.inputs, runtime=lambda model, feeds: run_session(open_session(model), feeds)
    )
    result = judge([in_order], case.reference(), reference_name="ONNX Runtime", arbiter=arbiter)
    assert result.outcome is outcome
    assert result.evidence.arbiter.endswith("but for com.microsoft.BiasGelu")


def test_a_fault_of_the_judge_is_not_swallowed(double, monkeypatch):
    monkeypatch.setattr("harness.judging.noise._amplitude", None)
    with pytest.raises(TypeError):
        double.judge([f32(2, 4, 7)])


@pytest.mark.parametrize(
    ("actual", "reference", "stored", "outcome", "with_arbiter", "words"),
    [
        (6, 6, 6.004, Outcome.PASS, False, ""),
        (6, 6, 7, Outcome.DISPUTED, True, "has 7.0, which sides with none"),
        (7, 7, 6, Outcome.DISPUTED, False, "sides with the arbiter"),
        (6, 7, 6, Outcome.DISPUTED, True, "sides with TVM and the arbiter"),
        (7, 8, 7, Outcome.DISPUTED, False, "sides with TVM."),
        (7, 6, 7, Outcome.WRONG_VALUE, False, "sides with TVM."),
        (6.004, 6, 6.004, Outcome.WRONG_VALUE, False, ""),
    ],
)
def test_stored_outputs(double, actual, reference, stored, outcome, with_arbiter, words):
    result = decide(double, f32(2, 4, actual), f32(2, 4, reference), [f32(2, 4, stored)])
    assert (result.outcome, result.with_arbiter) == (outcome, with_arbiter)
    assert words in result.message


@pytest.mark.parametrize("stored", [[f32(2, 4)], [f32(2, 4, 6)] * 2])
def test_stored_outputs_of_another_form(double, stored):
    assert double.judge([f32(2, 4, 6)], stored).outcome is Outcome.DISPUTED
    assert double.judge([f32(2, 4, 7)], stored).outcome is Outcome.WRONG_VALUE


def test_the_worst_output_decides():
    case = Computation("y = Neg(x) z = Abs(x)", {"x": f32(1)}, outputs="yz")
    assert case.judge([f32(-1), f32(2)]).evidence.output == "z"


def test_scalars_empty_tensors_and_booleans():
    scalar = Computation("y = Exp(x)", {"x": np.array(0.5, F32)})
    assert "(float32, scalar): 1 of 1 element is wrong; it is 2.0 in TVM" in scalar.judge([F32(2)]).message
    empty = Computation("y = Exp(x)", {"x": np.zeros((0, 3), F32)})
    assert empty.judge([empty.inputs["x"]], [empty.inputs["x"]]).outcome is Outcome.PASS
    boolean = Computation("y = IsNaN(x)", {"x": f32(NAN)})
    assert "False in TVM, True in ONNX Runtime" in boolean.judge([np.array([False])]).message


def test_the_sentence_and_the_figures():
    case = Computation("y = Add(x, x)", {"x": np.full((2, 64), 0.5, F32)})
    actual = np.ones((2, 64), F32)
    actual[0, 0], actual[1, 63] = 1.1, 1.5
    result = case.judge([actual])
    assert result.message == (
        "Output y (float32, 2x64): 2 of 128 elements are wrong; the worst, at [1,63], is 1.5 in TVM, "
        "1.0 in ONNX Runtime and 1.0 in float64 (TVM 4,200,000 ULP off, ONNX Runtime 0)."
    )
    figures = result.evidence
    assert [element.index for element in figures.worst] == [(1, 63), (0, 0)]
    assert (figures.tvm_ulp, figures.reference_ulp) == (2**22, 0)
    assert (figures.error_map.rows, figures.error_map.levels) == (2, "2" + "0" * 62 + "9")


def test_a_sum_of_short_squares_whose_ties_all_fall_one_way_is_rounding():
    x = ((2 * np.random.RandomState(0).randint(128, 256, 280) + 1) / 256).astype(F32)
    case = Computation("s = Mul(x, x) y = ReduceSum<keepdims=0>(s)", {"x": x})
    in_order = np.cumsum(x * x, dtype=F32)[-1]
    assert abs(in_order - np.sum(x.astype(F64) ** 2)) > 30 * np.spacing(in_order)
    assert case.judge([np.asarray(in_order)]).outcome is Outcome.ROUNDING
    assert case.judge([np.asarray(in_order * F32(1.0002))]).outcome is Outcome.WRONG_VALUE


def test_the_arbiter_gathers_with_indices_that_are_smaller_than_the_data():
    graph = "t = Tanh(x) w = Cast<to=11>(t) y = GatherElements(w, at)"
    case = Computation(graph, {"x": f32(1, 2).reshape(1, 2), "at": np.zeros((1, 1), "int64")})
    one_ulp_off = np.nextafter(np.tanh(f32(1)), f32(0)).astype(F64).reshape(1, 1)
    assert case.judge([one_ulp_off]).outcome is Outcome.ROUNDING


@pytest.mark.parametrize("operator", ["Softplus", "Mish"])
def test_the_specified_formula_is_rounding_even_where_a_wider_type_shows_its_loss(operator):
    x = f32(-9, -7, -5.5, 2)
    case = Computation(f"t = {operator}(x) y = Cast<to=11>(t)", {"x": x})
    softplus = np.log(np.exp(x) + 1)
    literal = softplus if operator == "Softplus" else x * np.tanh(softplus)
    assert case.judge([literal.astype(F64)]).outcome is Outcome.ROUNDING
    assert case.judge([literal.astype(F64) + 1e-4]).outcome is Outcome.WRONG_VALUE


def test_a_cast_to_float64_makes_no_pass_wrong_and_excuses_no_float64_operator():
    x = f32(1.45e-4, -3e-4, 0.5, 2)
    weak = ((1 - np.exp(-2 * x)) / (1 + np.exp(-2 * x))).astype(F64)
    assert Computation("y = Tanh(x)", {"x": x}).judge([weak.astype(F32)]).outcome is Outcome.PASS
    widened_after = Computation("t = Tanh(x) y = Cast<to=11>(t)", {"x": x})
    assert widened_after.judge([weak]).outcome is Outcome.ROUNDING
    assert widened_after.judge([(weak + 1e-4).astype(F32).astype(F64)]).outcome is Outcome.WRONG_VALUE
    widened_first = Computation("t = Cast<to=11>(x) y = Tanh(t)", {"x": x})
    assert widened_first.judge([weak]).outcome is Outcome.WRONG_VALUE
