"""A thawed case, of either kind: how it reaches TVM, its reference and its arbiter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from harness.adapters import Adapter
from harness.blame import Stages
from harness.cases import Frozen
from harness.judging.arbiter import Arbiter
from harness.tensors import Array, Outputs


class NoReferenceError(Exception):
    """No reference could run."""


class Subject(Protocol):
    def to_tvm(self, adapter: Adapter, stages: Stages) -> Any:
        """Trace and import it."""

    def needs_own_compiler(self, adapter: Adapter) -> bool:
        """Whether cross mode is unfit for it, above all as constants are folded on the compiling machine."""

    def inputs(self, data_set: int) -> dict[str, Array]:
        """In the order of the compiled function's parameters."""

    def reference(self, data_set: int) -> tuple[str, Outputs]:
        """The reference's name and outputs. Raises NoReferenceError."""

    def arbiter(self, data_set: int, announce: Callable[[], None], unavailable: str) -> Arbiter: ...


def thaw(case: Frozen) -> Subject:
    if case.kind == "onnx":
        from harness.subjects.onnx_model import OnnxSubject

        return OnnxSubject(case)
    from harness.subjects.torch_module import TorchSubject

    return TorchSubject(case)
