"""The process that the host talks to: `python -m harness.worker.process`.

It loads the libraries once, then hands each task to a forked child and never runs a case itself. So a
crash or a hang costs a fork, not another start under QEMU, and a fresh process is as cheap.
"""

from __future__ import annotations

import gc
import os
import select
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from harness import messages, protocol
from harness.machine import blas, process_tree
from harness.protocol import (
    Died,
    Hello,
    Hold,
    Judge,
    Loaded,
    Message,
    Raised,
    Ran,
    Refused,
    Request,
    StageBegan,
    Stalled,
    Task,
)
from harness.results import Outcome

REQUESTS_PER_CHILD = 400  # TVM and torch keep a little of every case
GROWTH_PER_CHILD = 400 << 20
GROUPS_KEPT = 4
_PAGE = os.sysconf("SC_PAGE_SIZE")

Tell = Callable[[Message], None]
Handle = Callable[[Request, Tell], Message]


def write(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def send(descriptor: int, message: Message) -> None:
    write(descriptor, protocol.pack_message(message))


def answer(handle: Handle, request: Request, descriptor: int) -> None:
    def reply(message: Message) -> None:
        process_tree.exit_unless(asked)
        send(descriptor, message)

    asked = os.getpid()
    try:
        reply(handle(request, partial(send, descriptor)))
    except BaseException:
        reply(Raised(traceback.format_exc()))


class ForkedChild:
    """A fork of the worker that answers tasks, in a folder of its own."""

    def __init__(self, handle: Handle, to_close: Iterable[int]) -> None:
        requests, self.requests = os.pipe()
        self.replies, replies = os.pipe()
        self.served = 0
        self._folder = tempfile.mkdtemp(prefix="case-")
        gc.freeze()  # or the child's collections would copy every page of the parent
        self._pid = os.fork()
        if self._pid == 0:
            try:
                gc.enable()
                gc.set_threshold(20_000)
                os.chdir(self._folder)
                for descriptor in (*to_close, self.requests, self.replies):
                    os.close(descriptor)
                with suppress(OSError):  # when memory runs out, the kernel should take the child
                    Path("/proc/self/oom_score_adj").write_text("1000")
                while True:
                    answer(handle, protocol.receive_request(partial(os.read, requests)), replies)
                    sys.stdout.flush()
            finally:
                os._exit(0)
        os.close(requests)
        os.close(replies)
        self._resident_at_first = _resident(os.getpid())

    @property
    def needs_recycling(self) -> bool:
        grown = _resident(self._pid) - self._resident_at_first
        return self.served >= REQUESTS_PER_CHILD or grown > GROWTH_PER_CHILD

    def end(self) -> Died:
        process_tree.kill(self._pid)
        code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        os.close(self.requests)
        os.close(self.replies)
        shutil.rmtree(self._folder, ignore_errors=True)
        return Died(code)


def _resident(pid: int) -> int:
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * _PAGE
    return 0


class Supervisor:
    """The worker's main loop, which hands tasks to forked children and watches for crashes and hangs."""

    def __init__(self, requests: int, replies: int) -> None:
        self._requests = requests
        self._replies = replies
        self._children: dict[str | None, ForkedChild] = {}  # by group, the longest idle first

    def serve(self) -> None:
        try:
            while True:
                request = protocol.receive_request(partial(os.read, self._requests))
                if isinstance(request, Task):
                    self._relay(request)
                elif isinstance(request, Hold):
                    self._hold(request)
                else:
                    self._end("")  # its successor has what is loaded now
                    answer(self._set_up, request, self._replies)
        except (EOFError, BrokenPipeError):
            for group in list(self._children):
                self._end(group)

    def _set_up(self, request: Request, tell: Tell) -> Message:
        if isinstance(request, Hello):
            if problem := blas.make_importable():
                return Refused(problem)
            # Not above, so that the host hears of a failed import.
            from harness.worker.requests import RequestHandler

            self._timeout = request.settings.timeout
            self._handler = RequestHandler(request.settings)
        return self._handler.handle(request, tell)

    def _hold(self, request: Hold) -> None:
        for group in list(self._children):  # they have the old ones
            self._end(group)
        protocol.HELD_BLOBS.clear()
        with open(self._requests, "rb", closefd=False) as stream:
            protocol.HELD_BLOBS.update((name, stream.read(size)) for name, size in request.sizes.items())
        send(self._replies, Loaded())

    def _relay(self, task: Task) -> None:
        child = self._child_for(task)
        child.served += 1
        try:
            with suppress(BrokenPipeError):
                write(child.requests, protocol.pack_request(task))
            name = StageBegan.__name__
            while name == StageBegan.__name__:
                ready = select.select([child.replies, self._requests], [], [], self._timeout)[0]
                if not ready:
                    self._end(task.group)
                    send(self._replies, Stalled(self._timeout))
                    return
                if child.replies not in ready:
                    raise BrokenPipeError  # the host sends nothing while it waits, so it has gone
                name, fields = messages.receive(partial(os.read, child.replies))
                write(self._replies, messages.pack([name, fields]))
        except (EOFError, messages.FrameError):
            send(self._replies, self._children.pop(task.group).end())
            return
        # A kernel that gives a wrong answer may well have written outside its tensors too.
        wrong = name == Ran.__name__ and Outcome(fields["result"]["outcome"]).wrong
        harmed = wrong and not (isinstance(task, Judge) or fields["keeps_process"])
        if task.group is None or harmed or name == Raised.__name__:
            self._end(task.group)

    def _child_for(self, task: Task) -> ForkedChild:
        child = self._children.get(task.group)
        if child and (task.fresh or (task.group == "" and child.needs_recycling)):
            self._end(task.group)
        child = self._children.pop(task.group, None)
        if child is None:
            if len(self._children) >= GROUPS_KEPT:
                self._end(next(iter(self._children)))
            pipes = [end for other in self._children.values() for end in (other.requests, other.replies)]
            child = ForkedChild(self._handler.handle, [self._requests, self._replies, *pipes])
        self._children[task.group] = child
        return child

    def _end(self, group: str | None) -> None:
        if child := self._children.pop(group, None):
            child.end()


def begin() -> tuple[int, int]:
    """Comes before any library is loaded. Returns the descriptors of the requests and the replies."""
    gc.disable()  # loading the libraries makes little garbage, and searching for it takes a fifth of the time
    # Frames get descriptors of their own, so that nothing a library prints or reads can touch them.
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def serve(requests: int, replies: int) -> None:
    Supervisor(requests, replies).serve()
    os._exit(0)  # unloading the libraries takes seconds under QEMU


if __name__ == "__main__":
    serve(*begin())
