"""The `sweep` decorator: a function that describes one case, and the grids of parameters to call it with."""

from __future__ import annotations

import itertools
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from harness.cases import Frozen, Recipe
from harness.kinds.onnx import onnx_case
from harness.suites.scripts import Call, Script, operator_name
from harness.suites.sweeps import graphs
from harness.tensors import Array

Axis = Sequence[Any] | Mapping[str, Any]  # a mapping gives its values their labels
BOTH = (False, True)


class Draw:
    """A generator of random arrays that is seeded by the case's name."""

    def __init__(self, name: str) -> None:
        self._state = np.random.RandomState(zlib.crc32(name.encode()))

    def __call__(self, *shape: int, low: float = -2, high: float = 2, dtype: str = "float32") -> Array:
        """Uniform in [low, high)."""
        if np.dtype(dtype).kind in "iu":
            return np.asarray(self._state.randint(int(low), int(high), shape, np.dtype(dtype)))
        return np.asarray(self._state.uniform(low, high, shape)).astype(dtype)

    def among(self, values: Sequence[float], *shape: int, dtype: str = "float32") -> Array:
        return np.asarray(np.array(values, dtype)[self._state.randint(len(values), size=shape)])


Describe = Callable[..., graphs.Op | Call]


@dataclass(frozen=True)
class Sweep:
    """A function that describes one case, with the grids of parameters to call it with."""

    describe: Describe
    grids: tuple[tuple[str, dict[str, Axis]], ...]

    def __call__(self, *args: Any, **kwargs: Any) -> graphs.Op | Call:
        return self.describe(*args, **kwargs)

    def recipes(self) -> Iterator[Recipe]:
        for stem, axes in self.grids:
            for point in itertools.product(*map(_labelled, axes.values())):
                labels = {axis: label for axis, (label, _) in zip(axes, point, strict=True)}
                values = {axis: value for axis, (_, value) in zip(axes, point, strict=True)}
                name = _name(stem, labels)
                yield name, partial(self._freeze, name, values)

    def _freeze(self, name: str, values: dict[str, Any]) -> Frozen:
        described = self.describe(Draw(name), **values)
        if isinstance(described, graphs.Op):
            model, feed = graphs.build(described)
            return onnx_case.freeze(model, [feed], relay=described.relay)
        from harness.kinds.torch import torch_case  # slow to import, and listing needs none of it

        script = Script(described)
        return torch_case.freeze(script.source, script.inputs, script.operators)


def sweep(stem: str, /, **axes: Axis) -> Callable[[Describe], Sweep]:
    """One case for each combination of the axes, named `stem/axis=label,...`. Stack it for several grids.

    An axis that the stem names in braces, as in `{operator}/onnx`, is written there and not again.
    """

    def declare(describe: Describe) -> Sweep:
        below = describe.grids if isinstance(describe, Sweep) else ()
        return Sweep(describe, ((stem, axes), *below))

    return declare


def _labelled(axis: Axis) -> list[tuple[str, Any]]:
    return list(axis.items()) if isinstance(axis, Mapping) else [(_label(value), value) for value in axis]


def _label(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "x".join(map(_label, value)) or "scalar"
    if isinstance(value, bool):
        return str(int(value))
    return f"{value:g}".replace("+", "") if isinstance(value, float) else str(value)


def _name(stem: str, labels: dict[str, str]) -> str:
    rest = ",".join(f"{axis}={label}" for axis, label in labels.items() if f"{{{axis}}}" not in stem)
    head = stem.format_map({axis: _kebab(label) for axis, label in labels.items()})
    return f"{head}/{rest}" if rest else head


def _kebab(operator: str) -> str:
    """`ReduceMax` as `reduce-max` and `F.log_softmax` as `log-softmax`: both frontends sort together."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", operator_name(operator).replace("NaN", "Nan"))
    return words.replace("_", "-").lower()
