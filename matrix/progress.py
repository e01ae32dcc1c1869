"""Shows long steps on standard error: live on a terminal, as occasional lines in a log."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from rich.console import Console
from rich.live import Live
from rich.text import Text

_LOG_EVERY = 20  # seconds


class Progress:
    @dataclass(eq=False)
    class Step:
        title: str
        state: str = ""
        started: float = field(default_factory=time.monotonic)

        def show(self, state: str) -> None:
            self.state = state

        def __str__(self) -> str:
            seconds = time.monotonic() - self.started
            return f"{self.title}{': ' if self.state else ''}{self.state} ({seconds:.0f} s)"

    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console(stderr=True)
        self._steps: list[Progress.Step] = []
        self._lock = threading.RLock()
        self._idle = threading.Event()

    def say(self, text: str) -> None:
        self._console.print(
            Text("".join(c if c.isprintable() or c == "\n" else "?" for c in text)), soft_wrap=True
        )

    @contextmanager
    def step(self, title: str, *, quiet: bool = False) -> Iterator[Progress.Step]:
        step = Progress.Step(title)
        if quiet:
            yield step
            return
        with self._lock:
            self._steps.append(step)
            if len(self._steps) == 1:
                self._idle = threading.Event()
                self._painter = threading.Thread(target=self._paint, args=[self._idle], daemon=True)
                self._painter.start()
        try:
            yield step
        finally:
            with self._lock:
                self._steps.remove(step)
                if not self._steps:
                    self._idle.set()
                    self._painter.join()
        self.say(str(step))

    def _paint(self, idle: threading.Event) -> None:
        def picture() -> Text:
            return Text("\n".join(f"... {step}" for step in list(self._steps)), style="dim")

        if self._console.is_terminal:
            with Live(console=self._console, transient=True, get_renderable=picture, redirect_stdout=False):
                idle.wait()
        else:
            while not idle.wait(_LOG_EVERY):
                self.say(picture().plain)
