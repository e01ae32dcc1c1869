"""`tvm-matrix lock`."""

from __future__ import annotations

from pathlib import Path

from matrix import config as configuration
from matrix.cells import locking
from matrix.host.progress import Progress


def lock(*stack: str, missing: bool = False, config: Path | None = None) -> None:
    """
    Parameters
    ----------
    stack
        The stacks to lock again. By default, all of them.
    missing
        Only write the locks that are missing or stale.
    """
    for path in locking.refresh(configuration.load(config), stack, Progress().say, only_missing=missing):
        print(f"Wrote {path}", flush=True)
