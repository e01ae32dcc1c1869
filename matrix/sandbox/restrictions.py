"""Has the kernel restrict this process, and all that it goes on to start. QEMU could not do so later."""

from __future__ import annotations

import ctypes
import errno
import os
import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import landlockpy
import seccompy
from landlockpy import AccessFS, AccessNet, Ruleset, Scope
from seccompy import ArgCmp, CmpOp, Filter, FilterFlag
from seccompy.notify import Listener

from matrix.sandbox.policy import DEVICES, SYSTEM, SandboxPolicy

OLDEST_ABI = 2  # of Linux 5.19. Before it, a confined process cannot move a file to another folder
_ABI_WITH_TRUNCATE = 3

_READ = AccessFS.READ_FILE | AccessFS.READ_DIR | AccessFS.EXECUTE
_WRITE = landlockpy.fs_for_abi(landlockpy.flags.LATEST_ABI) & ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK)
_OF_A_FILE = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.EXECUTE | AccessFS.TRUNCATE

# Ways to other processes and to the kernel's keys, and ways round the supervisor. They look absent.
_ABSENT = """
    ptrace process_vm_readv process_vm_writev pidfd_getfd pidfd_send_signal bpf perf_event_open syslog
    shmget shmat shmctl msgget msgsnd msgrcv msgctl semget semop semtimedop semctl mq_open mq_unlink
    keyctl add_key request_key io_uring_setup openat2 file_setattr setxattrat removexattrat
""".split()
_EXTENDED_ATTRIBUTES = "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr".split()
_X32_BIT = 0x40000000  # of x86-64's second numbering of the system calls
_X32_ONLY = range(512, 548)
SOCKET_TYPE_MASK = 0xF

_CAPABILITY_VERSION = 0x20080522
_CAP_DAC_OVERRIDE = 1 << 1


def restrict(policy: SandboxPolicy, supervised: Iterable[str]) -> Listener:
    """The `supervised` system calls wait from now on for an answer through the listener."""
    _drop_capabilities()
    _restrict_files(policy)
    return _filter_calls(list(supervised))


def numbers(names: Iterable[str]) -> dict[int, str]:
    """The system calls among these that this architecture has."""
    found = {}
    for name in names:
        with suppress(ValueError):
            found[seccompy.syscall_nr(name)] = name
    return found


def _drop_capabilities() -> None:
    """Root keeps only its right to open other users' files, which Landlock limits like anyone's."""
    libc = ctypes.CDLL(None, use_errno=True)
    header, held = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    libc.capget(header, held)
    kept = held[0] & _CAP_DAC_OVERRIDE
    if libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)):
        raise OSError(ctypes.get_errno(), "capabilities cannot be dropped")


def _restrict_files(policy: SandboxPolicy) -> None:
    """Newer kernels also back the supervisor up on connections and signals."""
    readable = (*SYSTEM, *policy.layers, *policy.allow_read)
    writable = (*DEVICES, policy.scratch, *policy.allow_write)
    network = AccessNet.CONNECT_TCP | AccessNet.BIND_UDP | AccessNet.CONNECT_SEND_UDP
    with Ruleset(handled_net=network, scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as ruleset:
        for paths, access in ((readable, _READ), (writable, _WRITE)):
            for path in filter(os.path.exists, paths):
                ruleset.allow_path(path, access if Path(path).is_dir() else access & _OF_A_FILE)
        ruleset.restrict()


def _filter_calls(supervised: list[str]) -> Listener:
    """Of the rules for one system call, the first that matches decides."""
    calls = Filter(flags=FilterFlag.NEW_LISTENER | FilterFlag.WAIT_KILLABLE_RECV)
    for number in numbers(_ABSENT):
        calls.errno(number, errno.ENOSYS)
    for number in numbers(_EXTENDED_ATTRIBUTES):
        calls.errno(number, errno.ENOTSUP)
    if landlockpy.abi_version() < _ABI_WITH_TRUNCATE:
        _forbid_truncating_unwritable_files(calls)
    # TCP Fast Open connects without `connect`, and a pair for datagrams can send to any socket's path.
    for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
        calls.errno(name, errno.ENOTSUP, args=[_masked(flags, socket.MSG_FASTOPEN, socket.MSG_FASTOPEN)])
    for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
        calls.allow("socketpair", args=[(0, CmpOp.EQ, socket.AF_UNIX), _masked(1, SOCKET_TYPE_MASK, kind)])
    calls.errno("socketpair", errno.ENOTSUP)
    calls.allow("sendto", args={4: 0})  # with no address
    calls.allow("prlimit64", args={0: 0})  # of the caller itself
    for number in numbers(supervised):
        calls.notify(number)
    if seccompy.audit_arch() == seccompy.AUDIT_ARCH_X86_64:
        x32 = Filter()
        for number in (*numbers([*_ABSENT, *_EXTENDED_ATTRIBUTES, *supervised, "socketpair"]), *_X32_ONLY):
            x32.errno(number | _X32_BIT, errno.ENOSYS)
        x32.load()
    listener = calls.load()
    assert listener
    return listener


def _forbid_truncating_unwritable_files(calls: Filter) -> None:
    """A file can still be cut through a descriptor that is open for writing."""
    calls.errno("truncate", errno.EACCES)
    for name, flags in (("open", 1), ("openat", 2)):
        for number in numbers([name]):
            for mode in (os.O_RDONLY, os.O_ACCMODE):
                truncating = _masked(flags, os.O_ACCMODE | os.O_TRUNC, mode | os.O_TRUNC)
                calls.errno(number, errno.EACCES, args=[truncating])


def _masked(argument: int, mask: int, value: int) -> ArgCmp:
    return ArgCmp(argument, CmpOp.MASKED_EQ, int(value), int(mask))
