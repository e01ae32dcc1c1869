"""Empty tensors, scalars, broadcasting and symbolic shapes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from harness.suites.scripts import Call, call
from harness.suites.sweeps.graphs import Op, Symbolic, const, op
from harness.suites.sweeps.grids import Draw, sweep
from harness.suites.sweeps.operators import REDUCTIONS, along
from harness.tensors import Array

Shape = tuple[int, ...]

SCALAR_AND_EMPTY = [(), (2, 0, 3)]


@sweep(
    "{operator}/onnx",
    operator=["Abs", "Erf", "Exp", "Identity", "Relu", "Shape", "Sigmoid", "Size", "Transpose"],
    shape=SCALAR_AND_EMPTY,
)
@sweep("{operator}/onnx", operator=["ReduceMax", "ReduceMean", "ReduceSum"], shape=[()])
def onnx_unary(draw: Draw, operator: str, shape: Shape) -> Op:
    return op(operator, draw(*shape))


@sweep(
    "{operator}/torch",
    operator=["torch.exp", "torch.flatten", "torch.prod", "torch.sum", "torch.any"],
    shape=SCALAR_AND_EMPTY,
)
@sweep("{operator}/torch", operator=["torch.argmax", "torch.max", "torch.squeeze"], shape=[()])
def torch_unary(draw: Draw, operator: str, shape: Shape) -> Call:
    return call(operator, draw(*shape))


OPERANDS: dict[str, tuple[Shape, Shape]] = {
    "scalars": ((), ()),
    "scalar-left": ((), (2, 3)),
    "empty": ((0, 3), (1, 3)),
    "both-broadcast": ((2, 1, 3), (4, 1)),
}


@sweep("{operator}/onnx", operator=["Add", "Div", "Less", "Max", "Mean", "Pow"], shapes=OPERANDS)
def onnx_binary(draw: Draw, operator: str, shapes: tuple[Shape, Shape]) -> Op:
    return op(operator, *(draw(*shape, low=0.5) for shape in shapes))


@sweep("{operator}/torch", operator=["torch.add", "torch.pow"], shapes=OPERANDS)
def torch_binary(draw: Draw, operator: str, shapes: tuple[Shape, Shape]) -> Call:
    return call(operator, *(draw(*shape, low=0.5) for shape in shapes))


@sweep("where/onnx", shapes=OPERANDS)
def where(draw: Draw, shapes: tuple[Shape, Shape]) -> Op:
    return op("Where", draw.among([0, 1], *shapes[0], dtype="bool"), draw(*shapes[1]), draw())


# The mean of nothing is undefined; the others have an identity.
@sweep(
    "{operator}/onnx",
    operator=[name for name in REDUCTIONS if name != "ReduceMean"],
    shape=[(2, 0, 4)],
    axis=[1],
)
@sweep(
    "{operator}/onnx",
    operator=["Concat", "CumSum", "Flatten", "Gather", "ReduceSum", "Slice", "Softmax", "Unsqueeze"],
    shape=[(2, 0, 4)],
    axis=[2],
)
def onnx_empty(draw: Draw, operator: str, shape: Shape, axis: int) -> Op:
    return along(operator, draw(*shape), axis)


@sweep(
    "{operator}/torch",
    operator=["torch.cumsum", "torch.mean", "torch.softmax", "torch.sum"],
    shape=[(2, 0, 4)],
    axis=[1],
)
def torch_empty(draw: Draw, operator: str, shape: Shape, axis: int) -> Call:
    return call(operator, draw(*shape), axis)


PRODUCTS: dict[str, tuple[Shape, Shape]] = {
    "empty-sum": ((2, 0), (0, 3)),
    "no-rows": ((0, 4), (4, 3)),
    "vectors": ((5,), (5,)),
    "vector-left": ((5,), (2, 5, 3)),
    "batches-broadcast": ((2, 1, 3, 5), (4, 5, 2)),
}


@sweep("mat-mul/onnx", shapes=PRODUCTS)
def onnx_product(draw: Draw, shapes: tuple[Shape, Shape]) -> Op:
    return op("MatMul", draw(*shapes[0]), draw(*shapes[1]))


@sweep("mat-mul/torch", shapes=PRODUCTS)
def torch_product(draw: Draw, shapes: tuple[Shape, Shape]) -> Call:
    return call("torch.matmul", draw(*shapes[0]), draw(*shapes[1]))


DEGENERATE: dict[str, Callable[[Draw], Op]] = {
    "concat/onnx/one-empty": lambda draw: op("Concat", draw(2, 0), draw(2, 3), axis=1),
    "expand/onnx/scalar": lambda draw: op("Expand", draw(), const([2, 3])),
    "expand/onnx/shorter-shape": lambda draw: op("Expand", draw(2, 3, 1), const([1, 4])),
    "gather/onnx/no-indices": lambda draw: op("Gather", draw(4, 3), np.zeros(0, "int64")),
    "gather/onnx/scalar-index": lambda draw: op("Gather", draw(4), np.array(-1)),
    "non-zero/onnx/all-zero": lambda draw: op("NonZero", np.zeros((2, 3), "float32")),
    "pad/onnx/empty": lambda draw: op("Pad", draw(0, 3), const([1, 0, 1, 0]), const(1.5)),
    "reshape/onnx/allowzero": lambda draw: op("Reshape", draw(2, 0), const([0, 5]), allowzero=1),
    "reshape/onnx/copied-size": lambda draw: op("Reshape", draw(2, 3, 4), const([0, -1])),
    "reshape/onnx/to-scalar": lambda draw: op("Reshape", draw(1, 1), const([], "int64")),
    "split/onnx/empty-part": lambda draw: op("Split", draw(5), const([2, 0, 3]), outputs=3),
    "squeeze/onnx/to-scalar": lambda draw: op("Squeeze", draw(1, 1)),
    "tile/onnx/zero-repeats": lambda draw: op("Tile", draw(2, 3), const([0, 2])),
}


@sweep("{example}", example=DEGENERATE)
def degenerate(draw: Draw, example: Callable[[Draw], Op]) -> Op:
    return example(draw)


def symbolic(x: Array, dims: str) -> Symbolic:
    """`dims` has a letter for each symbolic axis and an underscore for each static one."""
    return Symbolic(x, tuple(size if name == "_" else name for name, size in zip(dims, x.shape, strict=True)))


@sweep(
    "{operator}/onnx",
    operator=[
        "ArgMax",
        "Concat",
        "CumSum",
        "Flatten",
        "Gather",
        "ReduceMax",
        "ReduceMean",
        "Slice",
        "Softmax",
        "Split",
        "TopK",
    ],
    symbolic_dims=["N__", "NCL"],
)
def symbolic_axis(draw: Draw, operator: str, symbolic_dims: str) -> Op:
    return along(operator, symbolic(draw(3, 6, 19), symbolic_dims), 1)


ON_IMAGES: dict[str, Callable[[Draw, Symbolic], Op]] = {
    "Add": lambda draw, x: op("Add", x, draw(4, 1, 1)),
    "AveragePool": lambda draw, x: op("AveragePool", x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "Conv": lambda draw, x: op("Conv", x, const(draw(3, 4, 3, 3)), pads=[1, 1, 1, 1], strides=[2, 1]),
    "GlobalAveragePool": lambda draw, x: op("GlobalAveragePool", x),
    "MatMul": lambda draw, x: op("MatMul", x, op("Transpose", x, perm=[0, 1, 3, 2])),
    "MaxPool": lambda draw, x: op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]),
    "Pad": lambda draw, x: op("Pad", x, const([0, 0, 1, 2, 0, 0, 2, 1]), mode="reflect"),
    "Reshape": lambda draw, x: op("Reshape", x, const([0, 2, -1])),
    "Resize": lambda draw, x: op("Resize", x, None, const([1.0, 1, 2, 2]), mode="linear"),
    "Tile": lambda draw, x: op("Tile", x, const([2, 1, 1, 2])),
}


@sweep("{operator}/onnx", operator=ON_IMAGES, symbolic_dims=["N___", "N_HW"])
def symbolic_image(draw: Draw, operator: Callable[[Draw, Symbolic], Op], symbolic_dims: str) -> Op:
    return operator(draw, symbolic(draw(2, 4, 8, 11), symbolic_dims))
