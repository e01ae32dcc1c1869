"""Threads that Ctrl-C can leave behind: a pool's would make the command wait for a download to end."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
_GRACE_SECONDS = 6  # GitHub kills a cancelled step after about ten


def run_all(
    function: Callable[[T], None], items: Iterable[T], stop: Callable[[], None] | None = None
) -> None:
    """Call the function on each item at once, and raise the first exception.

    On an interrupt, `stop` asks the calls to end, and they get a moment to clean up.
    """
    errors: list[Exception] = []

    def call(item: T, done: threading.Event) -> None:
        try:
            function(item)
        except Exception as error:
            errors.append(error)
        finally:
            done.set()

    calls = [(item, threading.Event()) for item in items]
    try:
        for arguments in calls:
            threading.Thread(target=call, args=arguments, daemon=True).start()
        for _, done in calls:
            done.wait()
    except KeyboardInterrupt:
        if stop:
            stop()
            deadline = time.monotonic() + _GRACE_SECONDS
            for _, done in calls:
                done.wait(deadline - time.monotonic())
        raise
    if errors:
        raise errors[0]


@contextmanager
def alongside(function: Callable[[], None]) -> Iterator[None]:
    """Call the function during the `with`, whose end waits for it and raises what it raised."""
    ended: Future[None] = Future()

    def call() -> None:
        try:
            function()
            ended.set_result(None)
        except Exception as error:
            ended.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    yield
    ended.result()
