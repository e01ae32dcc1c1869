"""How the ONNX operators round that the common table cannot describe."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from harness.judging import operators, rules
from harness.judging.rules import OperatorRule, RoundingKind, Terms, reduced

Attributes = Mapping[str, Any]

# Their results jump where a float32 quotient meets a tie, so they are evaluated in the model's own dtypes.
QUANTIZING = frozenset("DynamicQuantizeLinear QLinearConv QLinearMatMul QuantizeLinear BitCast".split())


def rule(operator: str, attributes: Attributes, opset: int) -> OperatorRule:
    if operator in QUANTIZING:
        return OperatorRule(RoundingKind.EXACT)
    get = attributes.get
    match operator:
        case "Mean" | "Sum":  # of the operands, and not along an axis
            return OperatorRule(RoundingKind.SUM, lambda x, _: len(x))
        case "Softplus":  # specified as log(exp(x) + 1)
            return OperatorRule(RoundingKind.SMOOTH, cancels=lambda *_: 1.0)
        case "Mish":  # specified as x * tanh(Softplus(x))
            return OperatorRule(RoundingKind.SMOOTH, cancels=lambda x, _: abs(x[0]))
        case "Resize" | "Upsample":
            return OperatorRule(
                RoundingKind.MOVE if get("mode", "nearest") == "nearest" else RoundingKind.INTERPOLATION
            )
        case "GridSample":
            return OperatorRule(
                RoundingKind.EXACT if get("mode") == "nearest" else RoundingKind.INTERPOLATION
            )
        case "ScatterElements" | "ScatterND":
            kinds = {
                "none": RoundingKind.MOVE,
                "max": RoundingKind.EXACT,
                "min": RoundingKind.EXACT,
                "add": RoundingKind.SUM,
            }
            return OperatorRule(
                kinds.get(get("reduction", "none"), RoundingKind.STATISTIC), lambda x, y: reduced(x[2:], y)
            )
        case "AveragePool" | "LpPool":
            kind = RoundingKind.SUM if operator == "AveragePool" else RoundingKind.STATISTIC
            return OperatorRule(kind, lambda *_: math.prod(attributes["kernel_shape"]))
        case "ReduceSum" | "ReduceMean":
            return rules.reduction(
                lambda x: x[1].reshape(-1).tolist() if len(x) > 1 and x[1] is not None else get("axes"),
                mean=operator == "ReduceMean",
            )
        case "CumSum":
            return rules.running_sum(lambda x: x[1].item(), reverse=bool(get("reverse")))
        case "Gemm":
            return OperatorRule(RoundingKind.SUM, lambda x, _: x[0].shape[0 if get("transA") else -1])
        case "Einsum":
            return OperatorRule(RoundingKind.SUM, _contracted(attributes["equation"]))
        case "Softmax" | "LogSoftmax":
            terms = _along(get("axis", -1)) if opset >= 13 else _onward(get("axis", 1))
            return (
                OperatorRule(RoundingKind.SOFTMAX, terms)
                if operator == "Softmax"
                else rules.log_of_sum(terms)
            )
        case "LayerNormalization" | "RMSNormalization":
            return OperatorRule(RoundingKind.STATISTIC, _onward(get("axis", -1)))
        case "LpNormalization":
            return OperatorRule(RoundingKind.SOFTMAX, _along(get("axis", -1)))
        case "GroupNormalization":
            return OperatorRule(
                RoundingKind.STATISTIC, lambda x, _: math.prod(x[0].shape[1:]) / attributes["num_groups"]
            )
        case "BatchNormalization":
            return rules.batch_norm(training=bool(get("training_mode")))
    return operators.rule(operator, sums_are_listed="." not in operator)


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
