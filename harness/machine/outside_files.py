"""Notices what a user's code takes from outside its cell, as it can on the local engine.

What was made from such a file must be made again when the file changes. Standard library only.
"""

from __future__ import annotations

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

OPTION = "outside"  # of a frozen case that took anything: it is never remembered
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr", "/lib", "/lib64", "/opt/tvm-matrix")
_READING = ("open", "os.listdir", "os.scandir")
_UNSEEN = ("subprocess.Popen", "os.system", "socket.connect")  # what these bring in cannot be followed


@dataclass
class ExternalReads:
    """The files outside its cell that some code has read, and whether it reached outside at all."""

    paths: set[str] = field(default_factory=set)
    touched: bool = False

    def as_options(self) -> dict[str, str]:
        """For the frozen case. It may read these files again while it runs, so they are in its digest."""
        return {OPTION: self.fingerprint()} if self.touched else {}

    def fingerprint(self) -> str:
        total = hashlib.sha256()
        for path in map(Path, sorted(self.paths)):
            with suppress(OSError), path.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        return total.hexdigest()


@contextmanager
def watching() -> Iterator[ExternalReads]:
    outside = ExternalReads()
    programs = Path(os.environ["CXX"]).parents[1]
    places = (*_SYSTEM, *sys.path, sys.prefix, str(programs), tempfile.gettempdir())
    inside = tuple(f"{form}/" for place in places for form in (place, os.path.realpath(place)))
    active = True

    def audit_hook(event: str, arguments: tuple[Any, ...]) -> None:
        if active and event in _UNSEEN:
            outside.touched = True
        elif active and event in _READING and isinstance(arguments[0], str | bytes | os.PathLike):
            path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100 (links stay as they are)
            if not f"{path}/".startswith(inside):
                outside.touched = True
                outside.paths.add(path)

    sys.addaudithook(audit_hook)  # which can never be removed
    try:
        yield outside
    finally:
        active = False
        outside.paths = set(filter(os.path.isfile, outside.paths))
