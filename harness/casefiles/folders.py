"""One listing of a user's folder, shared by all who look into it. Standard library only."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, Protocol, TypeVar, cast

from harness.cases import Family
from harness.text import decode

T = TypeVar("T")

_LITTER = (".", "__MACOSX", "__pycache__")  # of archivers and interpreters, and whatever is hidden
_DATA_SET = re.compile(r"test_data_set_?\d*")
_NOT_THE_USERS = (
    {"results.json", "junit.xml"},  # an output folder
    {"plan.json", "cases"},
    {"repro.py", "bug-report.md", "requirements.txt"},
    {"pyvenv.cfg"},
)


class DiscoverableKind(Protocol):
    """The part of a kind that finding cases and their data needs."""

    forms: str
    family: Family
    takes_data: bool

    def claims(self, file: Path, folder: Folder | None) -> bool: ...

    def parts(self, model: Path) -> Collection[Path]: ...


class Folder:
    """A folder's content. It is listed when first asked for, and nothing about it is worked out twice."""

    def __init__(self, path: Path, kinds: Mapping[str, DiscoverableKind]) -> None:
        self.path = path
        self.kinds = kinds
        self._known: dict[Callable[[Folder], Any], Any] = {}

    def once(self, work: Callable[[Folder], T]) -> T:
        """What `work` gives for this folder: for an index that each of its cases needs."""
        if work not in self._known:
            self._known[work] = work(self)
        return cast("T", self._known[work])

    @cached_property
    def entries(self) -> list[Path]:
        names = sorted(entry.name for entry in self.path.iterdir())
        return [self.path / name for name in names if not name.startswith(_LITTER)]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(entry.name for entry in self.entries)

    @cached_property
    def folders(self) -> dict[Path, Folder]:
        return {entry: Folder(entry, self.kinds) for entry in self.entries if entry.is_dir()}

    @cached_property
    def files(self) -> list[Path]:
        return [entry for entry in self.entries if entry not in self.folders]

    @cached_property
    def data_sets(self) -> list[Folder]:
        return [folder for folder in self.folders.values() if folder.is_data_set]

    @cached_property
    def models(self) -> dict[Path, str]:
        """The cases that are not Python, with their kinds. A kind may ask this about a Python file only."""
        return self._claimed([file for file in self.files if not is_python(file)])

    @cached_property
    def cases(self) -> dict[Path, str]:
        return self.models | self._claimed([file for file in self.files if is_python(file)])

    @property
    def is_data_set(self) -> bool:
        return bool(_DATA_SET.fullmatch(self.path.name))

    @property
    def is_generated(self) -> bool:
        """Whether tvm-matrix wrote it, or it is a Python environment."""
        return any(marks <= self.names for marks in _NOT_THE_USERS)

    def _claimed(self, files: list[Path]) -> dict[Path, str]:
        return {file: kind for file in files if (kind := kind_of(file, self, self.kinds))}


def kind_of(file: Path, folder: Folder | None, kinds: Mapping[str, DiscoverableKind]) -> str | None:
    return next((name for name, kind in kinds.items() if kind.claims(file, folder)), None)


def normalised(path: Path) -> Path:
    """Without `.` and `..`. Links stay as they are."""
    return Path(os.path.normpath(path))


def is_python(file: PurePath) -> bool:
    return file.suffix.lower() == ".py"


def stem(file: Path) -> str:
    """Without the .txt too that people add to attach a file on GitHub."""
    doubled = re.fullmatch(r"(.+)\.(onnx|tflite|pdmodel|py|np[yz]|pb)\.txt", file.name, re.IGNORECASE)
    return doubled[1] if doubled else file.stem


def head(file: Path, size: int) -> bytes:
    """A file's first bytes. A pipe or a dangling link has none."""
    if not file.is_file():
        return b""
    with file.open("rb") as stream:
        return stream.read(size)


def head_text(file: Path, size: int) -> str:
    """Enough of a text file to tell what it is."""
    return decode(head(file, size), "replace").replace("\0", "")
