"""`tvm-matrix doctor`."""

from __future__ import annotations

import os
import platform
import shutil
from pathlib import Path

from harness.machine import cpu
from matrix.cells import selection as cells
from matrix.cells.cell import Cell
from matrix.cells.layers import TORCH
from matrix.engines import Engine
from matrix.engines.choice import EngineName
from matrix.errors import MatrixError
from matrix.host import machine
from matrix.host.files import gigabytes
from matrix.workspace import Workspace


def doctor(*, engine: EngineName = "auto", config: Path | None = None) -> int:
    """Builds and starts nothing. Exits 3 if a default cell cannot run."""
    workspace = Workspace.open(config, engine)
    print(f"Machine: {platform.machine()}, {_hardware()}")
    print(f"Cache: {workspace.cache}, {gigabytes(shutil.disk_usage(workspace.cache).free)} free")
    troubles = []
    if not os.access(workspace.cache, os.W_OK):
        troubles.append("the cache cannot be written. Set TVM_MATRIX_CACHE to a folder of yours.")
    default = cells.select(workspace.config, [])
    usable = []
    for cell in cells.declared(workspace.config):
        try:
            where = workspace.engine(cell.arch)
            obstacle = _obstacle(cell, where)
            print(f"  {cell.id:22} {obstacle or _readiness(workspace, cell, where)}")
            usable += [cell] if cell in default and not obstacle else []
        except MatrixError as error:
            print(f"  {cell.id:22} cannot run")
            troubles += [str(error)] if cell in default else []
    try:
        workspace.check_space([cell.with_layers([TORCH]) for cell in usable])
    except MatrixError as error:
        troubles.append(str(error))
    for where in dict.fromkeys(workspace.engine(cell.arch) for cell in usable):
        print(f"Confinement: {_confinement(where)}")
    for trouble in dict.fromkeys(troubles):
        print(f"Problem: {trouble}")
    if not troubles:
        print(f"{len(usable)} of the {len(default)} default cells can run.")
    return 3 if troubles or not usable else 0


def _confinement(engine: Engine) -> str:
    if obstacle := engine.obstacle_to_confining():
        return (
            f"none on the {engine.name} engine, since {obstacle}. Models run. Scripts, tests, patches "
            "and other code need --engine docker, or --unconfined."
        )
    return f"the {engine.name} engine confines scripts, tests, patches and other code."


def _hardware() -> str:
    if not machine.is_linux():
        return f"{platform.system()}, so cells run only in Docker"
    return f"{cpu.model()}, {machine.cpus()} cores, {gigabytes(machine.free_memory())} of memory free"


def _obstacle(cell: Cell, engine: Engine) -> str:
    if cell.arch == "x86_64" and engine.arch == "aarch64":
        return "left out: nothing emulates x86-64 on AArch64"
    native_here = machine.is_linux() and cell.arch == engine.arch and engine.machine == machine.cpu_identity()
    if native_here and (missing := sorted(set(cell.profile.features) - cpu.features())):
        return f"cannot run: this CPU lacks {', '.join(missing)}"
    return ""


def _readiness(workspace: Workspace, cell: Cell, engine: Engine) -> str:
    missing = sum(layer.estimated_size for layer in engine.missing([cell.with_layers([TORCH])]) if layer.pins)
    how = "native" if cell.arch == engine.arch else f"under QEMU as {cell.profile.qemu_cpu}"
    return f"{engine.name}, {how}, " + (
        f"about {gigabytes(missing)} to build, some of it shared" if missing else "built"
    )
