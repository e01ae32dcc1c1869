"""Tries a case again before its result counts.

An earlier kernel may have corrupted the process, the case may vary, and cross mode is no proof.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from harness.results import Mode, NativePart, Result
from matrix.cells.cell import Cell

PROOF = 2  # tries in full mode


def deciding_mode(cell: Cell) -> Mode:
    """Full, but for a cell whose own compiler is not the one under test."""
    return Mode.FULL if cell.tvm.compiles else Mode.CROSS


def native_part_to_confirm(first: Result, deciding: Mode) -> NativePart:
    """Full mode decides in the cell alone. In cross mode, another reference could look like a flake."""
    return first.native_part if deciding is Mode.CROSS else NativePart.NONE


def tries_of(result: Result, deciding: Mode = Mode.FULL) -> int:
    """How often it has been tried in the mode that decides."""
    return max(1, len(result.seen)) if result.mode is deciding else 0


def confirm(
    first: Result, try_again: Callable[[], Result], tries: int = 0, deciding: Mode = Mode.FULL
) -> Result:
    """The worst of the tries in the mode that decides, with all that was seen.

    `try_again` runs the case in a fresh process and in that mode. One such try confirms a result of cross
    mode by agreeing with it, unless the caller asks for a number of `tries`.
    """
    settled = first
    if first.mode is not deciding:
        settled = replace(try_again(), cross_outcome=first.outcome)
        if settled.outcome is first.outcome and not tries:
            return settled
    while tries_of(settled, deciding) < max(tries, PROOF):
        settled = _together(settled, try_again())
    return settled


def with_accuracy(earlier: Result, measured: Result) -> Result:
    """An arbiter that cannot finish takes nothing from a result which did not need it."""
    if measured.unfinished:
        return earlier
    if (measured.outcome, measured.tvm_hash) != (earlier.outcome, earlier.tvm_hash):
        earlier = _together(earlier, measured)
    return replace(earlier, accuracy=measured.accuracy)


def _together(earlier: Result, again: Result) -> Result:
    return replace(
        max(earlier, again, key=lambda result: (result.outcome.severity, not result.with_arbiter)),
        seen=(*(earlier.seen or [earlier.outcome]), again.outcome),
        cross_outcome=earlier.cross_outcome,
        varies=earlier.varies or earlier.tvm_hash != again.tvm_hash,
        transient=earlier.transient or again.transient,
        reached_outside=earlier.reached_outside or again.reached_outside,
        cached=False,
    )
