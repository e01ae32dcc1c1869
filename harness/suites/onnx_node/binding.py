"""Turns the inputs that TVM needs at compile time into constants, and leaves every data input alone.

ONNX's node cases feed everything at run time, even a Reshape's shape, where exported models hold a constant.
Binding a data input would be worse than binding nothing: the importer would fold the operator away, and the
case would test NumPy rather than a kernel.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import onnx

from harness.kinds.onnx.onnx_case import nodes
from harness.suites.sweeps.operators import REDUCTIONS
from harness.tensors import Array

# By operator, the positions of the inputs that set a shape, an axis or a mode, which TVM holds as attributes.
TABLE: dict[str, tuple[int, ...]] = {
    "AffineGrid": (1,),  # size
    "CenterCropPad": (1,),  # shape
    "Col2Im": (1, 2),  # image_shape, block_shape
    "ConstantOfShape": (0,),  # shape
    "CumSum": (1,),  # axis
    "DFT": (1, 2),  # dft_length, axis
    "Dropout": (1, 2),  # ratio, training_mode
    "Expand": (1,),  # shape
    "MaxUnpool": (2,),  # output_shape
    "NonMaxSuppression": (2, 3, 4),  # max_output_boxes_per_class, iou_threshold, score_threshold
    "OneHot": (1, 2),  # depth, values
    "Pad": (1, 2, 3),  # pads, constant_value, axes
    "Reshape": (1,),  # shape
    "Resize": (1, 2, 3),  # roi, scales, sizes
    "STFT": (1, 3),  # frame_step, frame_length
    "SequenceAt": (1,),  # position
    "SequenceErase": (1,),  # position
    "SequenceInsert": (2,),  # position
    "Slice": (1, 2, 3, 4),  # starts, ends, axes, steps
    "Split": (1,),  # split
    "SplitToSequence": (1,),  # split
    "Squeeze": (1,),  # axes
    "Tile": (1,),  # repeats
    "TopK": (1,),  # k
    "Trilu": (1,),  # k
    "Unsqueeze": (1,),  # axes
    "Upsample": (1,),  # scales
    **dict.fromkeys(REDUCTIONS, (1,)),  # axes
}

# These read an input's shape or type, never its values.
_BLIND = {("Shape", 0), ("Size", 0), ("CastLike", 1), ("EyeLike", 0)}


def constant_inputs(graph: onnx.GraphProto) -> list[str]:
    """The inputs whose values reach a position in the table, and reach an output in no other way."""
    readers: dict[str, list[tuple[onnx.NodeProto, int]]] = defaultdict(list)
    outputs = {output.name for output in graph.output}
    for node in nodes(graph):
        for position, name in enumerate(node.input):
            readers[name].append((node, position))
        # What a branch or a loop's body returns is not followed further, so it counts as data.
        outputs.update(output.name for attribute in node.attribute for output in attribute.g.output)

    def is_constant(start: str) -> bool:
        needed, reached, pending = False, {start}, [start]
        while pending:
            for node, position in readers[pending.pop()]:
                if position in TABLE.get(node.op_type, ()):
                    needed = True
                elif any(attribute.HasField("g") for attribute in node.attribute):
                    return False
                elif (node.op_type, position) not in _BLIND:
                    fresh = set(node.output) - reached - {""}
                    reached |= fresh
                    pending += fresh
        return needed and not reached & outputs

    return [item.name for item in graph.input if is_constant(item.name)]


def bind(model: onnx.ModelProto, constants: Mapping[str, Array]) -> None:
    """Replace these inputs of the model by initializers."""
    for name, value in constants.items():
        model.graph.input.remove(next(item for item in model.graph.input if item.name == name))
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
        model.ir_version = max(model.ir_version, 4)  # before 4, every initializer had to be an input too
