"""What this machine is, and has to spare."""

from __future__ import annotations

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

from harness import cpu
from matrix.errors import UsageError
from matrix.files import key_of

_CGROUP = Path("/sys/fs/cgroup")


def require_linux() -> None:
    """Layers are Linux trees, with links and names that differ only in case, and are made on the host."""
    if not sys.platform.startswith("linux"):
        way = "WSL 2" if sys.platform in ("win32", "cygwin") else "a Linux virtual machine or container"
        raise UsageError(
            f"cells are built and run on Linux only, and this is {sys.platform}. Use {way}, or the GitHub "
            "workflows. The commands report and expect work here."
        )


def cpus() -> int:
    count = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):
        quota, period = (_CGROUP / "cpu.max").read_text().split()
        count = min(count, math.ceil(int(quota) / int(period)))
    return count


def free_memory() -> int:
    fields = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    free = int(fields["MemAvailable"].split()[0]) * 1024
    with suppress(OSError, ValueError):
        free = min(free, int((_CGROUP / "memory.max").read_text()))
    return free


def cpu_identity() -> str:
    """The references choose their kernels by CPU, so their answers can change with it."""
    return key_of(cpu.model(), sorted(cpu.features()))
