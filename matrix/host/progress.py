"""Shows long steps on standard error: live on a terminal, as occasional lines in a log."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import rich.progress
from rich.console import Console
from rich.text import Text

_LOG_EVERY = 20  # seconds
_BRIEF = 5  # seconds


class Progress:
    """A command's messages and its steps in progress, on standard error."""

    @dataclass(eq=False)
    class Step:
        """A piece of work that is shown while it lasts."""

        title: str
        state: str | Callable[[], str] = ""
        started: float = field(default_factory=time.monotonic)

        def show(self, state: str | Callable[[], str]) -> None:
            """A function is asked each time that the step is drawn."""
            self.state = state

        def __str__(self) -> str:
            state = self.state() if callable(self.state) else self.state
            doing = f"{self.title}: {state}" if state else self.title
            return _printable(f"{doing} ({time.monotonic() - self.started:.0f} s)")

    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console(stderr=True)
        self._tasks = rich.progress.Progress(
            rich.progress.SpinnerColumn("line"),
            rich.progress.TextColumn("{task.fields[step]}", style="dim", markup=False),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._lock = threading.RLock()
        self._display = ExitStack()  # open while there is a step
        self._finished: set[str] = set()  # the titles

    def say(self, text: str) -> None:
        self._console.print(Text(_printable(text)), soft_wrap=True)

    @contextmanager
    def step(self, title: str, *, quiet: bool = False) -> Iterator[Progress.Step]:
        step = Progress.Step(title)
        if quiet:
            yield step
            return
        with self._lock:
            if not self._tasks.tasks:
                self._display.enter_context(self._tasks if self._console.is_interactive else self._logging())
            task = self._tasks.add_task(title, total=None, step=step)
        try:
            yield step
        finally:
            with self._lock:
                self._tasks.remove_task(task)
                if not self._tasks.tasks:
                    self._display.close()
        if not self._is_brief_repeat(step):
            self.say(str(step))

    def _is_brief_repeat(self, step: Progress.Step) -> bool:
        """Whether its line would only repeat a title, as when the guard prepares a few more cases."""
        is_repeat = step.title in self._finished
        self._finished.add(step.title)
        return is_repeat and not step.state and time.monotonic() - step.started < _BRIEF

    @contextmanager
    def _logging(self) -> Iterator[None]:
        idle = threading.Event()

        def log() -> None:
            while not idle.wait(_LOG_EVERY):
                for task in self._tasks.tasks:
                    self.say(f"... {task.fields['step']}")

        logger = threading.Thread(target=log, daemon=True)
        logger.start()
        try:
            yield
        finally:
            idle.set()
            logger.join()


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
