"""What a command works in: its configuration, this machine's cache, and the engines for its cells."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.results import Mode
from matrix.case_store import CaseStore
from matrix.cells import selection
from matrix.cells.cell import Cell, this_arch
from matrix.cells.layer import Layer
from matrix.cells.store import LayerStore
from matrix.config import Arch, Config, cache_folder, load
from matrix.engines import Engine
from matrix.engines.choice import EngineChoice, EngineName
from matrix.engines.standby import Standby
from matrix.errors import BrokenError, UsageError, from_system
from matrix.host import machine, threads
from matrix.host.files import gigabytes
from matrix.host.progress import Progress

if sys.platform != "win32":  # where a command must get as far as saying that it cannot work
    import fcntl

_BUILDERS = 3  # downloads overlap with unpacking and compiling


class Workspace:
    """One command's configuration, stores, engines and display of progress."""

    def __init__(
        self, config: Config, engine: EngineName = "auto", *, verbose: bool = False, unconfined: bool = False
    ) -> None:
        machine.require_posix()
        self.config = config
        self.verbose = verbose  # whether all that the workers print is shown
        self.unconfined = unconfined  # whether the user has told the local engine not to confine
        self.cache = cache_folder()
        self.cache.mkdir(parents=True, exist_ok=True)
        self._presence = os.open(self.cache, os.O_RDONLY)  # held until the command ends
        fcntl.flock(self._presence, fcntl.LOCK_SH)
        self.progress = Progress()
        self.store = LayerStore(self.cache / "layers", config, self.progress)
        self.frozen = CaseStore(self.cache / "cases")
        self._engines = EngineChoice(config, self.store, self.progress, engine, unconfined=unconfined)
        self.standby = Standby()  # which stays empty, unless a command puts its own here and refills it
        self._announced: set[str] = set()  # layers

    @staticmethod
    def open(config: Path | None, engine: EngineName = "auto") -> Workspace:
        return Workspace(load(config), engine)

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
        return self._engines.engine(arch)

    def require_confinement(self, arch: Arch, code: str) -> None:
        """Refuse to run this code, which is not ours, where nothing would confine it."""
        if not self.unconfined and (obstacle := self.engine(arch).obstacle_to_confining()):
            raise UsageError(
                f"{code} cannot be confined here, since {obstacle}. Use --engine docker, or pass "
                "--unconfined to run it with your own rights, files and network."
            )

    def require_confined_tvm(self, cell: Cell) -> None:
        """A patch, a wheel or a tree is code too."""
        if not cell.tvm.is_release:
            self.require_confinement(cell.arch, f"the changed TVM of {cell.id}")

    def cells(self, patterns: Sequence[str]) -> list[Cell]:
        """Those that match, or the default ones, as far as they can run here."""
        return self.runnable(selection.select(self.config, patterns), patterns)

    def one_cell(self, pattern: str) -> Cell:
        selected = self.cells([pattern])
        if len(selected) > 1:
            raise UsageError(f"{pattern!r} matches {len(selected)} cells. Name one.")
        return selected[0]

    def runnable(self, selected: Sequence[Cell], patterns: Sequence[str]) -> list[Cell]:
        """Nothing emulates x86-64 on Arm. Such cells are left out, unless a pattern asks for them alone."""
        kept = [
            cell for cell in selected if cell.arch == "aarch64" or self.engine(cell.arch).arch == "x86_64"
        ]
        for pattern in patterns or self.config.default_cells:
            named = [cell for cell in selected if selection.matches(cell, pattern)]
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
        return Cell(name, self.config.stacks[name], self.engine(this_arch()).arch)

    def check_space(self, wanted: Sequence[Cell], mode: Mode = Mode.FULL) -> None:
        """Say what building these cells will take, and refuse if there is no room for it."""
        for engine in dict.fromkeys(self.engine(cell.arch) for cell in wanted):
            own = [cell for cell in wanted if self.engine(cell.arch) is engine]
            parts = [part for cell in own for part in self._parts(cell, mode)]
            engine.check_space(parts)
            self._announce(engine.missing(parts))

    def _announce(self, missing: Sequence[Layer]) -> None:
        new = [layer for layer in missing if layer.pins and layer.name not in self._announced]
        self._announced |= {layer.name for layer in new}
        if new:
            download = gigabytes(sum(layer.download_size for layer in new))
            disk = gigabytes(sum(layer.estimated_size for layer in new))
            self.progress.say(f"To build: about {download} to download, and up to {disk} of disk.")

    def build(self, wanted: Sequence[Cell], mode: Mode = Mode.FULL) -> dict[Cell, str]:
        """Build what is missing, and say of each cell that failed why."""
        self.check_space(wanted, mode)
        problems: dict[Cell, str] = {}
        self.build_each(wanted, mode, problems.__setitem__)
        return {cell: problem for cell, problem in problems.items() if problem}

    def require_built(self, cell: Cell, mode: Mode = Mode.FULL, *, purpose: str = "") -> None:
        """Raises BrokenError. `purpose` says what a cell does that the user did not ask for."""
        if problems := self.build([cell], mode):
            title = f"{cell.id}, which {purpose}, cannot be built" if purpose else cell.id
            raise BrokenError(f"{title}: {problems[cell]}")

    def build_each(self, wanted: Sequence[Cell], mode: Mode, built: Callable[[Cell, str], None]) -> None:
        """In this order. `built` hears of each cell, and why it failed if it did. That spares the others."""

        def build(cell: Cell) -> None:
            built(cell, self._problem_in_building(cell, mode))

        threads.run_all(build, list(dict.fromkeys(wanted)), at_once=_BUILDERS)

    def _problem_in_building(self, cell: Cell, mode: Mode) -> str:
        try:
            for part in self._parts(cell, mode):
                self.engine(cell.arch).build(part)
        except BrokenError as error:
            return str(error)
        except OSError as error:
            return str(from_system(error))
        return ""

    def mode_for(self, cell: Cell, asked: Mode) -> Mode:
        """A native cell gains nothing from cross mode."""
        if not cell.tvm.compiles:
            return Mode.CROSS
        emulated = cell.arch != self.engine(cell.arch).arch
        return asked if emulated and cell.tvm.for_compiling() else Mode.FULL

    def _parts(self, cell: Cell, mode: Mode) -> list[Cell]:
        """In cross mode, the cell that compiles for it runs on the same engine."""
        return [cell, cell.compiler()] if self.mode_for(cell, mode) is Mode.CROSS else [cell]
