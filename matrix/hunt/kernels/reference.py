"""Computes what a kernel without a schedule must give, in NumPy. That also proves it well defined."""

from __future__ import annotations

import ast
import math
import zlib
from dataclasses import dataclass

import numpy as np

from harness.tensors import Array
from matrix.hunt.kernels import arithmetic
from matrix.hunt.kernels.arithmetic import UnfitError, Value
from matrix.hunt.kernels.kernel import Block, Input, Kernel, indices_of, parsed

UNWRITTEN = 101  # what every output holds before the call
_MOST_POINTS = 12_000  # of one block's loops
_SAFETY = 4  # times the bound on an error, which takes the operations as they are written
_LOOSEST = 0.05  # of the largest value. With more tolerance a wrong answer might pass


@dataclass(frozen=True)
class Call:
    """A kernel's arguments in order, and for each output its right values and their tolerance."""

    arguments: dict[str, Array | float]
    expected: dict[str, Array]
    tolerances: dict[str, Array]


def call_of(kernel: Kernel) -> Call:
    """Raises UnfitError for a kernel that reads out of bounds, overflows or is ill conditioned."""
    arrays = {name: _values_of(kernel, name, each) for name, each in kernel.inputs.items()}
    buffers = {name: Value(array.dtype.name, array.astype(float)) for name, array in arrays.items()}
    call = Call({name: kernel.numbers[name] for name in sorted(kernel.symbolic)} | arrays, {}, {})
    for block in kernel.blocks:
        with np.errstate(all="ignore"):
            value = buffers[block.name] = _Loops(kernel, block, buffers).result()
        tolerance = np.broadcast_to(_SAFETY * value.error, value.exact.shape)
        if tolerance.max() > _LOOSEST * max(np.abs(value.exact).max(), 1):
            raise UnfitError
        if block.is_output:
            call.arguments[block.name] = np.full(value.exact.shape, UNWRITTEN, block.dtype)
            call.expected[block.name], call.tolerances[block.name] = value.exact, tolerance
    return call


def _sizes(kernel: Kernel, extents: tuple[str, ...]) -> tuple[int, ...]:
    sizes = tuple(map(kernel.size, extents))
    if min(sizes, default=1) < 1 or math.prod(sizes) > _MOST_POINTS:
        raise UnfitError
    return sizes


def _values_of(kernel: Kernel, name: str, buffer: Input) -> Array:
    """Floats are halves, so that most of what is made of them is exact."""
    random = np.random.default_rng([kernel.seed, zlib.crc32(name.encode())])
    steps = 2 if "float" in buffer.dtype else 1
    least = 0 if buffer.dtype.startswith("u") else -buffer.largest * steps
    drawn = random.integers(least, buffer.largest * steps, _sizes(kernel, buffer.shape), endpoint=True)
    return np.asarray(drawn / steps, buffer.dtype)


class _Loops:
    """The loops of one block, all of whose points are evaluated at once."""

    def __init__(self, kernel: Kernel, block: Block, buffers: dict[str, Value]) -> None:
        self._block, self._buffers = block, buffers
        axes = (*block.axes, *block.reduced)
        self._shape = _sizes(kernel, tuple(kernel.extents[axis] for axis in axes))
        points = np.indices(self._shape, float, sparse=True)
        self._names = {axis: Value("", point) for axis, point in zip(axes, points, strict=True)}
        for name, number in kernel.numbers.items():
            self._names[name] = Value("float32" if isinstance(number, float) else "", np.array(float(number)))

    def result(self) -> Value:
        block = self._block
        stored = block.value
        if block.condition:
            otherwise = block.otherwise or f"T.{block.dtype}({UNWRITTEN})"
            stored = f"T.if_then_else({block.condition}, {block.value}, {otherwise})"
        value = self._value(parsed(stored), np.array(True))
        if value.dtype != block.dtype:
            raise UnfitError
        value = Value(value.dtype, np.broadcast_to(value.exact, self._shape), value.error)
        if not block.reduced:
            return value
        initial = self._value(parsed(block.initial), np.array(True))
        return arithmetic.reduce(block.reducer, initial, value, tuple(range(-len(block.reduced), 0)))

    def _value(self, node: ast.expr, reached: Array) -> Value:
        """`reached` marks the points at which the conditions around it hold."""

        def apply(operation: str, *operands: ast.expr) -> Value:
            return arithmetic.apply(operation, *(self._value(each, reached) for each in operands))

        match node:
            case ast.Constant(int(number)):
                return Value("", np.array(float(number)))
            case ast.Name(name) if name in self._names:
                return self._names[name]
            case ast.Subscript(ast.Name(name)) if name in self._buffers:
                indices = [self._value(index, reached) for index in indices_of(node)]
                return _load(self._buffers[name], indices, reached)
            case ast.UnaryOp(operator, operand):
                return apply(type(operator).__name__, operand)
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return apply(type(operator).__name__, left, right)
            case ast.Call(ast.Attribute(attr="Cast"), [ast.Constant(str(dtype)), operand]):
                return arithmetic.cast(dtype, self._value(operand, reached))
            case ast.Call(ast.Attribute(attr="min_value" | "max_value" as name), [ast.Constant(str(dtype))]):
                return arithmetic.extreme(name, dtype)
            case ast.Call(ast.Attribute(attr="Select"), operands):
                return arithmetic.select(*(self._value(each, reached) for each in operands))
            case ast.Call(ast.Attribute(attr="if_then_else"), [test, chosen, other]):
                condition = self._value(test, reached)
                holds = condition.exact != 0
                values = self._value(chosen, reached & holds), self._value(other, reached & ~holds)
                return arithmetic.select(condition, *values)
            case ast.Call(ast.Attribute(attr=dtype), [literal]) if dtype.startswith(("float", "int", "uint")):
                return arithmetic.cast(dtype, Value("", np.array(float(ast.literal_eval(literal)))))
            case ast.Call(ast.Attribute(attr=function), operands):
                return apply(function, *operands)
        raise UnfitError


def _load(buffer: Value, indices: list[Value], reached: Array) -> Value:
    positions = []
    for index, size in zip(indices, buffer.exact.shape, strict=True):
        if index.dtype not in ("", "int32") or np.any(reached & ((index.exact < 0) | (index.exact >= size))):
            raise UnfitError
        positions.append(np.clip(index.exact, 0, size - 1).astype(int))
    errors = np.broadcast_to(buffer.error, buffer.exact.shape)
    return Value(buffer.dtype, np.asarray(buffer.exact[(*positions,)]), np.asarray(errors[(*positions,)]))
