"""Where a command's cells run: the cache on this machine, and an engine for each architecture."""

from __future__ import annotations

import functools
import os
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Literal

from harness.results import Mode
from matrix import cells, machine, threads
from matrix.cells import Cell
from matrix.config import Arch, Config, cache_folder
from matrix.engines import Engine
from matrix.errors import BrokenError, UsageError, from_system
from matrix.frozen import FrozenStore
from matrix.progress import Progress
from matrix.store import Store

if sys.platform != "win32":  # where a command must get as far as saying that it cannot work
    import fcntl

EngineName = Literal["auto", "docker", "local"]
_BUILDERS = 3  # downloads overlap with unpacking and compiling


class Site:
    def __init__(self, config: Config, engine: EngineName = "auto") -> None:
        machine.require_linux()
        if config.daemons and engine == "local":
            raise UsageError(
                "the configuration sends cells to a Docker daemon. Drop --engine local, or [daemons]."
            )
        self.config = config
        self.cache = cache_folder()
        self.cache.mkdir(parents=True, exist_ok=True)
        self._presence = os.open(self.cache, os.O_RDONLY)  # held until the command ends
        fcntl.flock(self._presence, fcntl.LOCK_SH)
        self.progress = Progress()
        self.store = Store(self.cache / "layers", config, self.progress)
        self.frozen = FrozenStore(self.cache / "cases")
        self._wanted = engine
        self._remote: dict[Arch, Engine] = {}

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep every other command out of the cache."""
        try:
            fcntl.flock(self._presence, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another command is using {self.cache}. Wait for it to end.") from None
        try:
            yield
        finally:
            fcntl.flock(self._presence, fcntl.LOCK_SH)

    def engine(self, arch: Arch) -> Engine:
        if arch not in self.config.daemons:
            return self._default
        if arch not in self._remote:
            from matrix.engines.docker import DockerEngine

            self._remote[arch] = engine = DockerEngine(
                self.config, self.store, self.progress, self.config.daemons[arch]
            )
            self.progress.say(
                f"Engine for {arch}: docker, on the {engine.arch} daemon {self.config.daemons[arch]}."
            )
        return self._remote[arch]

    def runnable(self, selected: Sequence[Cell], patterns: Sequence[str]) -> list[Cell]:
        """Nothing emulates x86-64 on Arm. Such cells are left out, unless a pattern asks for them alone."""
        kept = [
            cell for cell in selected if cell.arch == "aarch64" or self.engine(cell.arch).arch == "x86_64"
        ]
        for pattern in patterns or self.config.default_cells:
            named = [cell for cell in selected if cells.matches(cell, pattern)]
            if named and not any(cell in kept for cell in named) and (patterns or not kept):
                raise UsageError(
                    f"{pattern!r} names only x86-64 cells, which an AArch64 machine cannot run. "
                    "Choose AArch64 cells, or send x86_64 to another machine under [daemons]."
                )
        if left := [cell.id for cell in selected if cell not in kept]:
            self.progress.say(f"Left out, as an AArch64 machine cannot run them: {', '.join(left)}.")
        return kept

    def preparer(self) -> Cell:
        """The cell that freezes cases."""
        name = self.config.prepare
        return Cell(name, self.config.stacks[name], self.engine(cells.this_arch()).arch)

    def check_space(self, wanted: Sequence[Cell], mode: Mode = Mode.FULL) -> None:
        for engine in {id(self.engine(cell.arch)): self.engine(cell.arch) for cell in wanted}.values():
            own = [cell for cell in wanted if self.engine(cell.arch) is engine]
            engine.check_space([part for cell in own for part in self._parts(cell, mode)])

    def build(self, wanted: Sequence[Cell], mode: Mode = Mode.FULL) -> dict[Cell, str]:
        """Build what is missing, and say of each cell that failed why. One failure spares the others."""
        self.check_space(wanted, mode)
        waiting = deque(dict.fromkeys(wanted))
        problems: dict[Cell, str] = {}

        def work(_: int) -> None:
            with suppress(IndexError):
                while cell := waiting.popleft():
                    try:
                        for part in self._parts(cell, mode):
                            self.engine(cell.arch).build(part)
                    except BrokenError as error:
                        problems[cell] = str(error)
                    except OSError as error:
                        problems[cell] = str(from_system(error))

        threads.run_all(work, range(min(_BUILDERS, len(waiting))))
        return problems

    def mode_for(self, cell: Cell, asked: Mode) -> Mode:
        """A native cell gains nothing from cross mode."""
        return asked if cell.arch != self.engine(cell.arch).arch else Mode.FULL

    def _parts(self, cell: Cell, mode: Mode) -> list[Cell]:
        """In cross mode, the cell that compiles for it runs on the same engine."""
        return [cell, cell.compiler()] if self.mode_for(cell, mode) is Mode.CROSS else [cell]

    @functools.cached_property
    def _default(self) -> Engine:
        why = ""
        if self._wanted != "local":
            from matrix.engines.docker import DockerEngine

            try:
                engine = DockerEngine(self.config, self.store, self.progress)
            except BrokenError:
                if self._wanted == "docker":
                    raise
                why = ", since no Docker daemon answers"
            else:
                self.progress.say("Engine: docker.")
                return engine
        from matrix.engines.local import LocalEngine

        self.progress.say(f"Engine: local{why}.")
        return LocalEngine(self.config, self.store)
