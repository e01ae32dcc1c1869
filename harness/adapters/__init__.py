"""One adapter for each of TVM's APIs. Nothing else in the harness calls TVM."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from harness.protocol import Settings
from harness.tensors import Array

Library = dict[str, Any]  # a compiled model, in a form that a frame can carry
Runner = Callable[[Mapping[str, Array]], Any]  # from inputs, by name and in order, to nested arrays


class Adapter(Protocol):
    exports_onnx: bool
    folds_torch: bool  # whether it computes the constant parts of a torch model while compiling

    def facts(self) -> dict[str, str]:
        """llvm and target. Raises ValueError where LLVM does not know the CPU."""

    def load_frontend(self, kind: str) -> None: ...

    def import_onnx(self, model: Any) -> Any: ...

    def export_onnx(self, source: str) -> tuple[Any, Any]:
        """The function that `source` defines and TVM's ONNX export of it."""

    def trace_torch(self, module: Any, tensors: Sequence[Any]) -> Any:
        """torch's own work, which is not held against TVM."""

    def import_torch(self, traced: Any, inputs: Mapping[str, Array]) -> Any: ...

    def compile(self, module: Any) -> Any: ...

    def assembly(self, compiled: Any) -> str: ...

    def runner(self, compiled: Any) -> Runner: ...

    def save(self, compiled: Any) -> Library: ...

    def restore(self, library: Library) -> Runner: ...


def trains(model: Any) -> bool:
    """Whether an ONNX model normalises in training mode, which Relax's usual pass for imported models would
    silently turn into inference mode."""
    return any(
        item.name == "training_mode" and item.i for node in model.graph.node for item in node.attribute
    )


def load(settings: Settings) -> Adapter:
    # TVM imports torch if it can, which takes longer than all the rest.
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]
    try:
        if importlib.util.find_spec("tvm.relay"):
            from harness.adapters.relay import Relay

            return Relay(settings)
        from harness.adapters.relax import Relax

        return Relax(settings)
    finally:
        if sys.modules["torch"] is None:
            del sys.modules["torch"]
