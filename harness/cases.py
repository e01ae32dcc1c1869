"""A case: one model, script or test, with all that it needs. Standard library only."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from harness import messages

FORMAT = 1
MADE_UP = "made_up"  # the option of a case whose inputs were made up in a cell

Files = dict[str, bytes]  # by relative path


class CaseError(Exception):
    """A case's files are wrong. The message names the cause and the remedy."""


class ExhaustedError(CaseError):
    """Time or memory ran out, so the case may be sound."""


class Api(StrEnum):
    """The IR that a TVM's frontends import to."""

    RELAY = "relay"
    RELAX = "relax"


class Family(StrEnum):
    """What sort of thing a case is. Each has a list of its own in a report."""

    OPERATORS = "operators"
    TESTS = "tests"
    SCRIPTS = "scripts"
    GRAPHS = "graphs"  # and kernels, that a hunt has generated


@dataclass(frozen=True)
class DataSet:
    """One set of inputs and any expected outputs, as `harness.tensors.encode` writes them."""

    inputs: bytes  # ONNX: a dict by input name. torch: a list of arguments
    outputs: bytes | None = None  # stored outputs, a list in the graph's order: a second reference


@dataclass(frozen=True)
class Frozen:
    """All that a cell needs to run a case. The hash of its packed bytes is the case's digest."""

    kind: str
    model: bytes  # in the kind's own form: a serialised ModelProto with its weights, or a case.py's source
    data_sets: tuple[DataSet, ...]
    operators: tuple[str, ...]  # the one that the case is about comes first
    state: bytes = b""  # torch: the module's tensors by name
    lowest_opset: int | None = None  # ONNX: the oldest opset in which every node means the same
    relay: str = ""  # ONNX: source that defines function(), which a Relay cell exports in the model's place
    skip: str = ""  # why no cell can be fed this case
    notes: tuple[str, ...] = ()  # choices made in freezing, shown with every result

    # These are packed only where they are set, so that a new one changes no stored case's digest.
    bundle: str = ""  # names the files that lie in the current folder while the case runs
    layers: tuple[str, ...] = ()  # the optional layers that it needs beyond its kind's
    options: dict[str, Any] = field(default_factory=dict)  # the kind's own, as JSON values

    test_file: str = ""  # a test's, from pytest's root. Format 1 packs it in the place of the operators
    made_up: bool = False  # whether its inputs were made up. No cell needs to know, so it is not packed

    def pack(self, put_blob: Callable[[bytes], str] | None = None) -> bytes:
        fields = {item.name: getattr(self, item.name) for item in dataclasses.fields(self)}
        del fields["made_up"]
        if test_file := fields.pop("test_file"):
            fields["operators"] = [test_file]
        packed = {name: value for name, value in fields.items() if value or name in _ALWAYS_PACKED}
        return messages.pack({"format": FORMAT, "case": packed}, put_blob)

    @staticmethod
    def unpack(data: bytes, get_blob: Callable[[str], bytes] | None = None) -> Frozen:
        fields = messages.unpack(data, get_blob)["case"]
        fields["data_sets"] = [DataSet(**item) for item in fields["data_sets"]]
        fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
        if fields["kind"] == _STORED_TEST:
            (fields["test_file"],), fields["operators"] = fields["operators"], ()
        return Frozen(**fields)


_STORED_TEST = "pytest"  # as format 1 spells the kind
_ALWAYS_PACKED = "kind model data_sets operators state lowest_opset relay skip notes".split()


@dataclass(frozen=True)
class Bundle:
    """The files that one or more cases share. They are stored once, under their own hash."""

    files: Files = field(default_factory=dict)

    @cached_property
    def packed(self) -> bytes:
        return messages.pack(dict(sorted(self.files.items())))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.packed).hexdigest() if self.files else ""

    @staticmethod
    def unpack(data: bytes) -> Bundle:
        return Bundle(messages.unpack(data))


@dataclass(frozen=True)
class Draft:
    """A user's code, as the host has read it. Only a cell may run it, and so make cases of it."""

    kind: str
    source: str  # in the kind's own form
    bundle: Bundle = field(default_factory=Bundle)
    layers: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        packed = messages.pack([self.kind, self.source, self.bundle.digest, self.layers, self.options])
        return hashlib.sha256(packed).hexdigest()


# What a suite's module yields from cases(): a name, and how to make the case if it is wanted.
Recipe = tuple[str, Callable[[], Frozen]]


@dataclass(frozen=True)
class Case:
    """What the host knows of a frozen case without opening it."""

    id: str  # suite/name, or the bare name of a case given by path
    kind: str
    operators: tuple[str, ...]
    digest: str  # SHA-256 of Frozen.pack()
    size: int
    suite: str = ""
    path: str = ""  # where the user's file or folder is, for a case given by path
    built_in: bool = False
    bundle: str = ""
    layers: tuple[str, ...] = ()
    made_up: bool = False
    unfed: bool = False  # no cell can be fed it
    cells: tuple[str, ...] = ()  # the only cells that have it, where that is not all
    relax_only: bool = False  # it has passes or import options that Relay lacks
    threads: int = 1
    schedule: str = ""  # where its traces come from, if it has a schedule
    features: tuple[str, ...] = ()  # that its schedule needs of a cell's target
    passes_option: str = ""  # the --passes that it was selected with
    shape_options: tuple[str, ...] = ()  # the values of --shape that it was selected with
    has_library: bool = False  # the user has compiled it already
    test_file: str = ""  # only a test has one
    record: str = ""  # where it has blobs, the hash of what is stored of it without them
