"""Reads the outline of a .tflite file and checks that all of it is there, without TFLite's packages."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness import tensors
from harness.kinds.tflite.names import OPERATORS, TYPES

_DTYPES = {name: np.dtype(name) for name in TYPES if name in np.sctypeDict}


class DamagedError(Exception):
    """The error that a file is no whole TFLite model. The message says what is wrong."""


@dataclass(frozen=True)
class Tensor:
    """A tensor's declaration, without its data."""

    name: str
    type_name: str
    shape: tuple[int, ...]
    open_shape: tuple[int | None, ...]  # with None for each size that may be changed
    quantised: bool
    constant: bool

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """None unless the harness can hold it."""
        dtype = _DTYPES.get(self.type_name)
        return dtype if dtype is not None and tensors.feedable(dtype) else None


@dataclass(frozen=True)
class Operator:
    """An operator with its operands, and without its options."""

    name: str
    inputs: tuple[int, ...]  # tensors' numbers, and -1 for one that is left out
    outputs: tuple[int, ...]


@dataclass(frozen=True)
class Subgraph:
    """A graph of operators, which refer to its tensors by number."""

    tensors: list[Tensor]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    operators: list[Operator]


@dataclass(frozen=True)
class Outline:
    """The structure of a TFLite model, without its weights."""

    subgraphs: list[Subgraph]  # the first is the model, and the others are bodies of control flow
    aliases: dict[int, str]  # the signature's names for the model's inputs and outputs

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[0]


class _Table:
    """A FlatBuffers table. A field is asked for by its number in the schema."""

    def __init__(self, content: bytes, pointer: int) -> None:
        self._content = content
        self._start = pointer + self._read("I", pointer)
        self._fields = self._start - self._read("i", self._start)

    def number(self, field: int, code: str) -> int:
        at = self._place(field)
        return self._read(code, at) if at else 0

    def has(self, field: int) -> bool:
        return bool(self._place(field))

    def length(self, field: int, width: int = 1) -> int:
        return self._vector(field, width)[1]

    def integers(self, field: int) -> tuple[int, ...]:
        start, count = self._vector(field, 4)
        return struct.unpack_from(f"<{count}i", self._content, start)

    def text(self, field: int) -> str:
        start, count = self._vector(field, 1)
        return self._content[start : start + count].decode(errors="replace")

    def table(self, field: int) -> _Table | None:
        at = self._place(field)
        return _Table(self._content, at) if at else None

    def tables(self, field: int) -> list[_Table]:
        start, count = self._vector(field, 4)
        return [_Table(self._content, start + 4 * index) for index in range(count)]

    def _place(self, field: int) -> int:
        slot = 4 + 2 * field
        offset = self._read("H", self._fields + slot) if slot < self._read("H", self._fields) else 0
        return self._start + offset if offset else 0

    def _vector(self, field: int, width: int) -> tuple[int, int]:
        at = self._place(field)
        if not at:
            return 0, 0
        at += self._read("I", at)
        count = self._read("I", at)
        _require_within(self._content, at + 4, count * width)
        return at + 4, count

    def _read(self, code: str, at: int) -> int:
        _require_within(self._content, at, struct.calcsize(code))
        return int(struct.unpack_from(f"<{code}", self._content, at)[0])


def parse(content: bytes) -> Outline:
    """Raises DamagedError."""
    if content[4:8] != b"TFL3":
        raise DamagedError("it is not a TFLite model, as it lacks the mark TFL3")
    model = _Table(content, 0)
    names = [_operator_name(code) for code in model.tables(1)]
    sizes = [_buffer_size(buffer, content) for buffer in model.tables(4)]
    subgraphs = [_subgraph(subgraph, names, sizes) for subgraph in model.tables(2)]
    if not subgraphs or not subgraphs[0].outputs:
        raise DamagedError("it has no graph with an output")
    signatures = [signature for signature in model.tables(7) if signature.number(4, "I") == 0]
    ports = [port for signature in signatures[:1] for field in (0, 1) for port in signature.tables(field)]
    return Outline(subgraphs, {port.number(1, "I"): port.text(0) for port in ports})


def _require_within(content: bytes, start: int, size: int) -> None:
    if start < 0 or start + size > len(content):
        raise DamagedError(
            f"it is truncated or damaged: a part of it lies outside its {len(content):,} bytes"
        )


def _operator_name(code: _Table) -> str:
    number = max(code.number(0, "b"), code.number(3, "i"))  # the first field became too narrow
    name = OPERATORS[number] if 0 <= number < len(OPERATORS) else f"OPERATOR_{number}"
    return code.text(1) or name if name == "CUSTOM" else name


def _buffer_size(buffer: _Table, content: bytes) -> int:
    offset, size = buffer.number(1, "Q"), buffer.number(2, "Q")
    if offset <= 1:
        return buffer.length(0)
    _require_within(content, offset, size)  # its data follows the flatbuffer
    return size


def _subgraph(table: _Table, names: list[str], buffer_sizes: list[int]) -> Subgraph:
    found = [_tensor(tensor, buffer_sizes) for tensor in table.tables(0)]

    def numbers(owner: _Table, field: int, lowest: int = 0) -> tuple[int, ...]:
        listed = owner.integers(field)
        if not all(lowest <= number < len(found) for number in listed):
            raise DamagedError("it is damaged: it uses a tensor that it does not have")
        return listed

    operators = []
    for operator in table.tables(3):
        if (code := operator.number(0, "I")) >= len(names):
            raise DamagedError("it is damaged: it uses an operator that it does not list")
        operator.table(4)  # its options must be there too
        operators.append(Operator(names[code], numbers(operator, 1, -1), numbers(operator, 2, -1)))
    return Subgraph(found, numbers(table, 1), numbers(table, 2), operators)


def _tensor(table: _Table, buffer_sizes: list[int]) -> Tensor:
    name, shape, buffer = table.text(3), table.integers(0), table.number(2, "I")
    if buffer and buffer >= len(buffer_sizes):
        raise DamagedError(f"it is damaged: the data of tensor {name!r} is missing")
    signature = table.integers(7) or shape
    if len(signature) != len(shape) or min(shape, default=0) < -1:
        raise DamagedError(f"it is damaged: tensor {name!r} has the shape {list(shape[:8])}")
    code, quantisation = table.number(1, "B"), table.table(4)
    size = buffer_sizes[buffer] if buffer else 0
    tensor = Tensor(
        name,
        TYPES[code] if code < len(TYPES) else f"type {code}",
        shape,
        tuple(None if extent < 0 else extent for extent in signature),
        quantised=bool(quantisation and quantisation.length(2, 4) and quantisation.length(3, 8)),
        constant=size > 0,
    )
    is_sparse = table.has(6)
    if size and tensor.dtype and not is_sparse and size < math.prod(shape) * tensor.dtype.itemsize:
        raise DamagedError(f"it is damaged: tensor {name!r} has {size:,} bytes, too few for {list(shape)}")
    return tensor
