"""`tvm-matrix repro`."""

from __future__ import annotations

from pathlib import Path

from matrix.errors import UsageError
from matrix.options import OneCaseOptions, OutPath
from matrix.reduce import reproducing


def repro(
    *,
    options: OneCaseOptions,
    out: OutPath,
    tests: str | None = None,
    tree: list[Path] | None = None,
    patch: Path | None = None,
) -> None:
    """
    Parameters
    ----------
    out
        A new or empty folder for the reproducer.
    tests
        A pytest test, as FILE::TEST.
    tree
        Your built TVM tree, in place of the stack's TVM.
    patch
        A diff of TVM's Python, to lay over the cell's TVM.
    options.engine
        What runs the cell, unless the result cache has the answer.
    """
    if not (options.case or tests or options.k):
        raise UsageError("name the case: --case PATH, --tests FILE::TEST, or --suite NAME -k ID.")
    reproducing.reproduce(options, tests, tree or (), patch, out)
