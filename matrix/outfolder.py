"""The output folder: one run at a time, and never an earlier run's report in this run's name."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from matrix.errors import UsageError


@contextmanager
def claim(out: Path) -> Iterator[None]:
    """Two runs in one output folder would report a mixture of their results."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock = FileLock(out / ".lock")
        lock.acquire(blocking=False)
    except Timeout:
        raise UsageError(f"another run is writing to {out}. Wait for it, or choose another --out.") from None
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise UsageError(f"cannot write to {out}: {error.strerror}. Choose another --out.") from None
    try:
        yield
    finally:
        lock.release()


def withdraw_report(out: Path) -> None:
    """If this run is killed, an earlier run's report must not pass for its own."""
    for name in ("index.html", "summary.md", "junit.xml", "results.json", "verdict.json"):
        (out / name).unlink(missing_ok=True)
