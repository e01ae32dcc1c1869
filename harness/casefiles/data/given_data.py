"""Matches the user's arrays with a model's inputs and outputs, and checks that they fit."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from harness import tensors
from harness.casefiles.data import data_files
from harness.casefiles.data.array_files import ArrayReader, StoredArray
from harness.casefiles.data.data_files import DataFiles
from harness.casefiles.data.ports import Port, plain
from harness.cases import CaseError
from harness.tensors import Array


@dataclass
class GivenData:
    """A reader of one model's data sets, which notes each choice that it makes."""

    model: Path
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    notes: list[str] = field(default_factory=list)
    _reader: ArrayReader = field(default_factory=ArrayReader)

    def read(self, files: DataFiles) -> tuple[dict[str, Array], list[Array] | None]:
        """The inputs by name, and the stored outputs if there are any."""
        arrays = [stored for file in files.inputs for stored in self._reader.read(file)]
        only_outputs = {port.name for port in self.outputs} - {port.name for port in self.inputs}
        bundled = [item for item in arrays if item.label in only_outputs and item.label != item.file.stem]
        matched = self._match([item for item in arrays if not any(item is other for other in bundled)], files)
        symbols: dict[str, tuple[int, str]] = {}
        feed = {}
        for port in self.inputs:
            if port.name in matched:
                feed[port.name] = self.fit(matched[port.name], port, symbols)
        return feed, self._stored_outputs(files, bundled)

    def _match(self, arrays: list[StoredArray], files: DataFiles) -> dict[str, StoredArray]:
        required = [port.name for port in self.inputs if not port.optional]
        names = [self._named(item) for item in arrays]
        by_name = {name: item for name, item in zip(names, arrays, strict=True) if name is not None}
        if len(by_name) == len(arrays) and by_name.keys() >= set(required):
            return by_name
        if (by_position := self._by_position(arrays, required)) is not None:
            if any(item.label in required and item.label != name for name, item in by_position.items()):
                raise CaseError(
                    f"{arrays[0]}: the labels could be the inputs' names or their positions, and the two "
                    f"disagree. Name every array after its input: {', '.join(required)}."
                )
            if len(by_position) > 1:
                pairs = ", ".join(f"{item.label} as {name}" for name, item in by_position.items())
                self.notes.append(f"matched by position: {pairs}")
            return by_position
        if len(arrays) == len(required) == 1 and names == [None] and arrays[0].file.suffix.lower() != ".npz":
            return {required[0]: arrays[0]}
        raise self._mismatch(arrays, names, files)

    def _named(self, item: StoredArray) -> str | None:
        names = [port.name for port in self.inputs]
        if item.name in names:
            return item.name
        if item.file.suffix.lower() == ".pb" and data_files.position(item.label) is not None:
            return None  # in ONNX's test data the number is a position, whatever the inputs are called
        labels = [item.label, data_files.short_label(item.label, self.model)]
        exact = [label for label in labels if label in names]
        loose = [name for name in names if plain(name) in map(plain, labels)]
        return exact[0] if exact else loose[0] if len(loose) == 1 else None

    def _by_position(self, arrays: list[StoredArray], required: list[str]) -> dict[str, StoredArray] | None:
        numbered = {
            number: item
            for item in arrays
            if (number := data_files.position(data_files.short_label(item.label, self.model))) is not None
        }
        names = required if len(arrays) == len(required) else [port.name for port in self.inputs]
        first = min(numbered, default=0)
        if len(arrays) != len(names) or first > 1 or sorted(numbered) != [*range(first, first + len(names))]:
            return None
        matched = {name: numbered[first + index] for index, name in enumerate(names)}
        # A tensor that carries another input's name is not at this position by design.
        return (
            None
            if any(item.name in names and item.name != name for name, item in matched.items())
            else matched
        )

    def _mismatch(self, arrays: list[StoredArray], names: list[str | None], files: DataFiles) -> CaseError:
        required = [port for port in self.inputs if not port.optional]
        takes = f"{self.model.name} takes {', '.join(map(str, required)) or 'no input'}"
        remedy = "Save one array per input with numpy.savez(file, **inputs)."
        missing = [port.name for port in required if port.name not in names]
        if len(arrays) >= len(required) or any(names):
            for index, (item, name) in enumerate(zip(arrays, names, strict=True)):
                if name is None:
                    nearest = difflib.get_close_matches(item.label, missing, n=1)
                    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
                    return CaseError(f"{item}: {item.label!r} matches no input. {hint}{takes}. {remedy}")
                if name in names[:index]:
                    other = arrays[names.index(name)]
                    return CaseError(f"{item}: {other} also gives input {name!r}. Remove one of them.")
        where = files.inputs[0] if len(files.inputs) == 1 else self.model.parent / files.source
        lack = (
            f"input {missing[0]!r} is missing"
            if any(names)
            else f"it has {len(arrays)} of {len(required)} inputs"
        )
        return CaseError(f"{where}: {lack}. {takes}. {remedy}")

    def fit(self, item: StoredArray, port: Port, symbols: dict[str, tuple[int, str]]) -> Array:
        array = self._typed(item, port)
        if port.shape is None:
            return array
        if port.shape == () and array.shape == (1,):
            self.notes.append(f"{port.name} was stored with shape [1], and is fed as a scalar")
            return array.reshape(())
        sizes = list(zip(port.shape, array.shape, strict=False))
        if array.ndim != len(port.shape) or any(isinstance(want, int) and want != got for want, got in sizes):
            raise CaseError(
                f"{item}: its shape is {list(array.shape)}, which does not fit {port}. Save it in that shape."
            )
        for symbol, size in sizes:
            if isinstance(symbol, str):
                known, first = symbols.setdefault(symbol, (size, port.name))
                if known != size:
                    raise CaseError(
                        f"{item}: dimension {symbol!r} is {size} in {port.name!r} and {known} in {first!r}. "
                        "Give it one size, or give the dimensions different names in the model."
                    )
        return array

    def _typed(self, item: StoredArray, port: Port) -> Array:
        array, wanted = item.array, port.dtype
        if wanted is None:
            raise CaseError(f"{item}: {port} is of a type that cannot be fed. Leave it out.")
        if array.dtype == wanted:
            return array
        if wanted == tensors.BFLOAT16 and array.dtype == np.dtype("V2"):  # how numpy.save writes it
            return array.view(wanted)
        if wanted in tensors.NARROW and array.dtype == np.dtype("V1"):
            return array.view(wanted)
        floats = array.dtype in tensors.FLOATS and wanted in tensors.FLOATS
        if (
            floats
            or (wanted in tensors.NARROW and array.dtype.kind in "fiu")
            or (array.dtype.kind in "iu" and wanted.kind in "iu")
        ):
            with np.errstate(all="ignore"):
                converted = array.astype(wanted)
                same = (converted.astype(array.dtype) == array) & ((converted < 0) == (array < 0))
                if (same | (array != array)).all():
                    self.notes.append(
                        f"{port.name} was stored as {array.dtype}; {wanted} holds the same values"
                    )
                    return converted
        raise CaseError(
            f"{item}: its dtype is {array.dtype}, which does not fit {port}. Save it as {port.type_name}."
        )

    def _stored_outputs(self, files: DataFiles, bundled: list[StoredArray]) -> list[Array] | None:
        if not files.outputs and not bundled:
            return None
        if odd := [port for port in self.outputs if port.dtype is None]:
            self.notes.append(f"stored outputs are not used, because of the type of {odd[0]}")
            return None
        stored = bundled + [item for file in files.outputs for item in self._reader.read(file)]
        if len(stored) != len(self.outputs):
            raise CaseError(
                f"{stored[0].file if stored else files.outputs[0]}: the data set stores {len(stored)} of the "
                f"model's outputs, and there are {len(self.outputs)}. Store each of them once, or none."
            )
        by_name = {item.name or item.label: item for item in stored}
        if all(port.name in by_name for port in self.outputs):
            stored = [by_name[port.name] for port in self.outputs]
        # Their shapes are left to the judge: what a model declares for its outputs is often stale.
        return [self._typed(item, port) for item, port in zip(stored, self.outputs, strict=True)]
