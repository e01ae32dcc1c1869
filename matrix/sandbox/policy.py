"""What a confined worker may use, and the records in which its supervisor tells the host what it tried."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

# The machine's shell, the libraries of the cell's compiler, and what glibc reads to look up a name.
# Not all of /usr and /etc, where people keep projects and credentials.
SYSTEM = (
    *"/bin /sbin /lib /lib32 /lib64 /nix/store /proc /sys".split(),
    *(f"/usr/{name}" for name in "bin sbin lib lib32 lib64 libexec include share".split()),
    *(f"/etc/{name}" for name in "ld.so.cache ld.so.conf ld.so.conf.d localtime os-release".split()),
    *(f"/etc/{name}" for name in "passwd group nsswitch.conf mime.types ssl/certs".split()),
    *(f"/etc/{name}" for name in "hosts host.conf resolv.conf gai.conf services protocols".split()),
)
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")

Action = Literal["read", "write", "connect to", "signal"]


@dataclass(frozen=True)
class SandboxPolicy:
    """The files that a worker may use beyond the system's. Each path is absolute, and covers all below it."""

    scratch: str
    layers: tuple[str, ...] = ()
    allow_read: tuple[str, ...] = ()  # the user's additions
    allow_write: tuple[str, ...] = ()


@dataclass(frozen=True)
class Access:
    """A worker's attempt to reach something outside its cell."""

    action: Action
    target: str
    allowed: bool = False  # by one of the user's additions
    incidental: bool = False  # libraries try this by themselves, and do without it


class Places:
    """A set of files and folders, with all that lies below them."""

    def __init__(self, paths: Iterable[str]) -> None:
        forms = {form for path in paths for form in (path, os.path.realpath(path))}
        self._prefixes = tuple(f"{form.rstrip('/')}/" for form in forms)

    def __contains__(self, path: str) -> bool:
        return f"{path}/".startswith(self._prefixes)
