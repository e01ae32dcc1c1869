"""Workers that warm up between the attempts of `verify --watch`, and get the next patch when it is known."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from harness import messages
from matrix.cells.cell import Cell
from matrix.cells.tvm_source import Release
from matrix.config import Config
from matrix.engines import Engine, Process
from matrix.errors import BrokenError

_GLANCE_SECONDS = 0.001
_SEND_SECONDS = 1200  # it reads nothing until it is warm


@dataclass(frozen=True)
class WorkerOrder:
    """What a patched cell's worker has in common with that of the next attempt."""

    config: Config
    released: Cell
    engine_name: str
    engine: Engine = field(compare=False)
    kinds: Iterable[str] = field(compare=False)  # that it has come to load, in order


class Standby:
    """A pool of workers that are started ahead of need. Leaving the `with` ends those that still wait."""

    def __init__(self) -> None:
        self._waiting: list[tuple[WorkerOrder, Process]] = []
        self._ordered: list[WorkerOrder] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._dismiss()

    def take(self, config: Config, engine: Engine, cell: Cell, kinds: Collection[str]) -> Process | None:
        """A worker of this cell, if one waits. Its successor will load what `kinds` has by then."""
        patch = cell.tvm.edits_of_release
        if patch is None:
            return None
        order = WorkerOrder(config, cell.with_tvm(Release()), engine.name, engine, kinds)
        with self._lock:
            self._ordered.append(order)
            found = next((each for each in self._waiting if each[0] == order), None)
            if found is None:
                return None
            self._waiting.remove(found)
        process = found[1]
        with suppress(OSError):
            if _is_alive(process):
                process.write(messages.pack(patch), _SEND_SECONDS)
                return process
        process.close()
        return None

    def refill(self) -> None:
        """Start as many as the last attempt took. One that took none says nothing of the next."""
        ordered, self._ordered = self._ordered, []
        if ordered:
            self._dismiss()
        for order in ordered:
            with suppress(BrokenError, OSError):  # the next attempt will meet the fault, and report it
                arguments = ["-m", "harness.worker.standby", *order.kinds]
                self._waiting.append((order, order.engine.start(order.released, arguments)))

    def _dismiss(self) -> None:
        while self._waiting:
            self._waiting.pop()[1].close()


def _is_alive(process: Process) -> bool:
    try:
        while process.read(_GLANCE_SECONDS):
            pass
    except TimeoutError:
        return True
    return False
