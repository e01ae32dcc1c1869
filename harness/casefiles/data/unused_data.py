"""Finds the data that lies with a model, so that no inputs are made up beside it. Nothing is unpickled.

The rule: a file is data if it is in a format for arrays, is text that is nearly all numbers, or is named as
an input, unless it is named as an output, as weights or as a model.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from harness.casefiles import file_names
from harness.casefiles.data.ports import Port, plain
from harness.casefiles.file_names import ARCHIVE_SUFFIXES, ARRAY_SUFFIXES, DATA, INPUT, OUTPUT, WEIGHTS
from harness.casefiles.folders import Folder, head, head_text, stem

_FOR_ARRAYS = {
    *ARRAY_SUFFIXES,
    *".pt .pth .pkl .pickle .p .joblib .h5 .hdf5 .safetensors .mat .parquet .arrow .feather .msgpack".split(),
    *".tfrecord .tensor .bin .raw .dat .data .f32 .fp32".split(),
}
_PROSE_OR_CODE = ".md .rst .log .html .pdf .py .ipynb .sh .cc .diff .patch".split()
_TEXT = ".txt .csv .tsv .json .jsonl .yaml .yml .pbtxt .textproto".split()
_NUMPY_OR_PICKLE = (b"\x93NUMPY", b"\x80")
_TOKEN = re.compile(r"(?P<number>\d[\d.]*(?:e[-+]?\d+)?\b|(?:nan|inf|infinity|true|false)\b)|\w+", re.I)
_GLANCE = 1 << 16  # bytes
_NUMBERS_TO_A_WORD = 10
_DEPTH = 3  # of the folders below the model's


@dataclass(frozen=True)
class DataSearch:
    """A search for the files beside one model that look like its data."""

    model: Path
    inputs: Sequence[Port]

    def among(self, entries: Sequence[Path], folder: Folder) -> Iterator[Path]:
        """The data among these of a folder's entries, and below them."""
        for entry in entries:
            if entry in folder.folders:
                below = _files_below(folder.folders[entry], _DEPTH)
                if not self.is_for_data(entry):  # any folder may lie beside a model, so only arrays count
                    below = (file for file in below if file.suffix.lower() in _FOR_ARRAYS)
                yield from filter(self._is_data, below)
            elif entry not in folder.cases and self._is_data(entry):
                yield entry

    def is_for_data(self, path: PurePath) -> bool:
        """Whether it is named after the model, as an input, or as data."""
        return path.name == stem(self.model) or self.names_input(path) or bool(DATA.search(self._label(path)))

    def names_input(self, path: PurePath) -> bool:
        label = self._label(path)
        return bool(INPUT.search(label)) or any(plain(port.name) == label for port in self.inputs)

    def _label(self, path: PurePath) -> str:
        """The x of bug_x.npy.gz, where the model is bug.onnx."""
        name = plain(re.sub(r"(?i)(\.[a-z]\w*)+$", "", path.name))
        return name.removeprefix(f"{plain(stem(self.model))}_")

    def _is_data(self, file: Path) -> bool:
        suffix, label = file.suffix.lower(), self._label(file)
        if suffix in _PROSE_OR_CODE or not file.is_file():
            return False
        if self.names_input(file):
            return True
        if OUTPUT.search(label) or WEIGHTS.search(label) or label.endswith("model"):
            return False
        if suffix in _TEXT and _is_numbers(head_text(file, _GLANCE), self.inputs):
            return True
        names = [file, *file_names.not_unpacked(file)]
        suffixes = {part.lower() for name in names for part in name.suffixes}
        return bool(suffixes & _FOR_ARRAYS) or (not suffix and head(file, 6).startswith(_NUMPY_OR_PICKLE))


def _files_below(folder: Folder, depth: int) -> Iterator[Path]:
    """Not those of another case, or of outputs."""
    if depth and not (OUTPUT.fullmatch(folder.path.name) or folder.is_generated or folder.cases):
        yield from folder.files
        for inner in folder.folders.values():
            yield from _files_below(inner, depth - 1)


def _is_numbers(text: str, inputs: Sequence[Port]) -> bool:
    """Whether it is a table, JSON or a printed array, rather than prose or a log."""
    names = {word for port in inputs for word in re.findall(r"\w+", port.name)} | {"array", "tensor", "dtype"}
    tokens = [token for token in _TOKEN.finditer(text) if token[0] not in names]
    numbers = sum(bool(token["number"]) for token in tokens)
    return numbers > _NUMBERS_TO_A_WORD * (len(tokens) - numbers)


def remedy(file: Path, model: Path) -> str:
    """How to have a file used."""
    bundle = f"{stem(model)}.npz"
    if file.suffix.lower() == ".txt" and Path(file.stem).suffix.lower() in ARRAY_SUFFIXES:
        return f"Rename it to {file.stem}, beside the model"
    if file.suffix.lower() in ARCHIVE_SUFFIXES:
        return "Unpack it beside the model"
    if file.suffix.lower() in ARRAY_SUFFIXES:
        return f"Put it beside the model and name it after its input, or save all inputs in {bundle}"
    return f"Only .npz, .npy and .pb are read: save the inputs with numpy.savez({bundle!r}, **inputs)"
