"""The block that is being generated: its axes, and the ways in which it can read a buffer."""

from __future__ import annotations

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from matrix.hunt.kernels.arithmetic import UnfitError
from matrix.hunt.kernels.kernel import Block, Input, Kernel, subscript

T = TypeVar("T")

_AXES, _INPUTS = "ijklmpqruvw", "abcdefgh"
_ANY_SIZES = (1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16, 17, 19, 33, 37, 67)
_ROUND_SIZES = (4, 4, 8, 8, 12, 16, 32)
_SCALARS = (-40, -5, -2, -1, -1, 0, 1, 2, 3, 6, 11, 40)


@dataclass(frozen=True)
class Style:
    """What all the blocks of a kernel have in common."""

    dtype: str
    has_round_sizes: bool
    has_symbolic_sizes: bool
    is_masked: bool  # it only maps, over few axes, and stores on a condition: the work of predicated vectors


class Draft:
    """A kernel that is getting one more block. `axes` are all of that block's, reduced or not."""

    def __init__(self, kernel: Kernel, style: Style, draws: random.Random) -> None:
        self.kernel, self.style, self.draws = kernel, style, draws
        self.axes: list[str] = []
        self._views: dict[str, str] = {}  # for an axis of earlier blocks, the index that stands for it

    def chance(self, probability: float) -> bool:
        return self.draws.random() < probability

    def weighted(self, weights: Mapping[T, float]) -> T:
        return self.draws.choices(list(weights), list(weights.values()))[0]

    def extent(self, axis: str) -> str:
        return f"({self.kernel.extents[axis]})"

    def scalar(self, *, is_float: bool = False) -> str:
        """A new argument."""
        value = self.draws.choice(_SCALARS)
        return self._number(f"s{len(self.kernel.numbers)}", value / 2 if is_float else value, symbolic=True)

    def add_axis(self, extent: str = "") -> str:
        axis = _unused(_AXES, self.kernel.extents)
        if not extent:
            size = self.draws.choice(_ROUND_SIZES if self.style.has_round_sizes else _ANY_SIZES)
            extent = self._number(
                f"n{axis}", size, symbolic=self.style.has_symbolic_sizes and self.chance(0.5)
            )
        self.kernel = replace(self.kernel, extents={**self.kernel.extents, axis: extent})
        self.axes.append(axis)
        return axis

    def slide_window(self) -> str:
        """Replaces an axis by the positions of a window on it. Returns the axis within the window."""
        old = self._take_axis()
        width, stride = self.draws.choice((2, 3, 3)), self.draws.choice((1, 1, 2))
        position = self.add_axis(f"({self.extent(old)} - {width}) // {stride} + 1")
        within = self.add_axis(str(width))
        self._views[old] = f"{position} + {within}" if stride == 1 else f"{position} * {stride} + {within}"
        return within

    def flatten(self) -> None:
        inner, outer = self._take_axis(), self._take_axis()
        flat = self.add_axis(f"{self.extent(outer)} * {self.extent(inner)}")
        self._views |= {outer: f"{flat} // {self.extent(inner)}", inner: f"{flat} % {self.extent(inner)}"}

    def widen(self) -> None:
        """Replaces an axis by a longer one, over which earlier buffers are padded or repeated."""
        self.add_axis(f"{self.extent(self._take_axis())} {self.draws.choice(('+ 2', '+ 3', '* 2'))}")

    def new_input(self, dtype: str, axes: Sequence[str], *, largest: int = 4) -> str:
        """A load of a new buffer, whose shape is made to fit."""
        indices, shape = [], []
        for axis in axes:
            extent, other = self.extent(axis), self.draws.choice(self.axes)
            layouts = {
                ((axis, extent),): 24,
                ((f"{axis} + 1", f"{extent} + 2"),): 1,
                ((f"{axis} * 2", f"{extent} * 2"),): 1,
                ((f"{extent} - 1 - {axis}", extent),): 1,
                ((f"{axis} + {other}", f"{extent} + {self.extent(other)} - 1"),): 1,
                ((f"{axis} // 4", f"({extent} + 3) // 4"), (f"{axis} % 4", "4")): 1,
            }
            for index, size in self.weighted(layouts):
                indices.append(index)
                shape.append(size)
        name = _unused(_INPUTS, self.kernel.inputs)
        inputs = {**self.kernel.inputs, name: Input(dtype, tuple(shape), largest)}
        self.kernel = replace(self.kernel, inputs=inputs)
        return subscript(name, indices)

    def load(self, block: Block) -> str:
        """A load of an earlier block's buffer, with whatever keeps it in bounds."""
        indices, guards = [], []
        for axis in block.axes:
            index, extent = self._views.get(axis, axis), self.extent(axis)
            is_spanned = axis in self.axes or axis in self._views
            if not self.axes:
                index = "0"
            elif not is_spanned or self.chance(0.2):
                index = self.any_index(axis if axis in self.axes else self.axes[-1])
                match self.weighted({"pad": 3, "clamp": 2, "wrap": 2}):
                    case "pad":
                        guards.append(f"T.And(0 <= {index}, {index} < {extent})")
                    case "clamp":
                        index = f"T.max(T.min({index}, {extent} - 1), 0)"
                    case "wrap":
                        index = f"({index}) % {extent}"
            indices.append(index)
        loaded = subscript(block.name, indices)
        for guard in guards:
            loaded = f"T.if_then_else({guard}, {loaded}, T.{block.dtype}({self.draws.choice((0, 0, 1))}))"
        return loaded

    def any_index(self, axis: str) -> str:
        """An expression of an axis, which may have any value."""
        other, small = self.draws.choice(self.axes), self.draws.randint(1, 4)
        forms = {
            "{axis}": 4,
            "{axis} + {small}": 2,
            "{axis} - {small}": 3,
            "{axis} + {other} - 1": 2,
            "{axis} - {other}": 1,
            "{axis} * 2": 1,
            "{axis} * {small} + {other}": 1,
            "{small} - {axis}": 1,
            "{extent} - 1 - {axis}": 1,
            "{axis} // 2": 1,
            "({axis} - {small}) // 3": 0.5,
            "({axis} + {small}) % 3": 0.5,
            "{axis} + {scalar}": 1,
        }
        form = self.weighted(forms)
        scalar = self.scalar() if "scalar" in form else ""
        return form.format(axis=axis, other=other, small=small, extent=self.extent(axis), scalar=scalar)

    def _take_axis(self) -> str:
        if not self.axes:
            raise UnfitError
        return self.axes.pop(-1 if self.chance(0.6) else self.draws.randrange(len(self.axes)))

    def _number(self, name: str, value: float, *, symbolic: bool) -> str:
        kernel = self.kernel
        arguments = kernel.symbolic | {name} if symbolic else kernel.symbolic
        self.kernel = replace(kernel, numbers={**kernel.numbers, name: value}, symbolic=arguments)
        return name


def _unused(names: Iterable[str], taken: Mapping[str, object]) -> str:
    for name in names:
        if name not in taken:
            return name
    raise UnfitError
