"""Makes up inputs from their declarations alone, for the formats whose shapes the host cannot infer."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from harness import tensors
from harness.casefiles import limits
from harness.casefiles.data.ports import Port
from harness.tensors import Array

SEED = 0
Range = tuple[float | Sequence[float], float | Sequence[float]]  # inclusive. A list goes by column

POSITIVE: Range = (1, 3)
WITHIN_ONE: Range = (-1, 1)
_INTEGERS: Range = (-9, 9)
_LENGTH, _SIDE = 8, 32


def shape_of(port: Port, batch: int) -> tuple[int, ...]:
    """With a size for each open dimension."""
    shape = port.shape or ()
    other = _SIDE if len(shape) == 4 else _LENGTH
    usual = [batch, *[other] * len(shape)]
    return tuple(size if isinstance(size, int) else usual[axis] for axis, size in enumerate(shape))


def make(
    file: Path, ports: Sequence[Port], shapes: Mapping[str, tuple[int, ...]], ranges: Mapping[str, Range]
) -> tuple[dict[str, Array], list[str]]:
    """The inputs by name, and notes on how they were chosen. `ranges` are for those that need one."""
    size = sum(math.prod(shapes[port.name]) * np.dtype(port.dtype).itemsize for port in ports)
    limits.check_size(file, "the inputs", size, limits.DATA_BYTES)
    limits.check_ranks(file, shapes.values())
    random = np.random.RandomState(SEED)  # the one generator whose numbers NumPy promises to keep
    feed, notes = {}, [f"inputs were made up, with seed {SEED}"]
    for port in ports:
        shape, within = shapes[port.name], ranges.get(port.name)
        feed[port.name] = _draw(random, shape, np.dtype(port.dtype), within)
        if shape != port.shape:
            notes.append(f"{port.name} has open dimensions, and is given the shape {list(shape)}")
        if within:
            notes.append(f"{port.name} lies in [{within[0]}, {within[1]}]")
    return feed, notes


def _draw(
    random: np.random.RandomState, shape: tuple[int, ...], dtype: np.dtype[np.generic], within: Range | None
) -> Array:
    if dtype in tensors.FLOATS:
        values = random.uniform(*within, shape) if within else random.standard_normal(shape)
        return np.asarray(values).astype(dtype)
    low, high = np.array(within or _INTEGERS, np.int64)
    if dtype.kind == "b":
        low, high = 0, 1
    elif dtype.kind == "u":
        low = np.maximum(low, 0)
    return np.asarray(random.randint(low, high + 1, shape, np.int64)).astype(dtype)
