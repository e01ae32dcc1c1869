"""Keeps a worker from signalling or limiting other processes. Landlock has signals from Linux 6.12."""

from __future__ import annotations

import errno
import os

from matrix.sandbox.calls import Report, SystemCall, status_of
from matrix.sandbox.policy import Access


class SignalSupervisor:
    # The first argument of each is a process or a thread.
    CALLS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "prlimit64")

    def __init__(self, report: Report) -> None:
        self._report = report

    def answer(self, call: SystemCall) -> None:
        target = call.integer(0)
        try:
            own = _is_own_group(-target) if target <= 0 else _is_descendant(target)
        except (FileNotFoundError, ProcessLookupError):
            call.fail(errno.ESRCH)
            return
        if own:
            call.proceed()
            return
        only_asks = call.name == "kill" and call.integer(1) == 0  # whether the process is there
        self._report(Access("signal", f"process {target}", incidental=only_asks))
        call.fail(errno.EPERM)


def _is_descendant(pid: int) -> bool:
    """The supervisor adopts the worker's orphans, so all of the worker's processes descend from it."""
    while pid > 1:
        pid = status_of(pid, "PPid")
        if pid == os.getpid():
            return True
    return False


def _is_own_group(group: int) -> bool:
    """Group 0 is the caller's, and no group of the worker's session holds another's process."""
    return group in (0, os.getpid()) or _is_descendant(group)
