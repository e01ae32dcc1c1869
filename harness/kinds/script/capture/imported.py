"""A model as a script gave it to an importer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.casefiles.data.ports import Port
from harness.cases import Frozen
from harness.tensors import Array

Feed = dict[str, Array]


@dataclass(frozen=True)
class ImportedModel:
    """A model that a script gave to one of TVM's frontends, and how to make a case of it."""

    ports: Sequence[Port]  # its inputs, in the order of the compiled function's parameters
    freeze: Callable[[Feed], Frozen]
    make_up: Callable[[], Feed]
    example: Feed | None = None  # the inputs that it was traced with


# Is given a function that reads the model, and that may raise.
OnImport = Callable[[Callable[[], ImportedModel]], None]
