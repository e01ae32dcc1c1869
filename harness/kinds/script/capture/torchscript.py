"""Runs TorchScript one operator at a time, so that a model which was scripted or loaded can be recorded."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from harness.cases import CaseError

# What the tracer writes for a convolution, with four switches of cuDNN's at the end. Only Relay knows it.
_CONVOLUTION = "aten::_convolution"


def interpreter(module: Any) -> Callable[..., Any]:
    graph = module.inlined_graph
    owner = [module] if isinstance(module, torch.jit.ScriptModule) else []
    return lambda *inputs: _run(graph, [*owner, *inputs], {})[0]


def _run(block: Any, inputs: list[Any], values: dict[int, Any]) -> list[Any]:
    values.update(zip((value.unique() for value in block.inputs()), inputs, strict=True))
    for node in block.nodes():
        results = _evaluate(node, [values[value.unique()] for value in node.inputs()], values)
        values.update(zip((value.unique() for value in node.outputs()), results, strict=False))
    return [values[value.unique()] for value in block.outputs()]


def _evaluate(node: Any, operands: list[Any], values: dict[int, Any]) -> list[Any]:
    match kind := node.kind():
        case "prim::Constant":
            return [node.output().toIValue()]
        case "prim::GetAttr":
            return [getattr(operands[0], node.s("name"))]
        case "prim::ListConstruct":
            return [operands]
        case "prim::TupleConstruct":
            return [tuple(operands)]
        case "prim::ListUnpack" | "prim::TupleUnpack":
            return list(operands[0])
        case "prim::NumToTensor" | "prim::unchecked_cast":
            return operands
        case "prim::Uninitialized":
            return [None]
        case "aten::Int" | "aten::ScalarImplicit" if not torch.is_tensor(operands[0]):
            return [int(operands[0]) if kind == "aten::Int" else operands[0]]
        case "prim::If":
            return _run(list(node.blocks())[0 if operands[0] else 1], [], values)
        case "prim::Loop":
            most, going, *carried = operands
            for turn in range(most):
                if not going:
                    break
                going, *carried = _run(next(node.blocks()), [turn, *carried], values)
            return carried
    result = _call(node, operands)
    return [result] if node.outputsSize() == 1 else list(result or ())


def _call(node: Any, operands: list[Any]) -> Any:
    if node.kind() == _CONVOLUTION:
        data, weight, bias, stride, padding, dilation, transposed, output_padding, groups = operands[:9]
        if transposed:
            function = getattr(torch, f"conv_transpose{len(stride)}d")
            return function(data, weight, bias, stride, padding, output_padding, groups, dilation)
        return getattr(torch, f"conv{len(stride)}d")(data, weight, bias, stride, padding, dilation, groups)
    if node.schema() == "(no schema)":
        raise CaseError(f"its TorchScript has {node.kind()}")
    namespace, _, name = node.kind().partition("::")
    schema, operator = torch._C.parse_schema(node.schema()), getattr(getattr(torch.ops, namespace), name)
    if "Tensor" not in node.schema() and all(isinstance(value, int | float) for value in operands):
        # Left to choose, torch takes an overload for which 4 equals 2.
        operator = getattr(operator, schema.overload_name or "default")
    parameters = list(zip(schema.arguments, operands, strict=False))
    return operator(
        *(value for parameter, value in parameters if not parameter.kwarg_only),
        **{parameter.name: value for parameter, value in parameters if parameter.kwarg_only},
    )
