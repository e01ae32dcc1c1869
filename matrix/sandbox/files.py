"""Supervises a worker's use of files.

Landlock decides what may be opened, made and removed, but tells nobody. So those calls are only watched, to
name what is denied. Landlock does not cover a file's mode, owner and times, and those are decided here.
"""

# Each file that a worker opens comes through here, and pathlib is several times slower.
# ruff: noqa: PTH101, PTH102, PTH112, PTH118, PTH119, PTH120

from __future__ import annotations

import os
from dataclasses import dataclass
from enum import Enum, auto

from matrix.sandbox.calls import Report, SystemCall
from matrix.sandbox.policy import DEVICES, SYSTEM, Access, Action, Places, SandboxPolicy


class FileUse(Enum):
    READ = auto()
    WRITE = auto()  # a file that is there
    WRITE_OR_CREATE = auto()
    CREATE = auto()  # a name that is not there
    REPLACE = auto()  # a name, whether or not it is there
    REMOVE = auto()


@dataclass(frozen=True)
class _Path:
    """Which arguments of a system call name a file: its path, and the descriptor that this starts from."""

    path: int | None
    folder: int | None = None


_FIRST, _SECOND, _AT, _SECOND_AT, _DESCRIPTOR = _Path(0), _Path(1), _Path(1, 0), _Path(3, 2), _Path(None, 0)
_OPENING = {"open": (_FIRST, 1), "openat": (_AT, 2)}  # with the argument that has the flags
_WATCHED: dict[str, dict[_Path, FileUse]] = {
    "execve": {_FIRST: FileUse.READ},
    "creat": {_FIRST: FileUse.WRITE_OR_CREATE},
    "truncate": {_FIRST: FileUse.WRITE},
    "mkdir": {_FIRST: FileUse.CREATE},
    "mkdirat": {_AT: FileUse.CREATE},
    "mknod": {_FIRST: FileUse.CREATE},
    "mknodat": {_AT: FileUse.CREATE},
    "symlink": {_SECOND: FileUse.CREATE},
    "symlinkat": {_Path(2, 1): FileUse.CREATE},
    "link": {_FIRST: FileUse.READ, _SECOND: FileUse.CREATE},
    "linkat": {_AT: FileUse.READ, _SECOND_AT: FileUse.CREATE},
    "rename": {_FIRST: FileUse.REMOVE, _SECOND: FileUse.REPLACE},
    "renameat": {_AT: FileUse.REMOVE, _SECOND_AT: FileUse.REPLACE},
    "renameat2": {_AT: FileUse.REMOVE, _SECOND_AT: FileUse.REPLACE},
    "rmdir": {_FIRST: FileUse.REMOVE},
    "unlink": {_FIRST: FileUse.REMOVE},
    "unlinkat": {_AT: FileUse.REMOVE},
}
_CHANGING_MODE = {
    "chmod": (_FIRST, 1),
    "fchmod": (_DESCRIPTOR, 1),
    "fchmodat": (_AT, 2),
    "fchmodat2": (_AT, 2),
}
_CHANGING_OWNER_OR_TIMES = {  # with the argument that has the flags, if one has
    **dict.fromkeys(("chown", "lchown", "utime", "utimes"), (_FIRST, None)),
    "fchown": (_DESCRIPTOR, None),
    "futimesat": (_AT, None),
    "fchownat": (_AT, 4),
    "utimensat": (_AT, 3),
}
_AT_SYMLINK_NOFOLLOW = 0x100

# Where libraries look for settings, devices and services by themselves.
_PROBED = "/etc /dev /proc /sys /run /var/lib/sss /usr/local /opt/rocm /opt/intel".split()
# An error of a TVM that was built here has frames in its C++, and Python opens a frame's file to quote it.
_QUOTED_IN_TRACEBACKS = (".c", ".cc", ".cpp", ".h", ".hpp", ".tcc", ".pyx", ".pxi")
_SHARED_MEMORY = "/dev/shm"


class FileSupervisor:
    CALLS = (*_OPENING, *_WATCHED, *_CHANGING_MODE, *_CHANGING_OWNER_OR_TIMES)

    def __init__(self, policy: SandboxPolicy, report: Report) -> None:
        """Comes before the worker starts, which could otherwise swap its folder for shared memory."""
        self._report = report
        self._layers = Places(policy.layers)
        self._scratch = Places([policy.scratch])
        self._readable = Places((*SYSTEM, *policy.layers))
        self._allowed: dict[Action, Places] = {
            "read": Places((*policy.allow_read, *policy.allow_write)),
            "write": Places(policy.allow_write),
        }
        self._probed = Places(_PROBED)
        os.mkdir(shared_memory := f"{policy.scratch}/.shm")
        self._shared_memory = os.open(shared_memory, os.O_PATH)

    def answer(self, call: SystemCall) -> None:
        if call.name in _OPENING:
            self._open(call, *_OPENING[call.name])
        elif call.name in _WATCHED:
            self._watch(call, _WATCHED[call.name])
        elif call.name in _CHANGING_MODE:
            self._change_mode(call, *_CHANGING_MODE[call.name])
        else:
            self._change_owner_or_times(call, *_CHANGING_OWNER_OR_TIMES[call.name])

    def permits(self, path: str, use: FileUse) -> bool:
        """Reports a use of what the user has allowed, and a denial of what would otherwise have worked."""
        if use is FileUse.READ and path in self._layers and "/../" not in path:
            return True
        if use in (FileUse.CREATE, FileUse.REPLACE, FileUse.REMOVE):  # these do not follow a last link
            folder, name = os.path.split(path.rstrip("/") or "/")
            path = os.path.normpath(os.path.join(os.path.realpath(folder), name))
        else:
            path = os.path.realpath(path)
        action: Action = "read" if use is FileUse.READ else "write"
        if path in self._scratch or (action == "read" and path in self._readable):
            return True
        if path in self._allowed[action]:
            self._report(Access(action, path, allowed=True))
            return True
        if path not in DEVICES and _is_possible(path, use):
            probing = path in self._probed and (action == "read" or path.startswith(("/proc/", "/dev/")))
            by_python = "/__pycache__" in path or (action == "read" and path.endswith(_QUOTED_IN_TRACEBACKS))
            self._report(Access(action, path, incidental=probing or by_python))
        return False

    def _open(self, call: SystemCall, named: _Path, flags_argument: int) -> None:
        path, flags = call.path(named.path, named.folder), call.integer(flags_argument)
        if _is_shared_memory(path):
            safely = flags | os.O_NOFOLLOW | os.O_NONBLOCK
            call.give(os.open(os.path.basename(path), safely, 0o600, dir_fd=self._shared_memory), flags)
        elif path == _SHARED_MEMORY:  # OpenMP looks whether it is there, and else turns to /tmp
            call.give(os.open(".", os.O_RDONLY, dir_fd=self._shared_memory), flags)
        elif path == f"/proc/{call.pid}/oom_score_adj":  # by which a worker's child offers itself first
            call.give(os.open(path, flags & os.O_ACCMODE), flags)
        else:
            if not flags & os.O_PATH:
                self.permits(path, _use_by(flags))
            call.proceed()

    def _watch(self, call: SystemCall, uses: dict[_Path, FileUse]) -> None:
        paths = [call.path(named.path, named.folder) for named in uses]
        if call.name.startswith(("link", "unlink")) and all(map(_is_shared_memory, paths)):
            self._in_shared_memory(*map(os.path.basename, paths))
            call.succeed()
            return
        for path, use in zip(paths, uses.values(), strict=True):
            self.permits(path, use)
        call.proceed()

    def _in_shared_memory(self, name: str, new_name: str = "") -> None:
        """Link or unlink. `multiprocessing` needs /dev/shm for its locks, but other programs keep their data
        there. So a worker gets a folder of its own in that place."""
        folder = self._shared_memory
        if new_name:
            os.link(name, new_name, src_dir_fd=folder, dst_dir_fd=folder, follow_symlinks=False)
        else:
            os.unlink(name, dir_fd=folder)

    def _change_mode(self, call: SystemCall, named: _Path, mode_argument: int) -> None:
        file = os.open(call.path(named.path, named.folder), os.O_PATH)
        try:
            if self.permits(pinned := f"/proc/self/fd/{file}", FileUse.WRITE):
                os.chmod(pinned, call.integer(mode_argument) & 0o1777)
                call.succeed()
            else:
                call.fail()
        finally:
            os.close(file)

    def _change_owner_or_times(self, call: SystemCall, named: _Path, flags_argument: int | None) -> None:
        flags = 0 if flags_argument is None else call.integer(flags_argument)
        of_a_link = call.name == "lchown" or flags & _AT_SYMLINK_NOFOLLOW
        path = call.path(named.path, named.folder)
        if self.permits(path, FileUse.REMOVE if of_a_link else FileUse.WRITE):
            call.proceed()
        else:
            os.lstat(path)  # which raises for a file that is not there
            call.fail()


def _use_by(flags: int) -> FileUse:
    if flags & os.O_CREAT:
        return FileUse.CREATE if flags & os.O_EXCL else FileUse.WRITE_OR_CREATE
    return FileUse.WRITE if flags & (os.O_ACCMODE | os.O_TRUNC) else FileUse.READ


def _is_possible(path: str, use: FileUse) -> bool:
    """Whether this could work without confinement."""
    if os.path.lexists(path):
        return use is not FileUse.CREATE
    return use in (FileUse.WRITE_OR_CREATE, FileUse.CREATE, FileUse.REPLACE) and os.path.isdir(
        os.path.dirname(path)
    )


def _is_shared_memory(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return folder == _SHARED_MEMORY and name not in ("", ".", "..")
