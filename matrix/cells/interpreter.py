"""A cell's Python as a command with its environment."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import PurePath, PurePosixPath


@dataclass(frozen=True)
class Interpreter:
    """A Python that is started through a loader, so that no library of the machine's gets into it."""

    program: str
    loader: str  # the rest of its glibc lies beside it
    library_folders: tuple[str, ...]
    options: tuple[str, ...] = ()

    @property
    def command(self) -> tuple[str, ...]:
        folders = ":".join((str(PurePosixPath(self.loader).parent), *self.library_folders))
        return self.loader, "--library-path", folders, self.program, *self.options


@dataclass(frozen=True)
class Launch:
    """All that it takes to start a cell's Python."""

    interpreter: Interpreter
    environment: dict[str, str]
    emulator: tuple[str, ...] = ()

    @property
    def python(self) -> tuple[str, ...]:
        return (*self.emulator, *self.interpreter.command)

    def importing_first(self, folder: PurePath) -> Launch:
        """Through the environment, so that it holds for the Pythons that a case starts too."""
        path = f"{folder}:{self.environment['PYTHONPATH']}"
        return replace(self, environment=self.environment | {"PYTHONPATH": path})
