"""Follows an input through the graph to the operators that limit its values."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import onnx

from harness.kinds.onnx.reading.inference import STANDARD, ShapeInference, Shapes, attribute

# Operators whose output holds values of these inputs, moved but not changed. None stands for every input.
_MOVES: dict[str, tuple[int, ...] | None] = {
    **dict.fromkeys(("Cast", "CastLike", "Identity", "Dropout", "Reshape", "Flatten", "Transpose"), (0,)),
    **dict.fromkeys(("Squeeze", "Unsqueeze", "Expand", "Tile", "Slice", "Split", "Compress"), (0,)),
    **dict.fromkeys(("Gather", "GatherElements", "GatherND", "ReduceMax", "ReduceMin", "ReduceMean"), (0,)),
    **dict.fromkeys(("Concat", "Min", "Max"), None),
    "Where": (1, 2),
}
_KEEP_SIGN = ("Add", "Sum", "Mul", "Div")
_SUMS = ("ReduceSum", "CumSum")
_INTEGERS = (
    *range(onnx.TensorProto.UINT8, onnx.TensorProto.STRING),
    onnx.TensorProto.UINT32,
    onnx.TensorProto.UINT64,
)
_UNSIGNED = (
    onnx.TensorProto.UINT8,
    onnx.TensorProto.UINT16,
    onnx.TensorProto.UINT32,
    onnx.TensorProto.UINT64,
)

_POSITIVE = (0.25, math.inf)
_RANGES: dict[tuple[str, int], tuple[float, float]] = {
    **dict.fromkeys([("Log", 0), ("Sqrt", 0), ("ReduceLogSum", 0), ("BatchNormalization", 4)], _POSITIVE),
    **dict.fromkeys([("Acos", 0), ("Asin", 0), ("Atanh", 0)], (-0.95, 0.95)),
    ("Acosh", 0): (1.05, math.inf),
    ("Pow", 1): (0, 3),
    ("BitShift", 1): (0, 7),
    ("Clip", 1): (-math.inf, 0),
    ("Clip", 2): _POSITIVE,
    ("Dropout", 1): (0, 0.5),
    ("Dropout", 2): (0, 0),  # in training mode it is random
    ("Loop", 0): (1, 4),
    ("Loop", 1): (1, 1),
    ("NonMaxSuppression", 2): (1, 4),
    ("NonMaxSuppression", 3): (0, 1),
    ("RoiAlign", 1): _POSITIVE,
}


@dataclass(frozen=True)
class InputUse:
    """An operator that gets `scale * input + offset` in one of its slots."""

    node: onnx.NodeProto
    slot: int
    scale: float = 1
    offset: float = 0
    exact: bool = True  # false after arithmetic with other data, which keeps no more than the sign
    direct: bool = True  # nothing but casts lies between
    truncated: bool = False  # it was cast to an integer

    @property
    def unchanged(self) -> bool:
        return self.exact and (self.scale, self.offset) == (1, 0)

    @property
    def divides(self) -> bool:
        return (self.node.op_type, self.slot) in (("Div", 1), ("Mod", 1), ("Reciprocal", 0))


def follow(name: str, inference: ShapeInference) -> Iterator[InputUse]:
    seen = {name}
    pending = [InputUse(node, slot) for node, slot in inference.uses[name]]
    while pending:
        yield (use := pending.pop())
        if (onward := _through(use, inference)) is not None:
            for output in sorted(set(use.node.output) - seen - {""}):
                seen.add(output)
                pending += [replace(onward, node=node, slot=slot) for node, slot in inference.uses[output]]


def allowed(
    use: InputUse, inference: ShapeInference, shapes: Shapes, *, integer: bool
) -> tuple[float, float] | None:
    """The least and the greatest value of the input that this use can take, if it sets a limit."""
    if use.node.domain not in STANDARD:
        return (0, 1) if integer else None  # whatever it looks up, these two are likely to be there
    limits = _limits(use, inference, shapes, integer=integer or use.truncated)
    if limits is None:
        return None
    if not use.exact:
        if limits[1] == math.inf:
            return (max(limits[0], 1 if use.truncated else 0), math.inf) if use.scale > 0 else None
        return (0, min(1, limits[1] // 2)) if integer and limits[0] == 0 else None
    low, high = sorted((limit - use.offset) / use.scale for limit in limits)
    return low, high


def extents(use: InputUse, shapes: Shapes) -> tuple[int | None, ...] | None:
    """The sizes of the axes that this use indexes: several for GatherND and ScatterND."""
    node, data = use.node, shapes.get(use.node.input[0], ())
    match node.op_type, use.slot:
        case ("Gather" | "GatherElements" | "Scatter" | "ScatterElements", 1):
            axis = attribute(node, "axis", 0)
        case ("NegativeLogLikelihoodLoss" | "SoftmaxCrossEntropyLoss", 1):
            axis = 1
        case ("RoiAlign", 2):
            axis = 0
        case ("GatherND" | "ScatterND", 1):
            depth = (shapes.get(node.input[1]) or (None,))[-1]
            return data[attribute(node, "batch_dims", 0) :][:depth] or (None,)
        case _:
            return None
    return (data[axis],) if -len(data) <= axis < len(data) else (None,)


def _limits(
    use: InputUse, inference: ShapeInference, shapes: Shapes, *, integer: bool
) -> tuple[float, float] | None:
    node, positive = use.node, (1, math.inf) if integer else _POSITIVE
    if (sizes := extents(use, shapes)) is not None:
        return 0, min(1 if size is None else size for size in sizes) - 1
    if use.divides:
        return None if use.unchanged else positive  # else it may have either sign
    other = inference.constant(node.input[1 - use.slot]) if len(node.input) > 1 and use.slot < 2 else None
    match node.op_type, use.slot:
        case ("Pow", 0):
            return None if integer or (other is not None and other >= 0 and other % 1 == 0) else positive
        case ("OneHot", 0):
            return 0, (other or 1) - 1
        case ("Sub", 1) if other == 1 and integer:  # 1 - mask
            return 0, 1
        case ("Cast", 0) if attribute(node, "to", 0) == onnx.TensorProto.BOOL and integer:
            return 0, math.inf
        case ("Cast", 0) if attribute(node, "to", 0) in _UNSIGNED and not integer:
            return 0, math.inf
        case ("RNN" | "GRU" | "LSTM", 4) | ("ReverseSequence", 1):
            axis = attribute(node, "time_axis", attribute(node, "layout", 0))
            return 1, next(iter(shapes.get(node.input[0], ())[axis:]), None) or 1
    if ("Linear" in node.op_type) and inference.parameter(node, use.slot).endswith("scale"):
        return _POSITIVE
    limits = _RANGES.get((node.op_type, use.slot))
    return positive if limits == _POSITIVE else limits


def _through(use: InputUse, inference: ShapeInference) -> InputUse | None:
    """What the operator's outputs hold of the input, if they still depend on it in a simple way."""
    node, operator = use.node, use.node.op_type
    if node.domain not in STANDARD:
        return None
    if operator in _MOVES:
        slots, target = _MOVES[operator], attribute(node, "to", 0)
        if (slots is not None and use.slot not in slots) or target == onnx.TensorProto.BOOL:
            return None
        direct = use.direct and operator in ("Cast", "CastLike", "Identity")
        return replace(use, direct=direct, truncated=use.truncated or target in _INTEGERS)
    other = inference.constant(node.input[1 - use.slot]) if len(node.input) == 2 else None
    step: tuple[float, float] | None = (-1, 0) if operator == "Neg" else None
    if other is not None:
        steps = {"Add": (1, other), "Mul": (other, 0), "Sub": (-1, other) if use.slot else (1, -other)}
        step = (1 / other, 0) if operator == "Div" and other and not use.slot else steps.get(operator)
    if step is not None:
        scale, offset = use.scale * step[0], use.offset * step[0] + step[1]
        return replace(use, scale=scale, offset=offset, direct=False) if 1e-9 < abs(scale) < 1e9 else None
    squares = operator == "Mul" and len(set(node.input)) == 1
    if (operator in _KEEP_SIGN and not squares) or (operator in _SUMS and use.slot == 0):
        return replace(use, exact=False, direct=False)
    return None
