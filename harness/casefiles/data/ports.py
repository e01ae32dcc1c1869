"""What a model of any format declares about its inputs and outputs."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

Dimension = int | str | None  # a size, a symbol, or neither


@dataclass(frozen=True)
class Port:
    """A model's input or output, as the model declares it."""

    name: str
    dtype: np.dtype[Any] | None  # None unless it is a tensor that the harness can hold
    shape: tuple[Dimension, ...] | None  # None where even the rank is unknown
    type_name: str
    optional: bool = False  # an initializer that is also listed as an input

    @property
    def least_bytes(self) -> int:
        sizes = [size for size in self.shape or () if isinstance(size, int)]
        return math.prod(sizes) * (1 if self.dtype is None else self.dtype.itemsize)

    def __str__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape or ())
        return f"{self.name!r} ({self.type_name}{'' if self.shape is None else f' [{sizes}]'})"


def plain(name: str) -> str:
    """Inputs have names such as onnx::Add_0 or input:0, which people respell in a file's name."""
    return re.sub(r"[\W_]+", "_", name).strip("_").lower()
