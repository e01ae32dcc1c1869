"""Threads that Ctrl-C can leave behind: a pool's would make the command wait for a download to end."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
_GRACE_SECONDS = 6  # GitHub kills a cancelled step after about ten


def run_all(
    function: Callable[[T], None],
    items: Sequence[T],
    stop: Callable[[], None] | None = None,
    *,
    at_once: int | None = None,
) -> None:
    """Call the function on each item, in order and `at_once` or all at a time, and raise the first exception.

    On an interrupt, `stop` asks the calls to end, and they get a moment to clean up.
    """
    waiting = iter(items)

    def work() -> None:
        for item in waiting:
            function(item)

    workers: list[futures.Future[None]] = []
    try:
        workers.extend(_start(work) for _ in items[:at_once])
        ended = list(futures.as_completed(workers))
    except KeyboardInterrupt:
        if stop:
            stop()
            futures.wait(workers, _GRACE_SECONDS)
        raise
    for worker in ended:
        worker.result()


@contextmanager
def alongside(function: Callable[[], None]) -> Iterator[None]:
    """Call the function during the `with`, whose end waits for it and raises what it raised."""
    call = _start(function)
    yield
    call.result()


def _start(function: Callable[[], None]) -> futures.Future[None]:
    ended: futures.Future[None] = futures.Future()

    def call() -> None:
        try:
            function()
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return ended
