"""Does some work in a forked process, and keeps what it printed and reported, however it ends."""

from __future__ import annotations

import ctypes
import faulthandler
import io
import os
import pickle
import select
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, NoReturn, TypeVar

from harness.machine import process_tree
from harness.protocol import Died, Raised, Stalled
from harness.results import Outcome, Result, Stage

T = TypeVar("T")
Report = Callable[[object], None]

_HEAD, _TAIL = 1 << 20, 1 << 16  # the bytes that are kept of each stream
_POLL = 0.02  # seconds
_SHOW_STACK = signal.SIGUSR2


@dataclass(frozen=True)
class FinishedProcess:
    """A fork that has ended: how it did, what it printed and what it reported."""

    ending: Died | Stalled
    stdout: str
    stderr: str
    reports: list[object]

    def reported(self, kind: type[T]) -> list[T]:
        return [report for report in self.reports if isinstance(report, kind)]


def run(
    work: Callable[[Report], None], timeout: float = float("inf"), waiting: Callable[[], None] = lambda: None
) -> FinishedProcess:
    """`waiting` is called a few times in every `timeout`, to tell the worker that this process is alive."""
    pipes = [os.pipe(), os.pipe()]
    with tempfile.TemporaryFile("a+b", buffering=0) as reports:
        sys.stdout.flush()
        pid = os.fork()
        if pid == 0:
            _in_the_fork(work, pipes, reports)
        for _, theirs in pipes:
            os.close(theirs)
        streams = _Streams([ours for ours, _ in pipes])
        ending = _wait(pid, streams, timeout, waiting)
        stdout, stderr = streams.close()
        finished = FinishedProcess(ending, stdout, stderr, list(_read(reports)))
    for raised in finished.reported(Raised):
        raise RuntimeError(raised.traceback)
    return finished


def result_of_death(ending: Died, stage: Stage, doing: str, output: str = "") -> Result:
    """The result of a user's code whose process ended without reporting one."""
    outcome = Outcome.CRASH if ending.code < 0 else Outcome.FAILED
    return Result(outcome, f"{doing}, the process {ending}.", stage, output, transient=ending.from_outside)


def _in_the_fork(
    work: Callable[[Report], None], pipes: list[tuple[int, int]], reports: IO[bytes]
) -> NoReturn:
    def report(value: object) -> None:
        reports.write(pickle.dumps(value))

    try:
        for number, (ours, theirs) in enumerate(pipes, 1):
            os.dup2(theirs, number)
            os.close(ours)
            os.close(theirs)
        stdout, stderr = (
            io.TextIOWrapper(
                io.FileIO(number, "w", closefd=False), errors="backslashreplace", write_through=True
            )
            for number in (1, 2)
        )
        sys.stdout, sys.stderr = stdout, stderr
        vars(sys).update(__stdout__=stdout, __stderr__=stderr)
        faulthandler.enable(all_threads=False)
        faulthandler.register(_SHOW_STACK, all_threads=False)
        work(report)
        ctypes.CDLL(None).fflush(None)
        process_tree.kill_children(os.getpid())
    except BaseException:
        report(Raised(traceback.format_exc()))
    finally:
        os._exit(0)


def _wait(pid: int, streams: _Streams, timeout: float, waiting: Callable[[], None]) -> Died | Stalled:
    """By the process, and not by its pipes, which those that it started may hold open."""
    started = told = time.monotonic()
    while (now := time.monotonic()) - started < timeout:
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            return Died(os.waitstatus_to_exitcode(status))
        streams.drain(_POLL)
        if now - told > timeout / 4:
            told = now
            waiting()
    waiting()
    os.kill(pid, _SHOW_STACK)
    while time.monotonic() - now < min(0.5, timeout / 4):
        streams.drain(_POLL)
    process_tree.kill(pid)
    os.waitpid(pid, 0)
    return Stalled(timeout)


def _read(reports: IO[bytes]) -> Iterator[object]:
    reports.seek(0)
    stream = io.BytesIO(reports.read())
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(stream)


class _Streams:
    """Keeps both ends of each, so that a flood fills neither the memory nor the disk."""

    def __init__(self, descriptors: list[int]) -> None:
        self._kept = {descriptor: bytearray() for descriptor in descriptors}
        self._open = list(descriptors)

    def drain(self, seconds: float) -> None:
        for descriptor in select.select(self._open, [], [], seconds)[0]:
            data = os.read(descriptor, _HEAD)
            if not data:
                self._open.remove(descriptor)
            kept = self._kept[descriptor]
            if len(kept) < _HEAD:
                os.write(2, data)  # the worker's log, for --verbose
            kept += data
            del kept[_HEAD:-_TAIL]

    def close(self) -> list[str]:
        self.drain(0)
        for descriptor in self._kept:
            os.close(descriptor)
        return [kept.decode(errors="replace") for kept in self._kept.values()]
