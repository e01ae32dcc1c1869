"""A generated kernel as data. Its expressions are text in TVMScript, over its axes, numbers and buffers."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

Reducer = Literal["sum", "max", "min"]

_NAME = re.compile(r'(?<![\w."])[a-z]\w*')
_FUNCTION = re.compile(r"\bT\.(?!Cast|And|Or|Not|u?int\d|float\d|m.._value)(\w+)")
_SIGNS = {" // ": "floordiv", " % ": "floormod", " / ": "divide", " >> ": "shift", " << ": "shift"}


@dataclass(frozen=True)
class Input:
    """A buffer that a kernel only reads."""

    dtype: str
    shape: tuple[str, ...]
    largest: int  # of its values' magnitudes


@dataclass(frozen=True)
class Block:
    """A nest of loops that computes the buffer of the same name, which has one dimension for each axis."""

    name: str
    dtype: str
    axes: tuple[str, ...]
    value: str
    reduced: tuple[str, ...] = ()  # the axes over which the values are combined
    reducer: Reducer = "sum"
    initial: str = ""  # of a reduction
    is_output: bool = False
    condition: str = ""  # of the store. Only an output has one, so that nothing uninitialised is read
    is_predicate: bool = False  # the condition is the block's T.where, and not an `if` within it
    otherwise: str = ""  # what the `else` of that `if` stores

    @property
    def expressions(self) -> dict[str, str]:
        """Those that it has, by the name of their field."""
        names = ("value", "initial", "condition", "otherwise")
        return {name: getattr(self, name) for name in names if getattr(self, name)}

    def rewritten(self, rewrite: Callable[[str], str]) -> Block:
        return replace(self, **{name: rewrite(text) for name, text in self.expressions.items()})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Kernel:
    """A TIR function, and the values with which it is called."""

    seed: int  # of its inputs' values
    index_type: str = "int32"
    numbers: Mapping[str, float] = field(default_factory=dict)  # sizes and scalars
    symbolic: frozenset[str] = frozenset()  # the numbers that are arguments. The others are constants
    extents: Mapping[str, str] = field(default_factory=dict)  # by axis
    inputs: Mapping[str, Input] = field(default_factory=dict)
    blocks: tuple[Block, ...] = ()

    def shape_of(self, block: Block) -> tuple[str, ...]:
        return tuple(self.extents[axis] for axis in block.axes)

    def size(self, extent: str) -> int:
        """The value of an expression of its numbers."""
        return int(eval(extent, {"__builtins__": {}}, self.numbers))

    def pruned(self) -> Kernel:
        """Without all that no output depends on."""
        used: set[str] = set()
        blocks: list[Block] = []
        for block in reversed(self.blocks):
            if block.is_output or block.name in used:
                blocks.insert(0, block)
                used |= names_in(*block.expressions.values(), *block.axes, *block.reduced)
        inputs = {name: each for name, each in self.inputs.items() if name in used}
        extents = {axis: extent for axis, extent in self.extents.items() if axis in used}
        used |= names_in(*extents.values(), *(size for each in inputs.values() for size in each.shape))
        numbers = {name: value for name, value in self.numbers.items() if name in used}
        return Kernel(self.seed, self.index_type, numbers, self.symbolic & used, extents, inputs, (*blocks,))

    @property
    def operators(self) -> tuple[str, ...]:
        """What it has beyond plain arithmetic on buffers of fixed sizes."""
        found = {"symbolic"} if self.symbolic & names_in(*self.extents.values()) else set()
        for block in self.blocks:
            text = " ".join(block.expressions.values())
            found |= {*_FUNCTION.findall(text), *(name for sign, name in _SIGNS.items() if sign in text)}
            found |= {"reduce", f"reduce_{block.reducer}"} - {"reduce_sum"} if block.reduced else set()
            found |= {"where" if block.is_predicate else "if"} if block.condition else set()
        return tuple(sorted(found))

    @property
    def multiplies_bytes(self) -> bool:
        """Whether it sums products of 8-bit integers, which is what dot-product instructions are for."""
        buffers = {name: each.dtype for name, each in self.inputs.items()}
        buffers |= {block.name: block.dtype for block in self.blocks}
        return any(
            any(buffers.get(name, "").endswith("int8") for name in names_in(block.value))
            for block in self.blocks
            if block.reduced and block.reducer == "sum" and ") * T.Cast(" in block.value
        )


def names_in(*expressions: str) -> set[str]:
    return set(_NAME.findall(" ".join(expressions)))


def substituted(expression: str, values: Mapping[str, object]) -> str:
    text = _NAME.sub(lambda name: f"({values.get(name[0], name[0])})", expression)
    return printed(parsed(text))


def parsed(expression: str) -> ast.expr:
    return ast.parse(expression, mode="eval").body


def printed(expression: ast.expr) -> str:
    return ast.unparse(expression).replace("'", '"')


def indices_of(load: ast.Subscript) -> list[ast.expr]:
    return load.slice.elts if isinstance(load.slice, ast.Tuple) else [load.slice]


def subscript(buffer: str, indices: Iterable[str]) -> str:
    return f"{buffer}[{', '.join(indices) or '()'}]"
