"""`tvm-matrix reduce`."""

from __future__ import annotations

from matrix.errors import UsageError
from matrix.reduce import steps
from matrix.reduce.options import ReduceOptions


def reduce(options: ReduceOptions) -> int:
    if not (options.case or options.k):
        raise UsageError("name the case: --case PATH, or --suite NAME -k ID.")
    if options.control and options.no_control:
        raise UsageError("--control and --no-control contradict each other. Give one.")
    return 0 if steps.reduce(options) else 1
