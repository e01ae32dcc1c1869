"""Takes a Paddle program apart, so that Paddle can run each operator alone."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import paddle
from paddle.base import core

from harness.judging.replay import Computation, Step
from harness.kinds.paddle import programs, rules
from harness.tensors import Array

_FIRST = ("X", "Input", "Logits", "Filter", "Y")  # a rule takes the data as the first operand


def take_apart(content: bytes, weights: Any, inputs: dict[str, Array]) -> Computation:
    """`weights` is the scope that holds them. Raises ValueError for a model with control flow."""
    program = programs.Program.FromString(content)
    if len(program.blocks) > 1:
        raise ValueError("the operators of an inner block cannot run alone")
    given: dict[Hashable, Array] = {
        name: np.array(weights.find_var(name).get_tensor()) for name in programs.weight_names(program)
    }
    given.update(inputs.items())
    steps = []
    for _, operator, results in programs.live_operators(program):
        slots = sorted(operator.inputs, key=lambda slot: (*_FIRST, slot.parameter).index(slot.parameter))
        operands = programs.arguments(slots)
        steps.append(Step(operands, results, rules.of(operator), partial(_run, operator, operands, results)))
    return Computation(given, steps, programs.output_names(program))


def _run(operator: Any, operands: list[str], results: list[str], arrays: list[Array]) -> list[Array]:
    scope, place = paddle.static.Scope(), paddle.CPUPlace()
    for name, array in zip(operands, arrays, strict=True):
        scope.var(name).get_tensor().set(array, place)
    for name in programs.arguments(operator.outputs):
        scope.var(name).get_tensor()
    core.Operator.create(operator.SerializeToString()).run(scope, place)
    return [np.array(scope.find_var(name).get_tensor()) for name in results]
