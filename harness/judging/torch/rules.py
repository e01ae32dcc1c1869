"""How the ATen operators round that the common table cannot describe."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from harness.judging import operators, rules
from harness.judging.rules import OperatorRule, RoundingKind


def rule(operator: str, arguments: Mapping[str, Any], *, is_aten: bool) -> OperatorRule:
    """`arguments` are by their names in the schema. A rule's operands are the tensors among them."""
    name = re.sub("_?[123]d", "", operator.strip("_"))
    get = arguments.get

    def along(operands: Any, _: Any) -> float:
        return int(operands[0].shape[arguments["dim"]]) if operands[0].ndim else 1

    match name:
        case "div" if get("rounding_mode"):
            return OperatorRule(RoundingKind.EXACT)
        case "add" | "sub" | "rsub" if get("alpha", 1) != 1:
            return OperatorRule(RoundingKind.SMOOTH)
        case "grid_sampler" if get("interpolation_mode") == 1:  # nearest
            return OperatorRule(RoundingKind.EXACT)
        case "index_put" | "index_put_impl" | "scatter" if get("accumulate") or get("reduce"):
            return operators.rule("scatter_add")
        case "convolution":
            return rules.convolution(channel_axis=1 if get("transposed") else 0)
        case "avg_pool":
            kernel, rank = arguments["kernel_size"], 3 if "3d" in operator else 2
            return OperatorRule(
                RoundingKind.SUM, lambda *_: kernel[0] ** rank if len(kernel) == 1 else math.prod(kernel)
            )
        case "sum" | "mean":
            return rules.reduction(lambda _: get("dim"), mean=name == "mean")
        case "cumsum":
            return rules.running_sum(lambda _: arguments["dim"])
        case "cumprod":
            return OperatorRule(RoundingKind.STATISTIC, along)
        case "softmax" | "safe_softmax":
            return OperatorRule(RoundingKind.SOFTMAX, along)
        case "log_softmax" | "logcumsumexp":
            return rules.log_of_sum(along)
        case "native_layer_norm":
            return OperatorRule(RoundingKind.STATISTIC, lambda *_: math.prod(arguments["normalized_shape"]))
        case "native_group_norm":
            return OperatorRule(
                RoundingKind.STATISTIC, lambda *_: arguments["C"] * arguments["HxW"] / arguments["group"]
            )
        case "native_batch_norm" | "native_batch_norm_legit" | "native_batch_norm_legit_no_training":
            return rules.batch_norm(training=bool(get("training")))
    return operators.rule(name, sums_are_listed=is_aten)
