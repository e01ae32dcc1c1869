"""The parent of a confined worker: `python -m matrix.sandbox.supervisor DESCRIPTOR`.

It reads its order from standard input, starts the command confined, answers the system calls that seccomp
holds back, and ends as the command does. It appends each `Access` to the descriptor as a line of JSON, before
the call returns, so the host has them all by the time that the worker answers.
"""

from __future__ import annotations

import ctypes
import json
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NoReturn

from seccompy.notify import FdFlag, Listener

from harness import messages
from harness.machine import process_tree
from matrix.sandbox import restrictions
from matrix.sandbox.calls import SystemCall
from matrix.sandbox.files import FileSupervisor
from matrix.sandbox.policy import Access, SandboxPolicy
from matrix.sandbox.signals import SignalSupervisor
from matrix.sandbox.sockets import SocketSupervisor

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_FAILED = 3

Answerers = Mapping[str, Callable[[SystemCall], None]]  # by the system call's name


def main() -> None:
    reports = int(sys.argv[1])
    os.set_inheritable(reports, False)
    fields, command, environment = messages.receive(partial(os.read, 0))
    policy = SandboxPolicy(**fields)

    def report(access: Access) -> None:
        os.write(reports, f"{json.dumps(vars(access))}\n".encode())

    files = FileSupervisor(policy, report)
    supervisors = (files, SocketSupervisor(policy, files, report), SignalSupervisor(report))
    answerers = {name: each.answer for each in supervisors for name in each.CALLS}
    _set_process_option(_PR_SET_CHILD_SUBREAPER, 1)
    ours, theirs = socket.socketpair()
    if (worker := os.fork()) == 0:
        _become(command, environment, policy, answerers, theirs)
    theirs.close()
    for stream in (0, 1):  # they are the worker's, and the host waits for their ends
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    for descriptor in socket.recv_fds(ours, 1, 1)[1]:
        threading.Thread(target=_supervise, args=[Listener(descriptor), answerers], daemon=True).start()
    _end_as(worker)


def _become(
    command: Sequence[str],
    environment: dict[str, str],
    policy: SandboxPolicy,
    calls: Answerers,
    parent: socket.socket,
) -> NoReturn:
    try:
        # Without a supervisor its calls would fail, and TVM would get the blame.
        _set_process_option(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with restrictions.restrict(policy, calls) as listener:
            socket.send_fds(parent, [b"."], [listener.fileno()])
        os.execve(command[0], list(command), environment)
    except Exception as error:
        os.write(2, f"the sandbox does not start: {error}\n".encode(errors="backslashreplace"))
    os._exit(_FAILED)


def _supervise(listener: Listener, answerers: Answerers) -> None:
    names = restrictions.numbers(answerers)
    with suppress(OSError):  # from Linux 6.6, the caller and we take turns on one core
        listener.set_flags(FdFlag.SYNC_WAKE_UP)
    try:
        while True:
            with suppress(OSError):  # the caller was killed meanwhile
                notification = listener.recv()
                call = SystemCall(listener, notification, names[notification.nr])
                try:
                    answerers[call.name](call)
                except OSError as error:
                    call.fail(error.errno)
    except BaseException:
        traceback.print_exc()
        os._exit(_FAILED)


def _end_as(worker: int) -> NoReturn:
    while (ended := os.wait())[0] != worker:
        pass
    process_tree.kill_children(os.getpid())
    code = os.waitstatus_to_exitcode(ended[1])
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def _set_process_option(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


if __name__ == "__main__":
    main()
