"""Draws a sequence of schedule primitives for a function, keeping only the moves that TVM accepts."""

from __future__ import annotations

import random
from collections.abc import Callable, Collection
from typing import Any

from harness.schedules import moves, outline, replay

_RESTRUCTURINGS = (0, 0, 1, 1, 2, 2, 3, 3, 4, 6)
_FINISHES = (1, 1, 2, 2, 3)
_TRIES = 5  # for each move that is wanted


class RandomSchedule:
    """The drawing of one schedule. `announce` hears of each step before it is applied, as it may crash."""

    def __init__(
        self, function: Any, seed: int, features: Collection[str], announce: Callable[[tuple[str, ...]], None]
    ) -> None:
        self._schedule = replay.new_schedule(function, error_render_level="none")
        self._draws = random.Random(seed)
        self._features, self._announce = features, announce
        self._steps: tuple[str, ...] = ()
        self._blocks = outline.blocks_of(self._schedule)

    def draw(self) -> tuple[str, ...]:
        self._make(moves.RESTRUCTURING, self._draws.choice(_RESTRUCTURINGS))
        if self._draws.random() < 0.6:
            self._make({moves.tensorize: 1}, 1)
        self._make(moves.FINISHING, self._draws.choice(_FINISHES))
        return self._steps

    def _make(self, weights: dict[moves.Move, float], wanted: int) -> None:
        for _ in range(wanted * _TRIES):
            (move,) = self._draws.choices(list(weights), list(weights.values()))
            wanted -= self._try(move, random.Random(self._draws.random()))
            if not wanted:
                return

    def _try(self, move: moves.Move, draws: random.Random) -> bool:
        """A move is made whole or not at all."""
        steps, before = self._steps, None
        try:
            for step in move(moves.Site(self._schedule, draws.choice(self._blocks), draws, self._features)):
                steps, before = (*steps, step), before or self._schedule.copy()
                self._announce(steps)
                replay.apply_step(self._schedule, step, {})
            if before:
                self._blocks, self._steps = outline.blocks_of(self._schedule), steps
            return before is not None
        except Exception:  # TVM refuses it, or the block has nothing for the move to choose from
            if before:
                self._schedule, self._blocks = before, outline.blocks_of(before)
            return False
