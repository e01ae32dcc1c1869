"""`tvm-matrix doctor`."""

from __future__ import annotations

import os
import platform
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness import cpu
from matrix import cells, machine
from matrix import config as configuration
from matrix.cells import Cell
from matrix.engines import Engine
from matrix.errors import MatrixError
from matrix.files import gigabytes
from matrix.site import EngineName, Site


def doctor(*, engine: EngineName = "auto", config: Path | None = None) -> int:
    """Builds and starts nothing. Exits 3 if a default cell cannot run."""
    site = Site(configuration.load(config), engine)
    size = f"{machine.cpus()} cores, {gigabytes(machine.free_memory())} of memory free"
    print(f"Machine: {platform.machine()}, {cpu.model()}, {size}")
    print(f"Cache: {site.cache}, {gigabytes(shutil.disk_usage(site.cache).free)} free")
    troubles = list(_cache_troubles(site))
    default = cells.select(site.config, [])
    usable = []
    for cell in cells.declared(site.config):
        try:
            where = site.engine(cell.arch)
            obstacle = _obstacle(cell, where)
            print(f"  {cell.id:22} {obstacle or _readiness(site, cell, where)}")
            usable += [cell] if cell in default and not obstacle else []
        except MatrixError as error:
            print(f"  {cell.id:22} cannot run")
            troubles += [str(error)] if cell in default else []
    try:
        site.check_space(usable)
    except MatrixError as error:
        troubles.append(str(error))
    for trouble in dict.fromkeys(troubles):
        print(f"Problem: {trouble}")
    if not troubles:
        print(f"{len(usable)} of the {len(default)} default cells can run.")
    return 3 if troubles or not usable else 0


def _cache_troubles(site: Site) -> Iterator[str]:
    if not os.access(site.cache, os.W_OK):
        yield "the cache cannot be written. Set TVM_MATRIX_CACHE to a folder of yours."
    if os.statvfs(site.cache).f_flag & os.ST_NOEXEC:
        yield "the cache's file system forbids running programs. Set TVM_MATRIX_CACHE to another."


def _obstacle(cell: Cell, engine: Engine) -> str:
    if cell.arch == "x86_64" and engine.arch == "aarch64":
        return "left out: nothing emulates x86-64 on AArch64"
    native_here = cell.arch == engine.arch and engine.machine == machine.cpu_identity()
    if native_here and (missing := sorted(set(cell.profile.features) - cpu.features())):
        return f"cannot run: this CPU lacks {', '.join(missing)}"
    return ""


def _readiness(site: Site, cell: Cell, engine: Engine) -> str:
    missing = sum(layer.estimated_size for layer in engine.missing([cell]) if layer.pins)
    how = "native" if cell.arch == engine.arch else f"under QEMU as {cell.profile.qemu_cpu}"
    return f"{engine.name}, {how}, " + (
        f"about {gigabytes(missing)} to build, some of it shared" if missing else "built"
    )
