"""Frozen cases on disk, each under the hash of its bytes."""

from __future__ import annotations

import hashlib
from pathlib import Path

from harness.cases import Case, Frozen
from matrix.errors import BrokenError
from matrix.files import write_atomically


class FrozenStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, name: str, frozen: Frozen) -> Case:
        data = frozen.pack()
        case = Case(name, frozen.kind, frozen.operators, hashlib.sha256(data).hexdigest(), len(data))
        if not self.holds(case):
            write_atomically(self.folder / case.digest, data)
        return case

    def holds(self, case: Case) -> bool:
        try:
            self.read(case)
        except BrokenError:
            return False
        return True

    def read(self, case: Case) -> bytes:
        path = self.folder / case.digest
        if path.is_file() and hashlib.sha256(data := path.read_bytes()).hexdigest() == case.digest:
            return data
        raise BrokenError(
            f"the frozen case {case.id} is missing or damaged in {self.folder}. Run again to remake it."
        )
