"""Runs a cell's layers where they lie in the cache: with no daemon and no root, each worker in a sandbox."""

from __future__ import annotations

import os
import resource
import select
import selectors
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harness.machine import process_tree
from matrix.cells import launch, layers
from matrix.cells.cell import Cell, this_arch
from matrix.cells.interpreter import Launch
from matrix.cells.layer import Layer
from matrix.cells.store import LayerStore, check_space
from matrix.config import Config
from matrix.engines import ACCESSES, STDERR, STDOUT
from matrix.errors import UsageError
from matrix.host import machine, processes
from matrix.sandbox import launching
from matrix.sandbox.policy import SandboxPolicy

_ORDER_SECONDS = 120  # for a supervisor to start reading


class LocalEngine:
    """The `Engine` that runs cells as processes of this machine."""

    name = "local"

    def __init__(self, config: Config, store: LayerStore, *, unconfined: bool = False) -> None:
        if obstacle := machine.obstacle_to_running(store.folder):
            raise UsageError(
                f"cells need a Docker daemon here, since {obstacle}. Start one, and use --engine docker."
            )
        if {":", ";"} & set(str(store.folder)):
            raise UsageError(f"{store.folder} has a ':' or ';', which splits search paths. Move the cache.")
        self._config = config
        self._store = store
        self._unconfined = unconfined
        self.arch = this_arch()
        self.machine = machine.cpu_identity()
        self.cpus = machine.cpus()
        self.memory = machine.free_memory()

    def obstacle_to_confining(self) -> str:
        return launching.obstacle()

    def missing(self, cells: Sequence[Cell]) -> list[Layer]:
        wanted = {layer.name: layer for cell in cells for layer in self._layers(cell)}
        return [layer for layer in wanted.values() if not self._store.has(layer)]

    def check_space(self, cells: Sequence[Cell]) -> None:
        check_space(self._store.folder, sum(layer.estimated_size for layer in self.missing(cells)))

    def build(self, cell: Cell) -> None:
        self._store.ensure_all(self._layers(cell))

    def launch(self, cell: Cell, tmp: str) -> Launch:
        return launch.of_cell(cell, self.arch, self._layers(cell), self._store.path, tmp)

    def start(self, cell: Cell, arguments: Sequence[str]) -> LocalProcess:
        # In the cache, since /tmp may forbid execution, and a cell loads libraries that it has just built.
        parent = self._store.folder.with_name("tmp")
        parent.mkdir(exist_ok=True)
        tmp = tempfile.mkdtemp(prefix="worker-", dir=parent)
        memory = int(self._config.memory_gb * 2**30)
        return LocalProcess(self.launch(cell, tmp), arguments, Path(tmp), memory, self._policy(cell, tmp))

    def _policy(self, cell: Cell, scratch: str) -> SandboxPolicy | None:
        """Every worker is confined where that is possible, since any may be handed a user's code later."""
        if self._unconfined or self.obstacle_to_confining():
            return None
        folders = tuple(str(self._store.path(layer)) for layer in self._layers(cell))
        return SandboxPolicy(scratch, folders, self._config.allow_read, self._config.allow_write)

    def _layers(self, cell: Cell) -> list[Layer]:
        """This machine is the operating system."""
        return [layer for layer in layers.of_cell(self._config, cell, self.arch) if layer.kind != "os"]


class LocalProcess:
    """The local engine's `Process`, under the sandbox's supervisor if it has a policy."""

    def __init__(
        self, command: Launch, arguments: Sequence[str], tmp: Path, memory: int, policy: SandboxPolicy | None
    ) -> None:
        self._tmp = tmp
        self._pieces: list[tuple[int, bytes]] = []  # read, and not yet handed on
        self._accesses = tempfile.TemporaryFile("a+b", buffering=0, dir=tmp.parent)  # noqa: SIM115
        self._accesses_read = 0  # bytes
        python, reports = [*command.python, *arguments], self._accesses.fileno()
        self._child = child = processes.ProcessGroup(
            launching.supervisor_command(reports) if policy else python,
            scratch=tmp,
            env=launching.supervisor_environment() if policy else command.environment,
            pass_fds=[reports] if policy else [],
            cwd=tmp,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
        )
        # Set from outside, since QEMU ignores what its guest sets. RLIMIT_AS would break torch's import.
        with suppress(ProcessLookupError, PermissionError):
            resource.prlimit(child.pid, resource.RLIMIT_DATA, (memory, memory))
            resource.prlimit(child.pid, resource.RLIMIT_CORE, (0, 0))
        assert child.stdin and child.stdout and child.stderr  # noqa: PT018
        self._pipes = (child.stdin, child.stdout, child.stderr)
        os.set_blocking(child.stdin.fileno(), False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(child.stdout, selectors.EVENT_READ, STDOUT)
        self._selector.register(child.stderr, selectors.EVENT_READ, STDERR)
        if policy:  # only now, so that the worker inherits the limits
            with suppress(OSError):  # reading will tell how it ended
                self.write(launching.order(policy, python, command.environment), _ORDER_SECONDS)

    def write(self, data: bytes, timeout: float) -> None:
        rest = memoryview(data)
        while rest:
            if not select.select([], [self._pipes[0]], [], timeout)[1]:
                raise TimeoutError
            rest = rest[os.write(self._pipes[0].fileno(), rest) :]

    def read(self, timeout: float) -> tuple[int, bytes] | None:
        """Both streams in turn, the log first: what a case printed comes before its result, and a flood
        cannot starve that."""
        while not self._pieces and self._selector.get_map():
            ready = [key for key, _ in self._selector.select(timeout)]
            if not ready:
                raise TimeoutError
            for key in sorted(ready, key=lambda key: key.data != STDERR):
                if data := os.read(key.fd, 1 << 20):
                    self._pieces.append((key.data, data))
                else:
                    self._selector.unregister(key.fileobj)
            self._read_accesses()
        return self._pieces.pop(0) if self._pieces else None

    def _read_accesses(self) -> None:
        descriptor = self._accesses.fileno()
        if unread := os.fstat(descriptor).st_size - self._accesses_read:
            self._pieces.insert(0, (ACCESSES, os.pread(descriptor, unread, self._accesses_read)))
            self._accesses_read += unread

    def interrupt(self) -> None:
        if self._child.returncode is None:  # with those that have left its group
            process_tree.kill(self._child.pid)
        self._child.kill_group()

    def close(self) -> str:
        if not self._selector.get_map():  # it is ending by itself
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(5)
        self.interrupt()
        code = self._child.end()
        self._accesses.close()
        self._selector.close()
        for pipe in self._pipes:
            pipe.close()
        shutil.rmtree(self._tmp, ignore_errors=True)
        _remove_openmp_markers()
        return processes.describe_exit(code)


def _remove_openmp_markers() -> None:
    """conda-forge's torch has LLVM's OpenMP, which leaves a file for each process that is killed."""
    for marker in Path("/dev/shm").glob(f"__KMP_REGISTERED_LIB_*_{os.getuid()}"):
        pid = marker.name.split("_")[-2]
        if not Path("/proc", pid).exists():
            marker.unlink(missing_ok=True)
