"""A model's data sets: those that came with it, or else inputs that were made up."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from harness import tensors
from harness.casefiles import limits
from harness.casefiles.data import data_files
from harness.casefiles.data.given_data import GivenData
from harness.casefiles.data.ports import Port
from harness.casefiles.discovery import CaseFile
from harness.cases import DataSet
from harness.tensors import Array

MakeUp = Callable[[], tuple[dict[str, Array], list[str]]]  # the inputs by name, and notes on them


@dataclass(frozen=True)
class ModelData:
    """A model's data sets as arrays, with notes on where they came from."""

    inputs: Sequence[Mapping[str, Array]]  # of each data set
    outputs: Sequence[Sequence[Array | None] | None]  # that each stores
    notes: tuple[str, ...] = ()
    made_up: bool = False

    def encoded(self) -> tuple[DataSet, ...]:
        return tuple(
            DataSet(tensors.encode(dict(feed)), None if stored is None else tensors.encode(list(stored)))
            for feed, stored in zip(self.inputs, self.outputs, strict=True)
        )


def read(case: CaseFile, inputs: Sequence[Port], outputs: Sequence[Port], make_up: MakeUp) -> ModelData:
    required = [port for port in inputs if not port.optional]
    for what, ports in [("the inputs", required), ("the outputs", outputs)]:
        limits.check_size(case.file, what, sum(port.least_bytes for port in ports), limits.DATA_BYTES)
    sets, unused = data_files.find(case, inputs)
    left_out = [f"not used: {', '.join(path.name for path in unused)}"] if unused else []
    if not sets:
        feed, notes = make_up() if required else ({}, [])
        return ModelData([feed], [None], (*notes, *left_out), made_up=bool(required))
    given = GivenData(case.file, inputs, outputs)
    feeds, stored = zip(*map(given.read, sets), strict=True)
    # A test-data folder leaves no doubt about where the inputs came from.
    usual = {folder.path for folder in case.folder.data_sets}
    loose = any(path.parent not in usual for found in sets for path in found.inputs)
    notes = [f"inputs from {'; '.join(found.source for found in sets)}"] if loose else []
    return ModelData(feeds, stored, (*notes, *dict.fromkeys(given.notes), *left_out))
