"""How the TFLite operators round that the common table cannot describe."""

from __future__ import annotations

from typing import Any

from harness.judging import operators
from harness.judging.rules import OperatorRule, RoundingKind

WEIGHTED = (
    "CONV_2D",
    "DEPTHWISE_CONV_2D",
    "TRANSPOSE_CONV",
    "FULLY_CONNECTED",
    "CONV_3D",
    "CONV_3D_TRANSPOSE",
)


def of(name: str, options: Any = None) -> OperatorRule:
    if name in WEIGHTED:  # the result has its channels last
        return OperatorRule(RoundingKind.SUM, lambda x, result: x[1].size / max(result.shape[-1], 1))
    match name:
        case "AVERAGE_POOL_2D" | "L2_POOL_2D" if options:
            return OperatorRule(RoundingKind.SUM, lambda *_: options.filterHeight * options.filterWidth)
        case "DEQUANTIZE":  # it keeps the order of the steps, which is all that their ties need
            return OperatorRule(RoundingKind.SELECT)
        case "WHERE":
            return operators.rule("nonzero")
    return operators.rule(name)
