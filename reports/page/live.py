"""Keeps a run's page up to date while the run goes on."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from reports import merge
from reports.errors import OutputError, ReportError
from reports.folder import OutFolder
from reports.page import document
from reports.run import CellRun

_LEAST_PAUSE = 2  # seconds
_PAUSE_BY_WORK = 30  # so that a large report takes no more than a thirtieth of a core


@contextmanager
def shown(
    out: OutFolder, so_far: Callable[[], Sequence[CellRun]], first: Callable[[], None]
) -> Iterator[None]:
    """`first` is called when there is a page to open."""
    ended = threading.Event()

    def keep_up() -> None:
        pause, written = float(_LEAST_PAUSE), 0
        with suppress(OutputError, ReportError, OSError):  # the whole report will meet the same fault
            while not ended.wait(pause):
                began, runs = time.thread_time(), so_far()
                if (results := sum(len(run.results) for run in runs)) != written:
                    out.show_partial(document.render_partial(merge.merge(runs, shard=runs[0].shard)))
                    if not written:
                        first()
                    written = results
                pause = max(_LEAST_PAUSE, _PAUSE_BY_WORK * (time.thread_time() - began))

    writer = threading.Thread(target=keep_up, daemon=True)
    writer.start()
    try:
        yield
    finally:
        ended.set()
        writer.join()
