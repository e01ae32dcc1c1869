"""Finds the outputs of a torch module that depend on random numbers, by running it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch.utils._pytree import tree_leaves

from harness.judging.arbiter import NoArbiter
from harness.judging.randomness import Randomness
from harness.judging.torch.dispatch import AtenCall, Observer, tensors_in


def of_outputs(module: Any, arguments: Sequence[Any], count: int) -> list[Randomness]:
    """One entry for each of the `count` values that the module returns."""
    tracker = _DrawTracker()
    try:
        outputs = tracker.run(module, arguments)
    except NoArbiter:
        return [Randomness.SHAPE if tracker.drew else Randomness.NONE] * count
    if tracker.lost_track:
        return [Randomness.SHAPE] * count
    return [tracker.randomness(output) for output in outputs]


class _DrawTracker(Observer):
    """Follows each draw from storage to storage."""

    def __init__(self) -> None:
        super().__init__()
        self._storages: WeakKeyDictionary[Any, Randomness] = WeakKeyDictionary()
        self.drew = False
        self.lost_track = False  # a draw became a Python number, which may steer anything, or a sparse tensor

    def randomness(self, value: Any) -> Randomness:
        if not torch.is_tensor(value) or value.layout != torch.strided:
            return Randomness.NONE
        return self._storages.get(value.untyped_storage(), Randomness.NONE)

    def observe(self, call: AtenCall) -> Any:
        own = (leaf for leaf in tree_leaves((call.args, call.kwargs)) if isinstance(leaf, torch.Generator))
        generator = next(own, torch.default_generator)
        state = generator.get_state()
        returned = call.run()
        found = self._inherited(call)
        # An operator's name does not tell: attention and dropout draw only with some arguments.
        if not torch.equal(state, generator.get_state()):
            self.drew, found = True, max(found, Randomness.VALUES)
        if found:
            self._mark(tensors_in(returned), found)
        return returned

    def _inherited(self, call: AtenCall) -> Randomness:
        found = max(map(self.randomness, call.tensors), default=Randomness.NONE)
        if found and torch.Tag.dynamic_output_shape in call.operator.tags:
            return Randomness.SHAPE
        reads_only_shape = call.name.endswith("_like") or call.name.startswith("new_")
        return Randomness.NONE if reads_only_shape and found is Randomness.VALUES else found

    def _mark(self, results: Sequence[Any], randomness: Randomness) -> None:
        if results and all(result.layout == torch.strided for result in results):
            self._storages.update({result.untyped_storage(): randomness for result in results})
        else:
            self.lost_track = True
