"""The kind of each ONNX operator, and the length of the sum inside it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from harness.judging import rules
from harness.judging.rules import Kind, OperatorRule, Terms, longest_axis, reduced

Attributes = Mapping[str, Any]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MOVE = _names("""
    CenterCropPad Compress Concat ConcatFromSequence Constant ConstantOfShape DepthToSpace Expand Flatten
    Gather GatherElements GatherND Identity MaxUnpool OneHot Optional OptionalGetElement Pad Reshape
    ReverseSequence Scatter SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert Slice
    SpaceToDepth Split SplitToSequence Squeeze TensorScatter Tile Transpose Trilu Unsqueeze Where
""")
# Their results jump where a float32 quotient meets a tie, so they are evaluated in the model's own dtypes.
QUANTIZING = _names("DynamicQuantizeLinear QLinearConv QLinearMatMul QuantizeLinear BitCast")
_EXACT = QUANTIZING | _names("""
    Abs ArgMax ArgMin Cast CastLike Ceil Clip Equal EyeLike Floor GlobalMaxPool Greater GreaterOrEqual
    Hardmax IsInf IsNaN Less LessOrEqual Max MaxPool MaxRoiPool Min Mod Neg NonMaxSuppression NonZero
    ReduceMax ReduceMin Relu Round Shape Sign Size ThresholdedRelu TopK Unique
""")
_ROUNDED = _names("Add DequantizeLinear Div Dropout LeakyRelu Mul PRelu Range Reciprocal Shrink Sqrt Sub")
_RULES = {
    **dict.fromkeys(_MOVE, OperatorRule(Kind.MOVE)),
    **dict.fromkeys(_EXACT, OperatorRule(Kind.EXACT)),
    **dict.fromkeys(_ROUNDED, OperatorRule(Kind.ROUNDED)),
    **dict.fromkeys(_names("Col2Im GlobalAveragePool ReduceL1"), OperatorRule(Kind.SUM)),
    **dict.fromkeys(
        _names("GlobalLpPool ReduceL2 ReduceLogSum ReduceProd ReduceSumSquare"), OperatorRule(Kind.STATISTIC)
    ),
    **dict.fromkeys(
        _names("Attention CumProd Det GRU LSTM RNN"),
        OperatorRule(Kind.STATISTIC, longest_axis),
    ),
    **dict.fromkeys(_names("Mean Sum"), OperatorRule(Kind.SUM, lambda x, _: len(x))),
    **dict.fromkeys(
        _names("Conv DeformConv"), OperatorRule(Kind.SUM, lambda x, _: math.prod(x[1].shape[1:]))
    ),
    **dict.fromkeys(_names("DFT STFT"), rules.FOURIER),
    "ConvTranspose": OperatorRule(Kind.SUM, lambda x, _: x[1].size / max(x[1].shape[1], 1)),
    "Gelu": rules.GELU,
    **{f"com.microsoft.{name}": rules.GELU for name in _names("BiasGelu FastGelu Gelu QuickGelu")},
    "InstanceNormalization": OperatorRule(Kind.STATISTIC, lambda x, _: math.prod(x[0].shape[2:])),
    "MatMul": OperatorRule(Kind.SUM, lambda x, _: x[0].shape[-1]),
    "MeanVarianceNormalization": OperatorRule(
        Kind.STATISTIC, lambda x, _: math.prod(x[0].shape[:1] + x[0].shape[2:])
    ),
    "Mish": OperatorRule(Kind.SMOOTH, cancels=lambda x, _: abs(x[0])),  # x * tanh(Softplus(x))
    "NegativeLogLikelihoodLoss": rules.class_loss(Kind.STATISTIC),
    "ReduceLogSumExp": rules.log_of_sum(reduced),
    "RoiAlign": OperatorRule(Kind.INTERPOLATION),
    "Softplus": OperatorRule(Kind.SMOOTH, cancels=lambda *_: 1.0),  # specified as log(exp(x) + 1)
    "SoftmaxCrossEntropyLoss": rules.class_loss(Kind.SOFTMAX, lambda *_: 1.0),
}


def rule(operator: str, attributes: Attributes, opset: int) -> OperatorRule:
    """A standard operator that is not named here counts as a smooth function."""
    get = attributes.get
    match operator:
        case "Resize" | "Upsample":
            return OperatorRule(Kind.MOVE if get("mode", "nearest") == "nearest" else Kind.INTERPOLATION)
        case "GridSample":
            return OperatorRule(Kind.EXACT if get("mode") == "nearest" else Kind.INTERPOLATION)
        case "ScatterElements" | "ScatterND":
            kinds = {"none": Kind.MOVE, "max": Kind.EXACT, "min": Kind.EXACT, "add": Kind.SUM}
            return OperatorRule(
                kinds.get(get("reduction", "none"), Kind.STATISTIC), lambda x, y: reduced(x[2:], y)
            )
        case "AveragePool" | "LpPool":
            kind = Kind.SUM if operator == "AveragePool" else Kind.STATISTIC
            return OperatorRule(kind, lambda *_: math.prod(attributes["kernel_shape"]))
        case "ReduceSum" | "ReduceMean":
            return rules.reduction(
                lambda x: x[1].reshape(-1).tolist() if len(x) > 1 and x[1] is not None else get("axes"),
                mean=operator == "ReduceMean",
            )
        case "CumSum":
            return rules.running_sum(lambda x: x[1].item(), reverse=bool(get("reverse")))
        case "Gemm":
            return OperatorRule(Kind.SUM, lambda x, _: x[0].shape[0 if get("transA") else -1])
        case "Einsum":
            return OperatorRule(Kind.SUM, _contracted(attributes["equation"]))
        case "Softmax" | "LogSoftmax":
            terms = _along(get("axis", -1)) if opset >= 13 else _onward(get("axis", 1))
            return OperatorRule(Kind.SOFTMAX, terms) if operator == "Softmax" else rules.log_of_sum(terms)
        case "LayerNormalization" | "RMSNormalization":
            return OperatorRule(Kind.STATISTIC, _onward(get("axis", -1)))
        case "LpNormalization":
            return OperatorRule(Kind.SOFTMAX, _along(get("axis", -1)))
        case "GroupNormalization":
            return OperatorRule(
                Kind.STATISTIC, lambda x, _: math.prod(x[0].shape[1:]) / attributes["num_groups"]
            )
        case "BatchNormalization":
            training = get("training_mode")
            return OperatorRule(Kind.STATISTIC, lambda x, _: x[0].size / max(x[1].size, 1) if training else 1)
    return _RULES.get(operator, rules.UNKNOWN if "." in operator else OperatorRule(Kind.SMOOTH))


def _along(axis: int) -> Terms:
    return lambda operands, _: operands[0].shape[axis]


def _onward(axis: int) -> Terms:
    return lambda operands, _: math.prod(operands[0].shape[axis:])


def _contracted(equation: str) -> Terms:
    """The product of the sizes of the indices that an Einsum sums over."""
    left, arrow, right = equation.replace(" ", "").partition("->")

    def terms(operands: Any, _: Any) -> float:
        sizes: dict[str, int] = {}
        for labels, operand in zip(left.split(","), operands, strict=False):
            head, _, tail = labels.partition("...")
            sizes.update(zip(head, operand.shape, strict=False))
            sizes.update(zip(tail[::-1], operand.shape[::-1], strict=False))
        kept = right if arrow else [label for label in sizes if left.count(label) == 1]
        return math.prod(size for label, size in sizes.items() if label not in kept)

    return terms
