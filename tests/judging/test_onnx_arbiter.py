"""The arbiter's own answers, against ONNX Runtime's."""

import itertools

import numpy as np
import onnx.parser
import pytest

from benchmarks.judge import F16, F32, Computation, ints, normal
from harness.judging.arbiter import NoArbiter
from harness.judging.onnx.arbiter import OnnxArbiter
from harness.tensors import BFLOAT16


def check(nodes, outputs="y", opset=20, **inputs):
    """Tuples stand for random float32 tensors of that shape."""
    random = np.random.default_rng(0)
    arrays = {name: normal(random, *x) if isinstance(x, tuple) else x for name, x in inputs.items()}
    case = Computation(nodes, arrays, outputs, opset)
    arbiter = OnnxArbiter(case.model, arrays)
    for answer, expected in zip(arbiter.outputs(), case.reference(), strict=True):
        np.testing.assert_allclose(answer, expected, rtol=1e-4, atol=2e-5, strict=True, err_msg=nodes)
    assert len(arbiter.evaluate()) == len(outputs)


@pytest.mark.parametrize(
    "operator", ["AveragePool<count_include_pad=1,", "AveragePool<", "MaxPool<", "LpPool<"]
)
def test_pools(operator):
    paddings = ["pads=[1,0,1,1]", "pads=[0,1,1,1], dilations=[2,1]", 'auto_pad="SAME_LOWER"']
    for padding, ceil in itertools.product(paddings, [0, 1]):
        check(
            f"y = {operator} kernel_shape=[2,3], strides=[2,2], ceil_mode={ceil}, {padding}>(x)",
            x=(1, 2, 5, 7),
        )


@pytest.mark.parametrize(
    ("opset", "alignment"), [(10, ""), (16, ""), (16, ', coordinate_transformation_mode="output_half_pixel"')]
)
def test_roi_align(opset, alignment):
    boxes = np.array([[0.5, 1, 6.2, 4.4], [-3, -2.5, 15, 13], [2, 2, 2.3, 2.2]], F32)
    for ratio, scale in itertools.product([0, 2], [0.5, 1.0]):
        sizes = f"output_height=2, output_width=3, sampling_ratio={ratio}, spatial_scale={scale}"
        node = f"y = RoiAlign<{sizes}{alignment}>(x, r, b)"
        check(node, opset=opset, x=(2, 2, 7, 9), r=boxes, b=ints(1, 0, 1))


def test_a_pool_keeps_nan():
    case = Computation("y = AveragePool<kernel_shape=[2]>(x)", {"x": np.array([[[np.nan, 1, 3]]], F32)})
    np.testing.assert_array_equal(OnnxArbiter(case.model, case.inputs).outputs()[0], [[[np.nan, 2]]])


@pytest.mark.parametrize(
    "mode",
    [
        'mode="nearest"',
        'nearest_mode="round_prefer_ceil"',
        'nearest_mode="floor"',
        'mode="linear"',
        'mode="cubic", exclude_outside=1',
    ],
)
@pytest.mark.parametrize(
    "coordinates", ["half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"]
)
def test_resize(mode, coordinates):
    resize = f'y = Resize<{mode}, coordinate_transformation_mode="{coordinates}">'
    check(f"{resize}(x, , , s)", x=(1, 2, 5, 8), s=ints(1, 2, 10, 2))
    check(f"{resize}(x, , s)", x=(1, 2, 5, 8), s=np.array([1, 1, 1.7, 0.6], F32))


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("operator", "gates"), [("RNN<", 1), ("GRU<", 3), ("GRU<linear_before_reset=1,", 3), ("LSTM<", 4)]
)
def test_recurrences(operator, gates, direction):
    ways = 2 if direction == "bidirectional" else 1
    check(
        f'y, z = {operator} hidden_size=3, clip=2.0, direction="{direction}">(x, w, r, b, n, h)',
        outputs="yz",
        x=(4, 2, 5),
        w=(ways, 3 * gates, 5),
        r=(ways, 3 * gates, 3),
        b=(ways, 6 * gates),
        n=np.array([4, 2], np.int32),
        h=(ways, 2, 3),
    )


@pytest.mark.parametrize(
    "node",
    [
        *["Celu<alpha=2.0>", "Elu", "Erf", "Gelu", 'Gelu<approximate="tanh">', "Mish", "Selu", "Sigmoid"],
        *["Softplus", "GlobalMaxPool", "GlobalLpPool<p=3>", "LRN<size=3, alpha=0.5>", "LpNormalization<p=1>"],
        *["MeanVarianceNormalization", "Hardmax<axis=1>", "LogSoftmax<axis=1>", "Softmax<axis=1>"],
        *["Shape<start=-3, end=-1>", "ReduceMean", 'Einsum<equation="...ij->...i">', "Cast<to=10>"],
    ],
)
def test_unary_operators(node):
    check(f"y = {node}(x)", x=(2, 4, 3, 5))


@pytest.mark.parametrize(
    ("nodes", "options"),
    [
        ("y = Softmax(x)", {"opset": 11, "x": (2, 3, 4)}),
        (
            'y = Upsample<mode="linear">(x, s)',
            {"opset": 9, "x": (1, 1, 3, 3), "s": np.array([1, 1, 2, 3], F32)},
        ),
        ("y = Scatter(x, i, u)", {"opset": 10, "x": (3, 2), "i": ints([2], [0]), "u": (2, 1)}),
        ('y = ScatterND<reduction="mul">(x, i, u)', {"x": (3, 2), "i": ints([2], [2]), "u": (2, 2)}),
        ("y, z = TopK(x, k)", {"outputs": "yz", "x": ints(1, 5, 5, 0, 5), "k": ints(2)}),
        ("y = OneHot<axis=0>(i, n, v)", {"i": ints(-1, 7, 0), "n": np.array(3), "v": (2,)}),
        ("y = Pad(x, p)", {"x": (3, 4), "p": ints(1, -1, -2, 2)}),
        (
            "y = MatMulInteger(a, b, p, q)",
            {
                "a": np.array([[255, 0, 7]], np.uint8),
                "b": np.array([[1, 255], [0, 9], [200, 3]], np.uint8),
                "p": np.array(128, np.uint8),
                "q": np.array([3, 250], np.uint8),
            },
        ),
        ("y = Div(a, b)", {"a": ints(2**62 + 1, -7, 7), "b": ints(1, 2, -2)}),
        ("y = Mod(a, b)", {"a": ints(2**62 + 1, -7, 7), "b": ints(3, 2, -2)}),
        (
            "y = GroupNormalization<num_groups=2>(x, g, b)",
            {"opset": 21, "x": (2, 4, 3), "g": (4,), "b": (4,)},
        ),
        ("v = Abs(g) y = BatchNormalization(x, g, g, g, v)", {"opset": 9, "x": (2, 4, 3), "g": (4,)}),
        ("y, z = LayerNormalization<axis=1>(x, g)", {"outputs": "yz", "x": (2, 4, 3), "g": (4, 3)}),
        (
            "k = Constant<value_float=0.1>() q = QuantizeLinear(x, k) y = DequantizeLinear(q, k)",
            {"x": (2, 3)},
        ),
        ("s = SplitToSequence(x) y = ConcatFromSequence<axis=1>(s)", {"x": (2, 3)}),
        (
            """y = If(c) <then_branch = a () => (float[2] p) { p = Exp(x) },
                          else_branch = b () => (float[2] q) { q = Sub(x, w) }>""",
            {"c": np.array(False), "x": (2,), "w": (2,)},
        ),
        (
            """w = Exp(x) v = Neg(w)
               y, z = Loop(n, , v) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t, float[2] u)
                                    { d = Identity(c) t = Mul(s, w) u = Neg(t) }>""",
            {"outputs": "yz", "n": np.array(3), "x": (2,)},
        ),
        (
            """y, z = Scan(h, x) <num_scan_inputs=1, scan_input_directions=[1], scan_output_axes=[1],
                   body = b (float[2] s, float[2] e) => (float[2] t, float[2] u)
                   { t = Add(s, e) u = Neg(t) }>""",
            {"outputs": "yz", "h": (2,), "x": (3, 2)},
        ),
    ],
)
def test_other_operators(nodes, options):
    check(nodes, **options)


@pytest.mark.parametrize("operator", ["Max", "Mean", "Min", "Sum"])
def test_any_operand_of_a_variadic_operator_may_broadcast(operator):
    check(f"y = {operator}(a, b, c)", a=(1, 1), b=(2, 1, 3), c=(4, 1))


def test_intermediates_are_wide_but_casts_round():
    x = np.array([1e-4], F16)
    case = Computation(
        "one = Constant<value_float=1.0>() k = CastLike(one, x) s = Add(x, k) y = Sub(s, k)"
        " c = Cast<to=10>(s) z = Sub(c, k)",
        {"x": x},
        outputs="yz",
    )
    y, z = OnnxArbiter(case.model, case.inputs).outputs()
    assert (y.dtype, y[0], z[0]) == (F16, x[0], 0)


def test_functions_initializers_and_bfloat16():
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 20, "own": 1]>
        case (bfloat16[2] x) => (bfloat16[2] y) <float[2] w = {2, 3}>
            { b = Cast<to=16>(w) y = own.Times(x, b) }
        <domain: "own", opset_import: ["": 20]> Times (p, q) => (r) { r = Mul(p, q) }
    """)
    (y,) = OnnxArbiter(model, {"x": np.array([1.5, 2], BFLOAT16)}).outputs()
    assert (y.dtype, y.tolist()) == (BFLOAT16, [3, 6])


def test_no_arbiter_says_why_and_is_tried_once():
    case, calls = Computation("y = own.Mystery(x)", {"x": np.ones(2, F32)}), []
    arbiter = OnnxArbiter(case.model, case.inputs, announce=lambda: calls.append(1))
    for _ in range(2):
        with pytest.raises(NoArbiter, match=r"own\.Mystery"):
            arbiter.outputs()
    assert calls == [1]
