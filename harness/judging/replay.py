"""Tells rounding from a wrong value where there is no arbiter: it measures what rounding can do to the model.

The reference runs the model again, one operator at a time, and each is disturbed as the arbiter's probes do.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from harness.judging import quantised, tolerance
from harness.judging.arbiter import FEW_ELEMENTS, MORE_PROBES, PROBES, Estimate, NoArbiter, attempting
from harness.judging.noise import ErrorGrowth, Evaluation, Probe, Value
from harness.judging.quantised import Quantiser, Rounder
from harness.judging.rules import OperatorRule
from harness.tensors import FLOATS, Array


@dataclass(frozen=True)
class Step:
    """One operator, from tensors to tensors in the model's own dtypes."""

    inputs: Sequence[Hashable]
    outputs: Sequence[Hashable]
    rule: OperatorRule
    compute: Callable[[list[Array]], Sequence[Array]]
    quantiser: Quantiser | None = None  # where its only output is rounded to a quantised type


@dataclass(frozen=True)
class Computation:
    """A model as a list of operators that can run singly."""

    given: Mapping[Hashable, Array]  # inputs and constants
    steps: Sequence[Step]
    outputs: Sequence[Hashable]


class Replay:
    """The `Tolerance` of one data set. Nothing is computed before it is asked for.

    It raises NoArbiter where the operators cannot run singly, as with control flow or state.
    """

    def __init__(self, take_apart: Callable[[], Computation]) -> None:
        self._take_apart = take_apart
        self._growths: dict[Hashable, ErrorGrowth] = {}
        self._probes: list[list[Value] | None] = []

    def __call__(self, position: int, values: Array, reference: Array) -> Array:
        computation, undisturbed = self._undisturbed
        rounded, mixed = _after_quantising(computation.steps)
        output = computation.outputs[position]
        if np.shape(undisturbed[position].data) != reference.shape:
            raise NoArbiter("its operators, run singly, give this output another shape")
        if output in mixed:
            others = itertools.islice(self._probed(position, reference.shape), quantised.PROBES)
            return quantised.within_probe_statistics(values, reference, list(others))
        if output in rounded:
            down, up = (outputs[position].data for outputs in self._extremes)
            return quantised.lies_between(values, down, up)
        return self._within_noise(position, values, reference)

    def _within_noise(self, position: int, values: Array, reference: Array) -> Array:
        """Deviations count from the undisturbed replay, so a replay that is itself off excuses no more."""
        estimate = Estimate.of(self._undisturbed[1][position])
        explained = tolerance.agrees(values, reference)
        for count, probe in enumerate(self._probed(position, reference.shape), 1):
            estimate.observe(probe, keep=False)
            explained = explained | estimate.explains(values)
            if values.dtype in FLOATS:
                explained = explained | tolerance.within(values, reference, estimate.allowance)
            left = np.count_nonzero(~explained)
            if left == 0 or (count >= PROBES and left > max(1, FEW_ELEMENTS * values.size)):
                break
        return np.asarray(explained)

    @cached_property
    def _undisturbed(self) -> tuple[Computation, list[Value]]:
        with attempting("running its operators singly"):
            return _checked(self._take_apart())

    @cached_property
    def _extremes(self) -> list[list[Value]]:
        return [_run(self._undisturbed[0], Evaluation(), rounder) for rounder in quantised.EXTREMES]

    def _probed(self, position: int, shape: tuple[int, ...]) -> Iterator[Array]:
        """An output in one disturbed pass after another. A pass that fails or changes shape earns nothing."""
        for seed in range(MORE_PROBES):
            if seed == len(self._probes):
                self._probes.append(None)
                with suppress(NoArbiter), attempting("a probe"):
                    probe = Probe(seed, self._growths)
                    self._probes[seed] = _run(self._undisturbed[0], probe, quantised.probe_rounder(seed))
            outputs = self._probes[seed]
            if outputs and np.shape(outputs[position].data) == shape:
                yield np.asarray(outputs[position].data)


def _checked(computation: Computation) -> tuple[Computation, list[Value]]:
    """Without the quantisers that do not describe their operator, and with its undisturbed outputs."""
    known, steps = dict(computation.given), []
    for step in computation.steps:
        operands = [known[name] for name in step.inputs]
        results = step.compute(operands)
        known.update(zip(step.outputs, results, strict=True))
        if step.quantiser and not step.quantiser.describes(operands, results[0]):
            step = replace(step, quantiser=None)
        steps.append(step)
    return replace(computation, steps=steps), [Value.of(known[name]) for name in computation.outputs]


def _run(computation: Computation, evaluation: Evaluation, rounder: Rounder) -> list[Value]:
    known = {name: Value.of(array) for name, array in computation.given.items()}
    for index, step in enumerate(computation.steps):
        operands = [known[name] for name in step.inputs]
        if step.quantiser:
            arrays = _narrowed(operands, [operand.data for operand in operands])
            results = [Value(step.quantiser.apply(arrays, rounder))]
        else:
            results = evaluation.step(index, step.rule, operands, partial(_compute, step, operands))
        known.update(zip(step.outputs, results, strict=True))
    return [known[name] for name in computation.outputs]


def _compute(step: Step, operands: Sequence[Value], data: list[Any]) -> list[Value]:
    return [Value.of(result) for result in step.compute(_narrowed(operands, data))]


def _narrowed(operands: Sequence[Value], data: list[Any]) -> list[Array]:
    return [np.asarray(array, operand.dtype) for array, operand in zip(data, operands, strict=True)]


def _after_quantising(steps: Sequence[Step]) -> tuple[set[Hashable], set[Hashable]]:
    """The tensors that depend on a quantiser's rounding, and those of them that compute with its result."""
    rounded: set[Hashable] = set()
    mixed: set[Hashable] = set()
    for step in steps:
        computes = step.quantiser or not step.rule.kind.only_picks
        if not mixed.isdisjoint(step.inputs) or (computes and not rounded.isdisjoint(step.inputs)):
            mixed.update(step.outputs)
        if step.quantiser or not rounded.isdisjoint(step.inputs):
            rounded.update(step.outputs)
    return rounded, mixed
