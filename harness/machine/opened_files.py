"""Sees which files are opened, by Python, a native library or another process. Standard library only.

The kernel tells, through inotify. It follows a file that is moved, and outlasts a process that crashes.
"""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress

_READ = 0x1 | 0x8 | 0x10  # IN_ACCESS, and both kinds of IN_CLOSE, since a file that is mapped has no access
_IN_MODIFY = 0x2
_IN_ONESHOT = 0x80000000  # only a file's first event is told
_EVENT = struct.Struct("iIII")  # the watch, the mask, a cookie, and the length of a name, which is 0 here


def during(work: Callable[[], object], files: Iterable[str]) -> list[str]:
    """Those of the files that were opened while `work` ran, other than to be written first."""
    libc = ctypes.CDLL(None, use_errno=True)
    events = b""
    queue = _checked(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
    try:
        mask = ctypes.c_uint32(_READ | _IN_MODIFY | _IN_ONESHOT)
        watches = {_checked(libc.inotify_add_watch(queue, os.fsencode(name), mask)): name for name in files}
        work()
        with suppress(BlockingIOError):
            while True:
                events += os.read(queue, _EVENT.size * 4096)
    finally:
        os.close(queue)
    return sorted(watches[watch] for watch, mask, *_ in _EVENT.iter_unpack(events) if mask & _READ)


def _checked(returned: int) -> int:
    if returned < 0:
        raise OSError(ctypes.get_errno(), "inotify failed. Raise the limits in /proc/sys/fs/inotify")
    return returned
