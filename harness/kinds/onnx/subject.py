"""An ONNX model, against ONNX Runtime."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import onnx

from harness.adapters import Adapter
from harness.blame import Stages, StoppedError, first_lines
from harness.case_settings import CaseSettings
from harness.cases import Api, Frozen
from harness.judging.arbiter import STAND_IN, NoArbiter
from harness.judging.onnx import randomness
from harness.judging.onnx.arbiter import OnnxArbiter
from harness.judging.randomness import Randomness
from harness.kinds.onnx import folding, importers, onnx_case, runtime
from harness.results import Outcome, Result, Stage
from harness.subject import NoReferenceError, Subject
from harness.tensors import NARROW, Array, Outputs


class OnnxSubject(Subject):
    """An ONNX model under test, with ONNX Runtime as its reference."""

    def __init__(self, case: Frozen) -> None:
        self._case = case
        self._model, self._feeds = onnx_case.thaw(case)
        self._session: Any = None
        # The version only names the file format. What a library lacks, it still refuses by name.
        self._model.ir_version = min(self._model.ir_version, onnx.IR_VERSION)

    def to_tvm(self, adapter: Adapter, stages: Stages) -> Any:
        ports = (*self._model.graph.input, *self._model.graph.output)
        if any(_is_too_narrow(port.type.tensor_type.elem_type) for port in ports):
            reason = (
                f"onnx {onnx.__version__}, from which TVM takes its types, has none for float8 or 4 bits."
            )
            raise StoppedError(Result(Outcome.SKIPPED, reason, Stage.LOAD))
        copy = deepcopy(self._model)  # importers edit what they are given
        with stages.of_tvm(Stage.IMPORT):
            if self._is_exported(adapter):
                module, self._model = importers.from_relay(self._case.relay)
                return module
            if adapter.api is Api.RELAY:
                return importers.to_relay(copy)
            return importers.to_relax(copy, CaseSettings.of(self._case).keep_params_in_input)

    def needs_own_compiler(self, adapter: Adapter) -> bool:
        return self._is_exported(adapter) or folding.in_onnx(self._model)  # an export is under test too

    def inputs(self, data_set: int) -> dict[str, Array]:
        feed = self._feeds[data_set]
        return {item.name: feed[item.name] for item in self._model.graph.input if item.name in feed}

    def reference(self, data_set: int) -> tuple[str, Outputs]:
        """A runtime that lacks a kernel leaves the answer to onnx.reference. One that loads the model
        and then rejects the inputs has said that they have no answer."""
        try:
            self._session = self._session or self._open(self._model)
        except Exception as refusal:
            self.reference_source = "arbiter"
            try:
                return STAND_IN, OnnxArbiter(self._model, self.inputs(data_set)).outputs()
            except (NoArbiter, MemoryError) as error:
                raise NoReferenceError(
                    f"ONNX Runtime refused the model: {first_lines(refusal)} "
                    f"Nor can onnx.reference run it: {error}"
                ) from error
        try:
            return "ONNX Runtime", self.run_reference(self.inputs(data_set))
        except Exception as error:
            raise NoReferenceError(f"ONNX Runtime refused the inputs: {first_lines(error)}") from error

    def run_reference(self, inputs: dict[str, Array]) -> Outputs:
        return runtime.run_session(self._session, inputs)

    def randomness(self, data_set: int, count: int) -> list[Randomness]:
        return randomness.of_outputs(self._model, self.inputs(data_set), count)

    def arbiter(self, data_set: int, announce: Callable[[], None]) -> OnnxArbiter:
        def run_node(node: onnx.ModelProto, operands: dict[str, Array]) -> Outputs:
            return runtime.run_session(self._open(node), operands)

        return OnnxArbiter(self._model, self.inputs(data_set), announce=announce, runtime=run_node)

    def _open(self, model: onnx.ModelProto) -> Any:
        return runtime.open_session(model, None if self._case.relay else self._case.lowest_opset)

    def _is_exported(self, adapter: Adapter) -> bool:
        return bool(self._case.relay) and adapter.api is Api.RELAY


def _is_too_narrow(element_type: int) -> bool:
    """Before 1.19, onnx gives such a type as some wider one, or as raw bytes."""
    knows_them = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.FLOAT8E4M3FN) in NARROW
    return element_type >= onnx.TensorProto.FLOAT8E4M3FN and not knows_them
