"""Reads an ONNX case: the model, and the data that came with it or inputs made up for it."""

from __future__ import annotations

from pathlib import Path

from harness.cases import Frozen
from harness.freezing import onnx_case
from matrix.casefiles import data_files, limits, onnx_model, seeded_inputs, signature
from matrix.casefiles.discovery import CaseFile
from matrix.casefiles.given_data import GivenData
from matrix.errors import UsageError


def read(case: CaseFile) -> Frozen:
    try:
        return _read(case.file)
    except OSError as error:
        raise limits.unreadable(case.file, error) from None


def _read(file: Path) -> Frozen:
    model = onnx_model.load(file)
    inputs, outputs = signature.inputs(model.graph), signature.outputs(model.graph)
    required = [port for port in inputs if not port.optional]
    for port in required:
        if port.type_name in ("untyped", "element type 0"):
            raise UsageError(f"{file}: input {port.name!r} has no type. Declare it in the model.")
        if port.dtype is None:
            return onnx_case.skipped(model, f"input {port} is of a type that the harness cannot feed")
    for what, ports in [("the inputs", required), ("the outputs", outputs)]:
        limits.check_size(file, what, sum(port.least_bytes for port in ports), limits.DATA_BYTES)

    sets, unused = data_files.find(file, [port.name for port in inputs], needed=bool(required))
    left_out = [f"not used: {', '.join(path.name for path in unused)}"] if unused else []
    if not sets:
        feed, notes = seeded_inputs.make(file, model, required) if required else ({}, [])
        return onnx_case.freeze(model, [feed], notes=notes + left_out)
    given = GivenData(file, inputs, outputs)
    feeds, stored = zip(*map(given.read, sets), strict=True)
    # A test-data folder leaves no doubt about where the inputs came from.
    loose = any(path.parent == file.parent for found in sets for path in found.inputs)
    notes = [f"inputs from {'; '.join(found.source for found in sets)}"] if loose else []
    return onnx_case.freeze(model, feeds, stored, notes=[*notes, *dict.fromkeys(given.notes), *left_out])
