"""Decides which files beside a model are its data."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.casefiles.data import unused_data
from harness.casefiles.data.ports import Port, plain
from harness.casefiles.discovery import CaseFile
from harness.casefiles.file_names import ARRAY_SUFFIXES, INPUT, OUTPUT
from harness.casefiles.folders import Folder, stem
from harness.cases import CaseError

_NUMBERED = re.compile(r"(?:inputs?|arr|arg|in)?[_-]?(\d+)|inputs?", re.IGNORECASE)
_STORED_OUTPUT = re.compile(r"outputs?[_-]?(\d*)", re.IGNORECASE)
_TO_MAKE_UP = "To have inputs made up, copy the model to a folder of its own, and give that to --case."


@dataclass(frozen=True)
class DataFiles:
    """The files of one data set."""

    source: str  # for notes
    inputs: tuple[Path, ...]
    outputs: tuple[Path, ...] = ()


def position(label: str) -> int | None:
    """The number in a label such as input_1 or arr_1."""
    match = _NUMBERED.fullmatch(label)
    return int(match[1] or 0) if match else None


def short_label(label: str, model: Path) -> str:
    """The x of bug_x, where the model is bug.onnx."""
    own = stem(model)
    is_prefixed = label.startswith((f"{own}.", f"{own}_", f"{own}-"))
    return (label[len(own) + 1 :] or label) if is_prefixed else label


def find(case: CaseFile, inputs: Sequence[Port]) -> tuple[list[DataFiles], list[Path]]:
    """The model's data sets, and the data files beside it that are not used.

    Where there is no data set, nothing beside the model looks like its inputs.
    """
    model, owners = case.file, case.folder.once(_Owners)
    if stem(model) not in owners.stems:  # Python, or a model that counts as one only because it was named
        alike = [stem(file) for file, kind in case.folder.cases.items() if kind == case.kind]
        owners = _Owners(case.folder, stem(model), *alike)
    alone = len(owners.stems) == 1
    named_after = owners.entries.get(stem(model), [])
    content = sorted(named_after + owners.entries.get(None, []))
    free = [entry for entry in content if entry.suffix.lower() in ARRAY_SUFFIXES]
    names = {plain(port.name) for port in inputs}
    own = [file for file in free if file in named_after and _is_input(file, model, names)]
    folders = _data_sets(case.folder)
    shared = [file for file in free if file not in own and _is_input(file, model, names)]
    if own and not alone:  # the rest is then taken to be the other models'
        folders, shared = [], []
    sets = folders + _loose_sets(own) + _loose_sets(shared, free)
    if not sets and not all(port.optional for port in inputs):
        search = unused_data.DataSearch(model, inputs)
        suspects = list(search.among(content, case.folder))
        if suspects:
            of_this, of_others = case.folder.kinds[case.kind].parts(model), case.folder.once(_parts_of_models)
            suspects = [file for file in suspects if file not in of_this and file not in of_others]
        sets = _unusual_sets(search, suspects, [file for file in free if alone or file in named_after])
    used = {file for found in sets for file in (*found.inputs, *found.outputs)}
    return sets, [file for file in free if file not in used]


def _parts_of_models(folder: Folder) -> set[Path]:
    return {part for model, kind in folder.models.items() for part in folder.kinds[kind].parts(model)}


class _Owners:
    """A folder's entries by the model whose stem starts their names, or under None."""

    def __init__(self, folder: Folder, *more_stems: str) -> None:
        self.stems = {*map(stem, folder.models), *more_stems}
        self.entries: dict[str | None, list[Path]] = {}
        for entry in folder.entries:
            # Longest first: bug_2.npz is bug_2's rather than bug's.
            ends = [found.start() for found in re.finditer(r"[._-]|$", entry.name)]
            starts = (entry.name[:end] for end in reversed(ends))
            owner = next((start for start in starts if start in self.stems), None)
            self.entries.setdefault(owner, []).append(entry)


def _is_input(file: Path, model: Path, names: set[str]) -> bool:
    label = short_label(file.stem, model)
    if file.suffix.lower() != ".pb" and label in (stem(model), model.name):
        return True
    bundle = file.suffix.lower() == ".npz" and re.fullmatch(r"test_data_\d+", label)
    return bool(bundle) or bool({plain(label), plain(file.stem)} & names) or position(label) is not None


def _loose_sets(files: list[Path], beside: Sequence[Path] = ()) -> list[DataFiles]:
    """Each .npz is a data set, and the single arrays together are one."""
    bundles = [file for file in sorted(files, key=_natural) if file.suffix.lower() == ".npz"]
    singles = tuple(file for file in sorted(files, key=_natural) if file not in bundles)
    sets = [DataFiles(file.name, (file,)) for file in bundles]
    if singles:
        # input_0.pb with output_0.pb is a test data set that has lost its folder.
        outputs = _outputs([file for file in beside if file.suffix.lower() == ".pb" and file not in singles])
        sets.append(DataFiles(", ".join(file.name for file in singles), singles, outputs))
    return sets


def _data_sets(folder: Folder) -> list[DataFiles]:
    return [_data_set(inner) for inner in sorted(folder.data_sets, key=lambda inner: _natural(inner.path))]


def _data_set(folder: Folder) -> DataFiles:
    files = [entry for entry in folder.entries if entry.suffix.lower() in ARRAY_SUFFIXES]
    outputs = _outputs(files)
    return DataFiles(folder.path.name, tuple(file for file in files if file not in outputs), outputs)


def _outputs(files: list[Path]) -> tuple[Path, ...]:
    return tuple(sorted((file for file in files if _STORED_OUTPUT.fullmatch(file.stem)), key=_natural))


def _unusual_sets(search: unused_data.DataSearch, suspects: list[Path], own: list[Path]) -> list[DataFiles]:
    """For a model with no data under a usual name. `own` are the arrays beside it that can only be its."""
    model = search.model
    readable = [file for file in suspects if file.suffix.lower() in ARRAY_SUFFIXES]
    for file in suspects:  # inputs.pt is more likely meant than an array of any name
        label = short_label(file.stem, model)
        if file not in readable and INPUT.match(label) and position(label) is not None:
            raise _not_read(file, model)
    # Beside a bare model, an output may as well be TVM's wrong one: it is neither fed nor believed.
    candidates = [
        file
        for file in own
        if file.suffix.lower() != ".pb" and not OUTPUT.search(short_label(file.stem, model))
    ]
    if len(candidates) > 1:
        names = ", ".join(file.name for file in candidates[:8])
        raise CaseError(
            f"{model}: cannot tell which of {names} are its inputs. "
            f"Name each file after its input, or save them all in {stem(model)}.npz. "
            f"{_TO_MAKE_UP}"
        )
    if candidates or not suspects:
        return _loose_sets(candidates)
    # They are used only where there is no choice to make: all readable, in one place, and for this model.
    places = {file.parent for file in suspects}
    unsure = [file for file in suspects if file not in readable] or [
        file for file in readable if len(places) > 1 or not _is_meant(search, file, own)
    ]
    if unsure:
        raise _not_read(unsure[0], model)
    below = places.pop().relative_to(model.parent)
    return [
        replace(found, source=(below / found.source).as_posix())
        for found in _loose_sets(readable, sorted(readable[0].parent.glob("output*.pb")))
    ]


def _is_meant(search: unused_data.DataSearch, file: Path, own: list[Path]) -> bool:
    top = file.relative_to(search.model.parent).parts[0]
    return file in own or search.is_for_data(Path(top))


def _not_read(file: Path, model: Path) -> CaseError:
    return CaseError(
        f"{file}: this looks like the input of {model.name}, but cannot be used as it is. "
        f"{unused_data.remedy(file, model)}. {_TO_MAKE_UP}"
    )


def _natural(file: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", file.name))]
