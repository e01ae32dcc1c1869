"""A system call of a confined process, which waits for the supervisor's answer."""

from __future__ import annotations

import ctypes
import errno
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from seccompy.notify import AddFdFlag, Listener, Notification, RespFlag, pidfd_getfd

from matrix.sandbox.policy import Access

Report = Callable[[Access], None]

_AT_FDCWD = -100
_PATH_MAX = 4096
_OWN_PROCESS = {"/proc/self": "", "/proc/thread-self": "", "/dev/fd": "/fd"} | {
    f"/dev/{name}": f"/fd/{number}" for number, name in enumerate(("stdin", "stdout", "stderr"))
}


class SystemCall:
    """It is answered once: by `proceed`, `succeed`, `fail` or `give`.

    The caller can change its memory and its descriptors meanwhile. So what Landlock will not check again is
    never let through with `proceed`: the supervisor does it, with the copies that it has checked.
    """

    def __init__(self, listener: Listener, notification: Notification, name: str) -> None:
        self._listener = listener
        self._id = notification.id
        self._arguments = notification.args
        self.pid = notification.pid  # of the thread
        self.name = name

    def integer(self, argument: int) -> int:
        return ctypes.c_int(self._arguments[argument]).value

    def memory(self, argument: int, size: int) -> bytes:
        """Up to `size` of the bytes that an argument points to."""
        address = self._arguments[argument]
        if not 0 < address < 1 << 63:
            return b""
        memory = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        finally:
            os.close(memory)

    def path(self, argument: int | None, folder_argument: int | None = None) -> str:
        """The absolute path that an argument names. An empty one is that of the descriptor itself."""
        named = b"" if argument is None else self.memory(argument, _PATH_MAX).partition(b"\0")[0]
        return self.absolute(os.fsdecode(named), folder_argument)

    def absolute(self, path: str, folder_argument: int | None = None) -> str:
        if path.startswith(("/proc/", "/dev/")):
            for alias, inner in _OWN_PROCESS.items():
                if f"{path}/".startswith(f"{alias}/"):
                    return f"/proc/{self.pid}{inner}{path.removeprefix(alias)}"
        if path.startswith("/"):
            return path
        descriptor = _AT_FDCWD if folder_argument is None else self.integer(folder_argument)
        folder = f"/proc/{self.pid}/cwd" if descriptor == _AT_FDCWD else f"/proc/{self.pid}/fd/{descriptor}"
        return f"{folder}/{path}" if path else folder

    def descriptor(self, argument: int) -> int:
        """A copy of the caller's descriptor, which is to be closed."""
        process = os.pidfd_open(status_of(self.pid, "Tgid"))
        try:
            return pidfd_getfd(process, self.integer(argument))
        finally:
            os.close(process)

    def proceed(self) -> None:
        self._respond(flags=RespFlag.CONTINUE)

    def succeed(self) -> None:
        self._respond()

    def fail(self, code: int | None = errno.EACCES) -> None:
        self._respond(code or errno.EACCES)

    def give(self, descriptor: int, flags: int) -> None:
        """Return a copy of our descriptor to the caller, which asked with these flags, and close ours."""
        try:
            self._listener.addfd(self._id, descriptor, flags=AddFdFlag.SEND, newfd_flags=flags & os.O_CLOEXEC)
        finally:
            os.close(descriptor)

    def _respond(self, error: int = 0, flags: RespFlag = RespFlag.NONE) -> None:
        with suppress(OSError):  # the caller was killed meanwhile
            self._listener.respond(self._id, error=error, flags=flags)


def status_of(pid: int, field: str) -> int:
    lines = Path(f"/proc/{pid}/status").read_bytes().split(b"\n")
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:".encode()))
