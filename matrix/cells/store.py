"""Builds layers into the cache, each once and atomically, and notices when one has been damaged."""

from __future__ import annotations

import os
import shutil
import subprocess
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from harness.machine import mirror
from matrix.cells import launch, layers
from matrix.cells.cell import this_arch
from matrix.cells.installers import hard_links, pruning
from matrix.cells.layer import Copy, Layer
from matrix.config import Config
from matrix.errors import SPACE_REMEDY, BrokenError
from matrix.host import machine, processes
from matrix.host.files import gigabytes, sha256_of, size_of
from matrix.host.progress import Progress

RESERVE = 1_000_000_000  # bytes that a build leaves free


class LayerManifest(msgspec.Struct):
    """The list of a built layer's files, by which damage is noticed."""

    label: str
    files: dict[str, tuple[int, int, int]]  # size, time of change, CRC-32
    format: int = 1


class LayerStore:
    """The cache's folder of built layers."""

    def __init__(self, folder: Path, config: Config, progress: Progress) -> None:
        self.folder = folder
        self._config = config
        self._progress = progress
        # Where it cannot, a cell compiles what it imports at each start.
        self.makes_bytecode = not machine.obstacle_to_running(folder)
        self._sound: set[str] = set()
        self._busy: set[str] = set()

    def path(self, layer: Layer) -> Path:
        return self.folder / layer.name / "root"

    def has(self, layer: Layer) -> bool:
        return self.path(layer).is_dir()

    def ensure(self, layer: Layer) -> Path:
        """The layer's folder, built first if it is missing or damaged."""
        if layer.name not in self._sound:
            with self._locked(layer):
                if self.has(layer) and (damage := _damage(self.folder / layer.name)):
                    self._progress.say(f"The layer of {layer.label} is damaged ({damage}). Rebuilding it.")
                    self._discard(layer)
                if not self.has(layer):
                    self._build(layer)
            self._sound.add(layer.name)
        return self.path(layer)

    def ensure_all(self, wanted: Iterable[Layer]) -> None:
        """Leaves for last what another thread is building, so that two cells never idle on one layer."""
        pending = list(wanted)
        while pending:
            layer = min(pending, key=lambda layer: layer.name in self._busy)
            pending.remove(layer)
            self._busy.add(layer.name)
            self.ensure(layer)

    @contextmanager
    def borrow(self, layer: Layer) -> Iterator[Path]:
        """The layer's folder for a while. If the cache did not hold it, it does not keep it."""
        if self.has(layer) or (layer.kind == "python" and self.makes_bytecode):  # for the other layers
            yield self.ensure(layer)
            return
        with self._locked(layer), self._staging(layer) as staging:
            self._fill(layer, staging)
            yield staging / "root"

    @contextmanager
    def _locked(self, layer: Layer) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / f"{layer.name}.lock")
        try:
            lock.acquire(timeout=3)
        except Timeout:
            with self._progress.step(f"Waiting for the build of {layer.label}"):
                lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _staging(self, layer: Layer) -> Iterator[Path]:
        staging = self.folder / f"{layer.name}.partial"
        shutil.rmtree(staging, ignore_errors=True)  # what a killed run left
        try:
            (staging / "root").mkdir(parents=True)
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _discard(self, layer: Layer) -> None:
        with self._staging(layer) as staging:
            (self.folder / layer.name).rename(staging / "discarded")

    def _build(self, layer: Layer) -> None:
        with self._staging(layer) as staging:
            self._fill(layer, staging)
            if layer.pins:
                built = [manifest.with_name("root") for manifest in self.folder.glob("*/manifest.json")]
                hard_links.link_repeats(staging / "root", built)
            manifest = LayerManifest(layer.label, dict(_file_records(staging / "root")))
            (staging / "manifest.json").write_bytes(msgspec.json.encode(manifest))
            shutil.rmtree(self.folder / layer.name, ignore_errors=True)
            staging.rename(self.folder / layer.name)

    def _fill(self, layer: Layer, staging: Path) -> None:
        root = staging / "root"
        compiles = layer.python and self.makes_bytecode
        native = layers.python_layer(self._config, layer.python, this_arch()) if compiles else None
        compiler = None if native is None else root if native.name == layer.name else self.ensure(native)
        if layer.base:
            (root / mirror.BASE).symlink_to(os.path.relpath(self.path(layer.base), root))
        if layer.base and layer.mirrors:
            self.ensure(layer.base)
            mirror.show_base(root)
            mirror.make_room(root, (name for name, _ in layer.files))
        for name, data in layer.files:
            if data is not None:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(data)
        with self._progress.step(f"Building {layer.label}", quiet=not layer.pins) as step:
            for copy in layer.copies:
                _copy(copy, root / copy.name)
            if layer.pins:
                step.show(_growth_of_disk(self.folder))
                _install(layer, staging)
            for name, target in layer.links:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).symlink_to(target)
            if compiler:
                step.show("compiling bytecode")
                _compile_bytecode(compiler, layer, root)
            step.show(gigabytes(size_of(root)))


def check_space(folder: Path, needed: int) -> None:
    existing = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    free = shutil.disk_usage(existing).free
    if needed and free < needed + min(needed, RESERVE):
        raise BrokenError(
            f"these cells need about {gigabytes(needed)} more in {folder}, "
            f"which has {gigabytes(free)} free. {SPACE_REMEDY}"
        )


def _copy(copy: Copy, target: Path) -> None:
    """Never a link: the next build of the user's would change a layer that is in use."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(copy.source, target)
    target.chmod(0o755)
    if sha256_of(target) != copy.sha256:
        raise BrokenError(f"{copy.source} changed while it was read. Let its build end, and try again.")


def _install(layer: Layer, staging: Path) -> None:
    from matrix.cells.installers import (
        conda,  # slow to import, and rarely needed
        conda_torch,
        symbol_versions,
        wheels,
    )

    assert layer.arch
    root, downloads = staging / "root", staging / "downloads"
    if layer.of_wheels:
        wheels.install(
            layer.pins,
            layer.arch,
            layer.python,
            root,
            downloads,
            only_from=layer.only_from,
            own_files=layer.own_files,
        )
        symbol_versions.fit_to_glibc(root, layer.arch)
    else:
        conda.install(layer.pins, layer.arch, root, downloads, str(launch.in_image(layer)))
    shutil.rmtree(downloads)
    pruning.remove(root, pruning.OF_WHEELS if layer.of_wheels else pruning.OF_CONDA)
    if layer.kind == layers.TORCH and not layer.of_wheels:
        pruning.remove(root, pruning.OF_CONDA_TORCH)
        conda_torch.lay_out(root, layer.python)
    if layer.kind == "os":
        prefix = root.rename(staging / "prefix")
        (prefix / launch.sysroot(layer.arch)).rename(root)
        shutil.rmtree(prefix)
        (root / "tmp").mkdir(exist_ok=True)


def _compile_bytecode(python_root: Path, layer: Layer, root: Path) -> None:
    """Bytecode is the same on every architecture, so this machine's build of the cell's Python makes it."""
    python = launch.pinned_interpreter(python_root, layer.python, this_arch()).command
    options = ["-qq", "-f", "--invalidation-mode", "unchecked-hash", "-x", r"/(tests|idlelib|3rdparty)/"]
    options += ["-s", str(root)]  # without the layer's name in it, layers can share it
    own = [str(root / name) for name, data in layer.files if data is not None and name.endswith(".py")]
    listed = "\n".join(own if layer.mirrors else [str(root)])
    try:
        processes.run([*python, "-IB", "-W", "ignore", "-m", "compileall", *options, "-i", "-"], {}, listed)
    except subprocess.CalledProcessError as error:
        if error.returncode != 1 or error.output:  # a silent 1: some file is written for another Python
            raise BrokenError(f"Python {layer.python} does not run on this machine: {error.output}") from None


def _growth_of_disk(folder: Path) -> Callable[[], str]:
    """Tells how much has arrived, which neither installer reports."""
    before = shutil.disk_usage(folder).used
    return lambda: f"{gigabytes(max(0, shutil.disk_usage(folder).used - before))} written"


def _file_records(root: Path) -> Iterator[tuple[str, tuple[int, int, int]]]:
    for folder, _, names in os.walk(root):
        for path in (Path(folder, name) for name in names):
            status = path.lstat()
            yield str(path.relative_to(root)), (status.st_size, status.st_mtime_ns, _checksum(path))


def _checksum(path: Path) -> int:
    if path.is_symlink():
        return zlib.crc32(bytes(path.readlink()))
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _damage(folder: Path) -> str:
    """What is wrong with a built layer. Only a file whose time has changed is read."""
    name = "manifest.json"
    try:
        manifest = msgspec.json.decode((folder / name).read_bytes(), type=LayerManifest)
        root = f"{folder}/root/"
        for name, (size, modified, checksum) in manifest.files.items():
            status = os.lstat(root + name)
            if status.st_size != size or (
                status.st_mtime_ns != modified and _checksum(Path(root + name)) != checksum
            ):
                return f"{name} has changed"
    except (OSError, msgspec.DecodeError):
        return f"{name} cannot be read"
    return ""
