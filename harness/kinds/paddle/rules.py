"""How the Paddle operators round that the common table cannot describe."""

from __future__ import annotations

import math
from typing import Any

from harness.judging import operators, rules
from harness.judging.rules import OperatorRule, RoundingKind
from harness.kinds.paddle import programs


def of(operator: Any) -> OperatorRule:
    match operator.type:
        case "pool2d" | "pool3d":
            window = math.prod(getattr(programs.attribute(operator, "ksize"), "ints", ()))
            return OperatorRule(RoundingKind.SUM, lambda x, result: max(window, rules.reduced(x, result)))
        case "matmul" | "matmul_v2":  # may transpose its operands
            return operators.rule("batch_matmul")
        case "addmm" | "mul" | "scatter":  # mul is a matrix product here, and scatter may add
            return OperatorRule(RoundingKind.SUM, rules.longest_axis)
    return operators.rule(operator.type)
