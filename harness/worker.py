"""The process that the host talks to: `python -m harness.worker`.

It loads the libraries once, then hands each request to a forked child and never runs a case itself. So a
crash or a hang costs a fork, not another start under QEMU, and a fresh process is as cheap.
"""

from __future__ import annotations

import gc
import os
import select
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from harness import messages, patching
from harness.protocol import Settings
from harness.results import Outcome

REQUESTS_PER_CHILD = 400  # TVM and torch keep a little of every case
_PAGE = os.sysconf("SC_PAGE_SIZE")
GROWTH_PER_CHILD = 400 << 20

Send = Callable[[Any], None]


def send(descriptor: int, message: Any) -> None:
    rest = memoryview(messages.pack(message))
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def answer(handle: Callable[[Any, Send], Any], request: Any, tell: Send) -> None:
    try:
        tell({"reply": handle(request, tell)})
    except (Exception, SystemExit):
        tell({"failed": traceback.format_exc()})


class Child:
    def __init__(self, handle: Callable[[Any, Send], Any], host: tuple[int, int]) -> None:
        requests, self.requests = os.pipe()
        self.replies, replies = os.pipe()
        self.served = 0
        gc.freeze()  # or the child's collections would copy every page of the parent
        self.pid = os.fork()
        if self.pid == 0:
            try:
                gc.enable()
                gc.set_threshold(20_000)
                for descriptor in (*host, self.requests, self.replies):
                    os.close(descriptor)
                with suppress(OSError):  # when memory runs out, the kernel should take the child
                    Path("/proc/self/oom_score_adj").write_text("1000")
                while True:
                    answer(handle, messages.receive(partial(os.read, requests)), partial(send, replies))
                    sys.stdout.flush()
            finally:
                os._exit(0)
        os.close(requests)
        os.close(replies)
        self._resident_at_first = _resident(os.getpid())

    @property
    def worn(self) -> bool:
        grown = _resident(self.pid) - self._resident_at_first
        return self.served >= REQUESTS_PER_CHILD or grown > GROWTH_PER_CHILD

    def end(self) -> str:
        """Says how it ended."""
        os.kill(self.pid, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        os.close(self.requests)
        os.close(self.replies)
        return f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"


def _resident(pid: int) -> int:
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * _PAGE
    return 0


class Supervisor:
    def __init__(self, requests: int, replies: int) -> None:
        self._host = (requests, replies)
        self._child: Child | None = None

    def serve(self) -> None:
        tell = partial(send, self._host[1])
        try:
            while True:
                request = messages.receive(partial(os.read, self._host[0]))
                here = request["op"] in ("hello", "load")
                if self._child and (here or request.get("fresh") or ("case" in request and self._child.worn)):
                    self._end_child()
                if here:
                    answer(self._set_up, request, tell)
                else:
                    self._relay(request, tell)
        except (EOFError, BrokenPipeError):
            if self._child:
                self._end_child()

    def _set_up(self, request: Any, tell: Send) -> Any:
        if request["op"] == "hello":
            patch = patching.lay_over()
            from harness.bench import Bench  # only now, so that TVM is the patched one

            self._settings = Settings(**request["settings"])
            self._bench = Bench(self._settings, patch)
        return self._bench.handle(request, tell)

    def _relay(self, request: Any, tell: Send) -> None:
        child = self._child = self._child or Child(self._bench.handle, self._host)
        child.served += 1
        try:
            with suppress(BrokenPipeError):
                send(child.requests, request)
            while True:
                ready = select.select([child.replies, self._host[0]], [], [], self._settings.timeout)[0]
                if not ready:
                    self._end_child()
                    tell({"stalled": self._settings.timeout})
                    return
                if child.replies not in ready:
                    raise BrokenPipeError  # the host sends nothing while it waits, so it has gone
                message = messages.receive(partial(os.read, child.replies))
                tell(message)
                if "stage" not in message:
                    break
            # A kernel that gives a wrong answer may well have written outside its tensors too.
            if request["op"] == "try" and "reply" in message and Outcome(message["reply"]["outcome"]).wrong:
                self._end_child()
        except (EOFError, messages.FrameError):
            tell({"died": self._end_child()})

    def _end_child(self) -> str:
        assert self._child
        child, self._child = self._child, None
        return child.end()


def main() -> None:
    gc.disable()  # loading the libraries makes little garbage, and searching for it takes a fifth of the time
    # Frames get descriptors of their own, so that nothing a library prints or reads can touch them.
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    Supervisor(requests, replies).serve()
    os._exit(0)  # unloading the libraries takes seconds under QEMU


if __name__ == "__main__":
    main()
