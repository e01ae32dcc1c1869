"""A case: one model with fixed inputs. Standard library only."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from harness import messages

FORMAT = 1


class CaseError(Exception):
    """A case's files are wrong. The message names the cause and the remedy."""


@dataclass(frozen=True)
class DataSet:
    """Tensors as `harness.tensors.encode` writes them."""

    inputs: bytes  # ONNX: a dict by input name. torch: a list of arguments
    outputs: bytes | None = None  # stored outputs, a list in the graph's order: a second reference


@dataclass(frozen=True)
class Frozen:
    """All that a cell needs to run a case."""

    kind: Literal["onnx", "torch"]
    model: bytes  # a serialised ModelProto with its weights inside, or the source of a case.py
    data_sets: tuple[DataSet, ...]
    operators: tuple[str, ...]  # the one that the case is about comes first
    state: bytes = b""  # torch: the module's tensors by name
    lowest_opset: int | None = None  # ONNX: the oldest opset in which every node means the same
    relay: str = ""  # ONNX: source that defines function(), which a Relay cell exports in the model's place
    skip: str = ""  # why no cell can be fed this case
    notes: tuple[str, ...] = ()  # choices made in freezing, shown with every result

    def pack(self) -> bytes:
        return messages.pack({"format": FORMAT, "case": self})

    @staticmethod
    def unpack(data: bytes) -> Frozen:
        fields = messages.unpack(data)["case"]
        fields["data_sets"] = tuple(DataSet(**item) for item in fields["data_sets"])
        fields["operators"], fields["notes"] = tuple(fields["operators"]), tuple(fields["notes"])
        return Frozen(**fields)


# What a suite's module yields from cases(): a name, and how to make the case if it is wanted.
Recipe = tuple[str, Callable[[], Frozen]]


@dataclass(frozen=True)
class Case:
    """What the host knows of a frozen case without opening it."""

    id: str  # suite/name, or the bare name of a case given by path
    kind: Literal["onnx", "torch"]
    operators: tuple[str, ...]
    digest: str  # SHA-256 of Frozen.pack()
    size: int
    suite: str = ""
    path: str = ""  # where the user's file or folder is, for a case given by path
