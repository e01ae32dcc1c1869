"""A second look at a network whose difference was excused as rounding.

In 16-bit floats, or after quantising, what rounding can do to a deep network would hide a real fault. So each
node is also judged by itself, fed the values that the reference computed for it.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.cases import CaseError, Frozen
from harness.results import Evidence, Outcome, Result

if TYPE_CHECKING:
    from harness.kinds.graph import Inspector
    from harness.tensors import Array

_COARSE_TYPES = ("float16", "bfloat16")
_FEW_EPSILONS = 4
_QUANTISES = r".*quantize.*|qlinear.*|round"
_CASTS = r"cast|castlike|to|half|bfloat16|float|type|type_as"


def is_worth_it(case: Frozen, result: Result) -> bool:
    """From names alone: most results must not pay for taking their model apart."""
    if result.outcome not in (Outcome.ROUNDING, Outcome.DISPUTED) or case.kind not in ("onnx", "torch"):
        return False
    is_coarse = result.evidence is not None and result.evidence.dtype in _COARSE_TYPES
    return not case.relay and (is_coarse or _uses(case, _QUANTISES) or _uses(case, _CASTS))


def look_again(case: Frozen, result: Result, cell: Inspector, evaluate: Callable[[Frozen], Result]) -> Result:
    """`wrong-value` if a node is, and else the result as it was."""
    # Not above: a run with no such model does not load onnx and NumPy for it.
    from harness.kinds.onnx import onnx_form
    from harness.kinds.torch import torch_form

    case = replace(case, data_sets=(case.data_sets[result.data_set or 0],))
    try:
        whole = onnx_form.graph_of(case) if case.kind == "onnx" else torch_form.graph_of(case, cell)
        graph = whole.leading_to(whole.outputs)
        if len(graph.nodes) < 2:
            return result
        graph = graph.recorded(cell)
    except CaseError as error:
        return _unexamined(result, str(error))
    if not (
        _uses(case, _QUANTISES) or any(item.dtype.name in _COARSE_TYPES for item in graph.values.values())
    ):
        return result
    apart = graph.side_by_side(graph.nodes)
    if not (frozen := apart.freeze()):
        return _unexamined(result, "its nodes make no valid model apart")
    alone = evaluate(frozen)
    result = replace(result, seconds=round(result.seconds + alone.seconds, 3))
    if alone.outcome is not Outcome.WRONG_VALUE:
        return result if alone.outcome.accepted else _unexamined(result, f"apart, they give {alone.outcome}")
    assert alone.evidence
    output = alone.evidence.output  # its name, or its position
    output = apart.outputs[int(output)] if output.isdecimal() else output
    node = next(node for node in apart.nodes if output in node.outputs)
    culprit = f"{node.operator} ({node.name})"
    if _is_slight(alone.evidence, apart.values.get(output)):
        return replace(result, notes=(*result.notes, f"{culprit} loses digits, though only in small values"))
    message = f"Rounding could explain the whole model's outputs, but given right inputs {culprit} is wrong."
    return replace(
        result, outcome=Outcome.WRONG_VALUE, message=f"{message} {alone.message}", with_arbiter=False
    )


def _uses(case: Frozen, pattern: str) -> bool:
    return any(re.fullmatch(pattern, name, re.IGNORECASE) for name in case.operators)


def _unexamined(result: Result, why: str) -> Result:
    return replace(result, notes=(*result.notes, f"not judged node by node: {why.rstrip('.')}"))


def _is_slight(evidence: Evidence, right: Array | None) -> bool:
    """An error below the rounding of a node's largest values, as tanh's near 0, does a network no harm."""
    from harness.judging import floats

    if right is None or "float" not in evidence.dtype or evidence.nan_mismatches or evidence.inf_mismatches:
        return False
    return (evidence.max_error or 0) <= _FEW_EPSILONS * floats.epsilon(right.dtype) * floats.largest(
        floats.widen(right)
    )
