"""Makes up the inputs that act as an operator's attributes: axes, shapes, sizes, pads."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import onnx

from harness.kinds.onnx.onnx_case import nodes
from harness.kinds.onnx.reading.inference import ShapeInference, Shapes, attribute
from harness.kinds.onnx.reading.input_shapes import NoValidInputsError
from harness.kinds.onnx.reading.input_uses import InputUse
from harness.tensors import Array

# The specification's names for such inputs.
_PARAMETERS = {
    *("shape", "axes", "axis", "repeats", "split", "pads", "starts", "ends", "steps", "depth"),
    *("roi", "scales", "sizes", "start", "limit", "delta", "position", "size", "output_shape"),
    *("image_shape", "block_shape", "dft_length", "frame_step", "frame_length", "num_mel_bins"),
    *("nonpad_kv_seqlen", "position_ids", "write_indices"),
}
_ODDLY_NAMED = {("ConstantOfShape", 0): "shape", ("TopK", 1): "k", ("MaxUnpool", 1): "indices"}
_TRIES = 200


def role(use: InputUse, inference: ShapeInference) -> str:
    """The parameter that this use fills, if it acts as an attribute."""
    if (use.node.op_type, use.slot) in _ODDLY_NAMED:
        return _ODDLY_NAMED[use.node.op_type, use.slot]
    name = inference.parameter(use.node, use.slot)
    return name if name in _PARAMETERS else ""


def choose(
    blanks: Mapping[str, Array], uses: Mapping[str, InputUse], shapes: Shapes, inference: ShapeInference
) -> dict[str, Array]:
    """Values in the blanks' shapes and dtypes with which every shape in the graph works out."""
    chosen: dict[str, Array] = {}
    for node in nodes(inference.graph):
        names = [name for name, use in uses.items() if use.node == node]
        if not names:
            continue
        known = inference.estimate(shapes, chosen)
        options = [_options(uses[name], blanks[name], known, inference) for name in names]
        for values in itertools.islice(itertools.product(*options), _TRIES):
            trial = {**chosen, **dict(zip(names, values, strict=True))}
            if inference.infer(shapes, trial) is not None:
                chosen = trial
                break
        else:
            raise NoValidInputsError(
                f"input {names[0]!r} is the `{role(uses[names[0]], inference)}` of {node.op_type}, "
                "and no value was found that fits the graph"
            )
    return chosen


def _options(use: InputUse, blank: Array, shapes: Shapes, inference: ShapeInference) -> list[Array]:
    data = shapes.get(use.node.input[0], (None,))
    if not use.direct or None in data:
        return []
    results = [shapes.get(name, ()) for name in use.node.output]
    result = [size for size in results[0] if size is not None] if results and None not in results[0] else []
    parts = [shape[attribute(use.node, "axis", 0) :][:1] for shape in results]
    candidates = _candidates(
        use.node,
        role(use, inference),
        blank.size,
        [size or 0 for size in data],
        result,
        [part[0] for part in parts if part and part[0] is not None],
    )
    fitting = (values for values in candidates if len(values) == blank.size)
    return [
        np.array(values).astype(blank.dtype).reshape(blank.shape)
        for values in itertools.islice(fitting, _TRIES)
    ]


def _candidates(
    node: onnx.NodeProto, parameter: str, count: int, data: list[int], result: list[int], parts: list[int]
) -> Iterable[Sequence[float]]:
    """Best first: what gives the output its declared shape, and then what is valid in any case."""
    pairs = list(zip(data, result, strict=True)) if len(data) == len(result) and all(data) else []
    for axes in (item.ints for item in node.attribute if item.name == "axes"):  # Resize's
        pairs = [pair for axis in axes for pair in pairs[axis:][:1]]
    doubled = [1] * min(2, count - 1) + [2] * (count - min(2, count - 1))
    match node.op_type, parameter:
        case ("Reshape", _):
            kept = [*data, *[1] * count][: count - 1]
            return [result, [*kept, math.prod(data[count - 1 :])]]
        case ("Expand", _):
            return [result[-count:], [*[2] * count, *data][-count:]]
        case ("ConstantOfShape", _):
            return [result, [3] * count]
        case ("Tile", _):
            return [[after // before for before, after in pairs], [2] * count]
        case ("Slice", "starts"):
            return [[0] * count]
        case ("Slice", "ends"):
            changed = [after for before, after in pairs if before != after]
            return [result[:count], changed, [(size + 1) // 2 for size in data[:count]]]
        case ("Slice", "steps") | ("Range", "delta"):
            return [[1] * count]
        case ("Squeeze", _):
            return itertools.combinations([axis for axis, size in enumerate(data) if size == 1], count)
        case (_, "axes" | "axis"):
            return itertools.combinations(range(len(data) + count * (node.op_type == "Unsqueeze")), count)
        case ("Pad", "pads"):
            growth = [after - before for before, after in pairs]
            return [
                [size // 2 for size in growth] + [size - size // 2 for size in growth],
                [1] * count,
                [0] * count,
            ]
        case ("Resize" | "Upsample", "scales"):
            return [[after / before for before, after in pairs], doubled]
        case ("Resize", "sizes"):
            scaled = [size * factor for size, factor in zip(data, doubled, strict=False)]
            return [[after for _, after in pairs], scaled]
        case ("Resize", "roi"):
            return [[0] * (count // 2) + [1] * (count // 2)]
        case ("Split", _) if count and (whole := data[attribute(node, "axis", 0) :][:1]):
            return [parts, [(whole[0] + index) // count for index in range(count)]]
        case ("TopK", _) | ("OneHot", "depth") | ("Range", "limit"):
            return [[size] for size in [*result, 3, 1]]
        case ("Range", "start"):
            return [[0]]
    return []
