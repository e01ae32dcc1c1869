"""From an ONNX model to a module of each of TVM's APIs, and back."""

from __future__ import annotations

from typing import Any


def to_relax(model: Any, keep_params: bool = False) -> Any:
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    module = from_onnx(model, keep_params_in_input=keep_params)
    if any(map(trains, [model.graph, *model.functions])):
        return module
    return relax.transform.DecomposeOpsForInference()(module)


def trains(graph: Any) -> bool:
    """Whether a graph or a function may normalise in training mode, at any depth.

    Relax's usual pass would turn that into inference mode.
    """
    return any(
        trains(item.g) or (item.name == "training_mode" and (item.i or item.ref_attr_name))
        for node in graph.node
        for item in node.attribute
    )


def to_relay(model: Any) -> Any:
    from tvm import relay

    return relay.frontend.from_onnx(model)


def from_relay(source: str) -> tuple[Any, Any]:
    """The module of the function() that `source` defines, and TVM's ONNX export of it."""
    import tvm
    from tvm import relay
    from tvm.contrib.target.onnx import to_onnx

    script: dict[str, Any] = {}
    exec(compile(source, __file__, "exec"), script)
    module = relay.transform.InferType()(tvm.IRModule.from_expr(script["function"]()))
    return (module, {}), to_onnx(module, {}, "exported")


def relax_operators() -> list[str]:
    from tvm.relax.frontend.onnx import onnx_frontend

    return [*onnx_frontend._get_convert_map(), "If"]


def relay_operators() -> list[str]:
    from tvm.relay.frontend import onnx

    return [*onnx._get_convert_map(opset=17), "If"]
