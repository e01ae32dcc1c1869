"""Writes a torch call as a small case.py that needs nothing but torch's public functions."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.tensors import Array

_TEMPLATE = """\
{imports}


class Model(torch.nn.Module):
    def forward({parameters}):
        return {expression}
"""
_IMPORTS = {"F.": "import torch.nn.functional as F", "torchvision.": "import torchvision"}


class Inexpressible(Exception):
    """An argument has no literal."""


@dataclass(frozen=True)
class Code:
    """An argument that is written as it stands, such as `torch.float16`."""

    text: str


@dataclass(frozen=True, eq=False)
class Call:
    """A call of a torch function, whose arguments may be calls too."""

    function: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def call(function: str, /, *args: Any, **kwargs: Any) -> Call:
    """`function` is `torch.add`, `F.elu`, `torchvision.ops.nms`, a method such as `.to`, or `[]` to index.

    Arrays become the model's inputs, other calls are nested, and the rest is written as literals.
    """
    return Call(function, args, kwargs)


class Script:
    """The source of a model that makes this call, with its inputs and the operators that it names."""

    def __init__(self, root: Call) -> None:
        self.inputs: list[Array] = []
        self.operators: list[str] = []
        self._imports = {"import torch"}
        expression = self._write(root)
        self.source = _TEMPLATE.format(
            imports="\n".join(sorted(self._imports)),
            parameters=", ".join(["self", *(f"x{n}" for n in range(len(self.inputs)))]),
            expression=expression,
        )

    def _write(self, value: Any) -> str:
        match value:
            case Call():
                return self._call(value)
            case Code(text):
                return text
            case np.ndarray():
                if not any(value is known for known in self.inputs):
                    self.inputs.append(value)
                return f"x{[value is known for known in self.inputs].index(True)}"
            case list():
                return f"[{', '.join(map(self._write, value))}]"
            case tuple():
                return f"({', '.join(map(self._write, value))}{',' * (len(value) == 1)})"
            case float() if not math.isfinite(value):
                return f"float('{value}')"
            case slice():
                return repr(value)
        if value is None or value is Ellipsis or type(value) in (bool, int, float, str):
            return repr(value)
        raise Inexpressible(f"a {type(value).__name__} cannot be written as a literal")

    def _call(self, made: Call) -> str:
        arguments = [self._write(item) for item in made.args]
        arguments += [f"{name}={self._write(item)}" for name, item in made.kwargs.items()]
        self._imports.update(line for prefix, line in _IMPORTS.items() if made.function.startswith(prefix))
        if (name := operator_name(made.function)) not in self.operators:
            self.operators.append(name)
        if made.function == "[]":
            return f"{arguments[0]}[{arguments[1]}]"
        if made.function.startswith("."):
            return f"{arguments[0]}{made.function}({', '.join(arguments[1:])})"
        return f"{made.function}({', '.join(arguments)})"


def operator_name(function: str) -> str:
    """The name that torch's dispatcher would give: `elu` for `F.elu`, `linalg_inv` for `torch.linalg.inv`."""
    for prefix in ("torchvision.ops.", "torch.", "F."):
        function = function.removeprefix(prefix)
    return "getitem" if function == "[]" else function.replace(".", "_").strip("_")
