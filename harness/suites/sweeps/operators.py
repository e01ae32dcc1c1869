"""ONNX operators by kind, each with valid arguments, for sweeps that vary the data and not the operator."""

from __future__ import annotations

from collections.abc import Callable

from harness.suites.sweeps.graphs import Op, Operand, const, op

REDUCTIONS = (
    "ReduceL1",
    "ReduceL2",
    "ReduceLogSum",
    "ReduceLogSumExp",
    "ReduceMax",
    "ReduceMean",
    "ReduceMin",
    "ReduceProd",
    "ReduceSum",
    "ReduceSumSquare",
)
SOFTMAXES = ("Softmax", "LogSoftmax")

# Where an operator's first input must lie for its result to be finite, if -2 to 2 will not do.
_DOMAINS = {
    **dict.fromkeys(["Acos", "Asin", "Atanh", "Tan"], (-0.95, 0.95)),
    **dict.fromkeys(["Log", "Pow", "Reciprocal", "ReduceLogSum", "Sqrt"], (0.1, 4.0)),
    "Acosh": (1.1, 9.0),
    "ReduceProd": (0.75, 1.3),
}

_ALONG: dict[str, Callable[[Operand, int], Op]] = {
    "Concat": lambda x, axis: op("Concat", x, op("Neg", x), axis=axis),
    "CumSum": lambda x, axis: op("CumSum", x, const(axis)),
    "Gather": lambda x, axis: op("Gather", x, const([1, 0, 1]), axis=axis),
    "Slice": lambda x, axis: op("Slice", x, const([1]), const([3]), const([axis])),
    "Split": lambda x, axis: op("Split", x, axis=axis, num_outputs=2, outputs=2),
    "TopK": lambda x, axis: op("TopK", x, const([2]), axis=axis, outputs=2),
    "Unsqueeze": lambda x, axis: op("Unsqueeze", x, const([axis])),
}


def domain(operator: str) -> tuple[float, float]:
    return _DOMAINS.get(operator, (-2.0, 2.0))


def along(operator: str, x: Operand, axis: int) -> Op:
    """An operator that takes an axis, in whichever way it takes it."""
    if operator in REDUCTIONS:
        return op(operator, x, const([axis]), keepdims=0)
    return _ALONG[operator](x, axis) if operator in _ALONG else op(operator, x, axis=axis)
