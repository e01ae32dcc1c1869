"""Decides which files beside a model are its data."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from matrix.casefiles import discovery
from matrix.casefiles.array_files import SUFFIXES
from matrix.errors import UsageError

_NUMBERED = re.compile(r"(?:inputs?|arr|arg|in)?[_-]?(\d+)|inputs?", re.IGNORECASE)
_STORED_OUTPUT = re.compile(r"outputs?[_-]?(\d*)", re.IGNORECASE)
# Beside a bare model, an output may as well be TVM's wrong one: it is neither fed nor believed.
_SOME_OUTPUT = re.compile(r"(?<![a-z])(outputs?|out|expected|results?|golden|ref|reference)(?![a-z])", re.I)
_FOREIGN = (".pt", ".pth", ".pkl", ".pickle", ".bin", ".raw", ".json", ".csv", ".txt", ".h5", ".safetensors")


@dataclass(frozen=True)
class DataFiles:
    """One data set."""

    source: str  # for notes
    inputs: tuple[Path, ...]
    outputs: tuple[Path, ...] = ()


def position(label: str) -> int | None:
    """The number in a label such as input_1 or arr_1."""
    match = _NUMBERED.fullmatch(label)
    return int(match[1] or 0) if match else None


def plain(name: str) -> str:
    """Inputs have names such as onnx::Add_0 or input:0, which people respell in a file's name."""
    return re.sub(r"[\W_]+", "_", name).strip("_").lower()


def short_label(label: str, model: Path) -> str:
    """The x of bug_x, where the model is bug.onnx."""
    return re.sub(rf"^{re.escape(discovery.stem(model))}[._-](?=.)", "", label)


def find(model: Path, input_names: Sequence[str], *, needed: bool) -> tuple[list[DataFiles], list[Path]]:
    """The model's data sets, and the data files beside it that are not used."""
    content = discovery.entries(model.parent)
    stems = {discovery.stem(entry) for entry in content if discovery.is_model(entry)}
    stems.add(discovery.stem(model))
    free = [
        entry
        for entry in content
        if entry.suffix.lower() in SUFFIXES and _owner(entry, stems) in (None, discovery.stem(model))
    ]
    names = {plain(name) for name in input_names}
    own = [file for file in free if _owner(file, stems) and _is_input(file, model, names)]
    folders = [_data_set(entry) for entry in sorted(filter(discovery.is_data_set, content), key=_natural)]
    shared = [file for file in free if file not in own and _is_input(file, model, names)]
    if own and len(stems) > 1:  # the rest is then taken to be the other models'
        folders, shared = [], []
    sets = folders + _loose_sets(own) + _loose_sets(shared, free)
    if not sets and needed:
        _refuse_foreign(model, content)
        sets = _last_resort(model, [file for file in free if len(stems) == 1 or _owner(file, stems)])
    used = {file for found in sets for file in (*found.inputs, *found.outputs)}
    return sets, [file for file in free if file not in used]


def _owner(file: Path, stems: set[str]) -> str | None:
    """The model whose stem starts the file's name. bug_2.npz is bug_2.onnx's rather than bug.onnx's."""
    owners = [stem for stem in stems if re.match(rf"{re.escape(stem)}[._-]", file.name)]
    return max(owners, key=len, default=None)


def _is_input(file: Path, model: Path, names: set[str]) -> bool:
    label = short_label(file.stem, model)
    if file.suffix.lower() != ".pb" and label in (discovery.stem(model), model.name):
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


def _data_set(folder: Path) -> DataFiles:
    files = [entry for entry in discovery.entries(folder) if entry.suffix.lower() in SUFFIXES]
    outputs = _outputs(files)
    return DataFiles(folder.name, tuple(file for file in files if file not in outputs), outputs)


def _outputs(files: list[Path]) -> tuple[Path, ...]:
    return tuple(sorted((file for file in files if _STORED_OUTPUT.fullmatch(file.stem)), key=_natural))


def _last_resort(model: Path, files: list[Path]) -> list[DataFiles]:
    candidates = [
        file
        for file in files
        if file.suffix.lower() != ".pb" and not _SOME_OUTPUT.search(short_label(file.stem, model))
    ]
    if len(candidates) > 1:
        names = ", ".join(file.name for file in candidates[:8])
        raise UsageError(
            f"{model}: cannot tell which of {names} are its inputs. "
            f"Name each file after its input, or save them all in {discovery.stem(model)}.npz. "
            "To have inputs made up, move the model to a folder of its own."
        )
    return _loose_sets(candidates)


def _refuse_foreign(model: Path, content: list[Path]) -> None:
    for entry in content:
        label = short_label(entry.stem, model)
        if (
            entry.suffix.lower() in _FOREIGN
            and label.lower().startswith("input")
            and position(label) is not None
        ):
            raise UsageError(
                f"{entry}: this looks like the input of {model.name}, but only .npz, .npy and .pb are read. "
                "Save it with numpy.savez(file, **inputs), or move it away to have inputs made up."
            )


def _natural(file: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", file.name))]
