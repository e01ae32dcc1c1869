"""The data of a user's model that takes sequences or optionals."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from harness import tensors
from harness.casefiles import limits
from harness.casefiles.data import data_files
from harness.casefiles.data.array_files import ArrayReader
from harness.casefiles.discovery import CaseFile
from harness.cases import CaseError, Frozen
from harness.kinds.onnx import containers, onnx_case
from harness.kinds.onnx.containers import Content
from harness.kinds.onnx.reading import signature

_MADE_UP_LENGTH = 3


def from_test_data(case: CaseFile, model: onnx.ModelProto, names: Sequence[str]) -> Frozen | None:
    """None unless the model lies in an ONNX test-data folder. `names` are those of its containers."""
    folders = [folder.path for folder in case.folder.data_sets if (folder.path / "input_0.pb").exists()]
    if not folders:
        return None
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [item for item in model.graph.input if item.name not in weights]
    feeds = [
        dict(zip((item.name for item in inputs), _read(folder, "input", inputs), strict=True))
        for folder in folders
    ]
    lengths, *others = ({name: containers.length_of(feed[name]) for name in names} for feed in feeds)
    if any(other != lengths for other in others):
        raise CaseError(
            f"{case.file}: TVM compiles for one length of a sequence, and its data sets have several. "
            "Make a case of each."
        )
    stored = [
        tensors.flatten(_read(folder, "output", model.graph.output))
        if (folder / "output_0.pb").exists()
        else None
        for folder in folders
    ]
    fed = [containers.elements(model, feed) for feed in feeds]
    return onnx_case.freeze(
        containers.unfolded(model, lengths, fed), fed, stored, notes=containers.note(lengths)
    )


def lengths(case: CaseFile, model: onnx.ModelProto, names: Sequence[str]) -> dict[str, int | None]:
    """As many as there are arrays NAME_0, NAME_1 and so on. With no data at all, a usual number."""
    kinds = containers.inputs_of(model)
    usual = {name: _MADE_UP_LENGTH if containers.is_sequence(kinds[name]) else 1 for name in names}
    sets, _ = data_files.find(case, signature.inputs(containers.unfolded(model, usual).graph))
    if not sets:
        return dict(usual)
    labels = {
        data_files.short_label(stored.label, case.file)
        for file in sets[0].inputs
        for stored in ArrayReader().read(file)
    }
    found: dict[str, int | None] = {}
    for name in names:
        length = next(at for at in itertools.count() if f"{name}_{at}" not in labels)
        if not length and not kinds[name].HasField("optional_type"):
            raise CaseError(
                f"{case.file}: its data has no element of the sequence {name!r}. "
                f"Name them {name}_0, {name}_1 and so on."
            )
        found[name] = (length if containers.is_sequence(kinds[name]) else min(length, 1)) or None
    return found


def _read(folder: Path, role: str, declared: Sequence[onnx.ValueInfoProto]) -> list[Content]:
    contents = []
    for at, item in enumerate(declared):
        file = folder / f"{role}_{at}.pb"
        limits.check_file(file, limits.DATA_BYTES)
        try:
            contents.append(containers.read(file, item.type))
        except (DecodeError, KeyError, TypeError, ValueError):
            raise CaseError(
                f"{file}: it is damaged, or is not of the type of {item.name!r}. Save it again."
            ) from None
    return contents
