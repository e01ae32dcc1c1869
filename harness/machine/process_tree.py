"""Forks, and ends a process with all that it has started. Standard library only.

A worker's children stay in its process group, so that the host can end them all at once.
"""

from __future__ import annotations

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def kill(pid: int) -> None:
    children = _children(pid)
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    for child in children:
        kill(child)


def kill_children(pid: int) -> None:
    for child in _children(pid):
        kill(child)


def exit_unless(owner: int, code: int = 0) -> None:
    """A user's code may fork, and return twice. Only the process that was asked may answer."""
    if os.getpid() != owner:
        os._exit(code)


def exit_code_in_fork(trial: Callable[[], object]) -> int:
    """Tries what may kill its process. A signal's number is negative, and an exception counts as 0."""
    if (pid := os.fork()) == 0:
        try:
            trial()
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _children(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            found += map(int, listing.read_text().split())
    return found
