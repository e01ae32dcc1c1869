"""Finds the cases at a path. It parses no model, and imports neither onnx nor NumPy."""

from __future__ import annotations

import difflib
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from matrix.casefiles import limits
from matrix.errors import UsageError

# GitHub takes no .onnx attachment, so people add .txt to the name.
_MODEL_SUFFIXES = (".onnx", ".onnx.txt", ".onnxtxt", ".onnxtext", ".onnxjson")
# Other tools use these too, so in a folder only the content makes such a file a model.
_TEXT_SUFFIXES = (".txt", ".textproto", ".txtpb", ".pbtxt", ".prototxt")
_MODEL_TEXT = re.compile(rb"\A\W*(#.*\s*)*(<[^>]*opset_import|ir_version\s*:)")
_DEFINES_INPUTS = re.compile(rb"^\W*(def\s+get_inputs\b|get_inputs\s*=)", re.MULTILINE)
_DEFINES_MODEL = re.compile(rb"^\W*class\s+Model\b", re.MULTILINE)
_DATA_SET = re.compile(r"test_data_set_?\d*")
_FORMS = "a .onnx or .onnxtxt model, an ONNX test-data folder, a case.py, or a folder of these"
_NOT_CASES = {
    (".npz", ".npy", ".pb"): "this is data, not a model. Put it beside the .onnx file, and give that",
    (".zip", ".tar", ".gz", ".tgz", ".xz", ".7z"): "this is an archive. Unpack it, and give the folder",
    (".pt", ".pth", ".pt2", ".pkl"): "saved torch models are not loaded. Write a case.py, or export to ONNX",
}


@dataclass(frozen=True)
class CaseFile:
    name: str
    path: Path  # what to give to --case to get this case alone
    kind: Literal["onnx", "torch"]
    file: Path  # the model or the source


def discover(path: Path) -> list[CaseFile]:
    """The cases of a file or a folder, sorted by name. There is at least one, and the names differ."""
    try:
        cases = _of_folder(path) if path.is_dir() else [_of_file(path)]
    except OSError as error:
        raise limits.unreadable(path, error) from None
    return sorted(cases, key=lambda case: case.name)


def stem(file: Path) -> str:
    return Path(file.stem).stem if file.name.lower().endswith(".onnx.txt") else file.stem


def entries(folder: Path) -> list[Path]:
    """What a folder holds, without the hidden files and the litter of archivers and interpreters."""
    litter = (".", "__MACOSX", "__pycache__")
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith(litter))


def is_data_set(entry: Path) -> bool:
    return bool(_DATA_SET.fullmatch(entry.name)) and entry.is_dir()


def is_model(entry: Path) -> bool:
    name = entry.name.lower()
    if name.endswith(_MODEL_SUFFIXES):
        return not entry.is_dir()
    return name.endswith(_TEXT_SUFFIXES) and bool(_MODEL_TEXT.match(_head(entry, 4096)))


def _of_file(file: Path) -> CaseFile:
    if not os.path.lexists(file):
        beside = [entry.name for entry in entries(file.parent)] if file.parent.is_dir() else []
        nearest = difflib.get_close_matches(file.name, beside, n=1)
        hint = f"Did you mean {file.with_name(nearest[0])}?" if nearest else f"Give {_FORMS}."
        raise UsageError(f"{file}: no such file or folder. {hint}")
    if file.suffix.lower() == ".py":
        return CaseFile(file.stem, file, "torch", file)
    if file.name.lower().endswith((*_MODEL_SUFFIXES, *_TEXT_SUFFIXES, ".json")):
        return CaseFile(stem(file), file, "onnx", file)
    causes = [cause for suffixes, cause in _NOT_CASES.items() if file.suffix.lower() in suffixes]
    cause = causes[0] if causes else f"the name does not say what kind of case this is. Give {_FORMS}"
    raise UsageError(f"{file}: {cause}.")


def _of_folder(root: Path) -> list[CaseFile]:
    cases = list(_walk(root, root, frozenset()))
    if not cases:
        raise UsageError(f"{root}: the folder holds no case. Give {_FORMS}.")
    # Paths are unique, so this ends: at worst every case is named by its file.
    while clashes := {name for name, count in Counter(case.name for case in cases).items() if count > 1}:
        cases = [
            replace(case, name=case.file.relative_to(root).as_posix()) if case.name in clashes else case
            for case in cases
        ]
    return cases


def _walk(root: Path, folder: Path, above: frozenset[Path]) -> Iterator[CaseFile]:
    if folder.resolve() in above:  # a link back to a folder that is being read
        return
    content = entries(folder)
    models = [entry for entry in content if is_model(entry)]
    files = models + [entry for entry in content if _is_script(entry, beside_model=bool(models))]
    has_data_sets = any(map(is_data_set, content))
    if has_data_sets and not models:
        raise UsageError(f"{folder}: it has test data, but no model. Put model.onnx in it.")
    nested = [
        case
        for entry in content
        if entry.is_dir() and not is_data_set(entry)
        for case in _walk(root, entry, above | {folder.resolve()})
    ]
    for file in files:
        name, path = (file.parent.relative_to(root) / stem(file)).as_posix(), file
        if len(files) == 1 and (has_data_sets or stem(file).lower() in ("model", "case")):
            own = Path(os.path.normpath(root.absolute())).name
            name = own if folder == root else folder.relative_to(root).as_posix()
            path = file if nested else folder
        yield CaseFile(name, path, "onnx" if file in models else "torch", file)
    yield from nested


def _is_script(entry: Path, *, beside_model: bool) -> bool:
    """Reports also come with scripts that export the model or call TVM. Those are not cases."""
    if entry.suffix.lower() != ".py" or entry.is_dir():
        return False
    if entry.name.lower() == "case.py":
        return True
    source = _head(entry, limits.SOURCE_BYTES)
    return bool(_DEFINES_INPUTS.search(source) or (not beside_model and _DEFINES_MODEL.search(source)))


def _head(file: Path, size: int) -> bytes:
    """Enough of a text file to tell its kind, in UTF-16 too."""
    if not file.is_file():
        return b""
    with file.open("rb") as stream:
        return stream.read(size).replace(b"\0", b"")
