"""What this machine is, and has to spare."""

from __future__ import annotations

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

from harness.machine import cpu
from matrix.errors import UsageError
from matrix.host.files import key_of

_PROC = Path("/proc")
_CGROUP = Path("/sys/fs/cgroup")
# For cgroup versions 2 and 1: the limit, the use, and what starts the counts that include the groups below.
_MEMORY_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def require_posix() -> None:
    """Layers are made on the host, and are full of links."""
    if sys.platform in ("win32", "cygwin"):
        raise UsageError(
            "cells cannot be built on Windows. Use WSL 2, or the GitHub workflows. "
            "The commands report and expect work here."
        )


def is_linux() -> bool:
    return sys.platform.startswith("linux")


def obstacle_to_running(folder: Path) -> str:
    """Why this machine cannot itself run the programs of a layer that lies in `folder`, if it cannot."""
    if not is_linux():
        return f"a cell's programs are for Linux, and this is {sys.platform}"
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if os.statvfs(existing).f_flag & os.ST_NOEXEC:
        return f"the file system of {folder} forbids running programs, and TVM_MATRIX_CACHE names no other"
    return ""


def cpus() -> int:
    count = len(os.sched_getaffinity(0))
    for group in _control_groups(""):
        with suppress(OSError, ValueError):
            quota, period = (group / "cpu.max").read_text().split()
            count = min(count, math.ceil(int(quota) / int(period)))
    return count


def free_memory() -> int:
    """What the machine has available, or less where a control group is nearer to its limit."""
    fields = dict(line.split(":") for line in (_PROC / "meminfo").read_text().splitlines())
    free = int(fields["MemAvailable"].split()[0]) * 1024
    for controller, (limit_file, usage_file, prefix) in _MEMORY_FILES.items():
        for group in _control_groups(controller):
            with suppress(OSError, ValueError):  # no such controller, or the limit is "max"
                limit = int((group / limit_file).read_text())
                free = min(free, limit - _held(group, usage_file, prefix))
    return max(free, 0)


def _held(group: Path, usage_file: str, prefix: str) -> int:
    """What a group uses, less the page cache, which the kernel takes back on demand."""
    try:
        used = int((group / usage_file).read_text())
        counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    except OSError:
        return 0
    return max(0, used - sum(int(counts.get(prefix + name, 0)) for name in ("active_file", "inactive_file")))


def _control_groups(controller: str) -> list[Path]:
    """This process's group and those above it. Version 2 has one hierarchy, whose controller is ""."""
    own = Path()
    with suppress(OSError):
        for line in os.fsdecode((_PROC / "self/cgroup").read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(path.lstrip("/"))
    return [_CGROUP / controller / group for group in (own, *own.parents)]


def cpu_identity() -> str:
    """The references choose their kernels by CPU, so their answers can change with it."""
    return key_of(cpu.model(), sorted(cpu.features()))
