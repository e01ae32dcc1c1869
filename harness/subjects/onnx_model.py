"""An ONNX model, against ONNX Runtime."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime

from harness import tensors
from harness.adapters import Adapter
from harness.blame import Stages, first_lines
from harness.cases import Frozen
from harness.judging.arbiter import STAND_IN, NoArbiter
from harness.judging.onnx_arbiter import OnnxArbiter
from harness.results import Stage
from harness.subjects import NoReferenceError, folding
from harness.tensors import BFLOAT16, Array, Outputs

_OLDEST_IR = 7  # every ONNX Runtime that has wheels for these Pythons reads it


class OnnxSubject:
    def __init__(self, case: Frozen) -> None:
        self._case = case
        self._feeds = [tensors.decode(item.inputs) for item in case.data_sets]
        self._model = model = onnx.ModelProto.FromString(case.model)
        self._session: Any = None
        # The version only names the file format. What a library lacks, it still refuses by name.
        model.ir_version = min(model.ir_version, onnx.IR_VERSION)
        # An initializer is its input's default. TVM would take it over a value that the user gave.
        for index in reversed(range(len(model.graph.initializer))):
            if all(model.graph.initializer[index].name in feed for feed in self._feeds):
                del model.graph.initializer[index]

    def to_tvm(self, adapter: Adapter, stages: Stages) -> Any:
        copy = self._copy()  # importers edit what they are given
        with stages.of_tvm(Stage.IMPORT):
            if self._case.relay and adapter.exports_onnx:
                module, self._model = adapter.export_onnx(self._case.relay)
                return module
            return adapter.import_onnx(copy)

    def needs_own_compiler(self, adapter: Adapter) -> bool:
        exported = bool(self._case.relay) and adapter.exports_onnx  # the export is under test too
        return exported or folding.in_onnx(self._model)

    def inputs(self, data_set: int) -> dict[str, Array]:
        feed = self._feeds[data_set]
        return {item.name: feed[item.name] for item in self._model.graph.input if item.name in feed}

    def reference(self, data_set: int) -> tuple[str, Outputs]:
        """A runtime that lacks a kernel leaves the answer to onnx.reference. One that loads the model
        and then rejects the inputs has said that they have no answer."""
        try:
            self._session = self._session or self._open_session()
        except Exception as refusal:
            try:
                return STAND_IN, self.arbiter(data_set, lambda: None, "").outputs()
            except NoArbiter as error:
                raise NoReferenceError(
                    f"ONNX Runtime refused the model: {first_lines(refusal)} "
                    f"Nor can onnx.reference run it: {error}"
                ) from None
        try:
            return "ONNX Runtime", _run(self._session, self.inputs(data_set))
        except Exception as error:
            raise NoReferenceError(f"ONNX Runtime refused the inputs: {first_lines(error)}") from None

    def arbiter(self, data_set: int, announce: Callable[[], None], unavailable: str) -> OnnxArbiter:
        return OnnxArbiter(self._model, self.inputs(data_set), announce=announce, unavailable=unavailable)

    def _copy(self) -> onnx.ModelProto:
        copy = onnx.ModelProto()
        copy.CopyFrom(self._model)
        return copy

    def _open_session(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4

        def session(model: onnx.ModelProto) -> Any:
            return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

        try:
            return session(self._model)
        except Exception:
            # It may only be older than the versions that the file was stamped with.
            older = self._copy()
            older.ir_version = min(older.ir_version, _OLDEST_IR)
            for opset in older.opset_import:
                if opset.domain in ("", "ai.onnx") and self._case.lowest_opset and not self._case.relay:
                    opset.version = min(opset.version, max(self._case.lowest_opset, 7))
            return session(older)


def _run(session: Any, inputs: dict[str, Array]) -> Outputs:
    types = [item.type for item in (*session.get_inputs(), *session.get_outputs())]
    if "tensor(bfloat16)" not in types:
        return tensors.flatten(session.run(None, inputs))
    # NumPy has no bfloat16 that ONNX Runtime knows, so it goes in and comes out as raw memory.
    make = onnxruntime.OrtValue
    values = {
        name: make.ortvalue_from_numpy_with_onnx_type(value.view(np.uint16), onnx.TensorProto.BFLOAT16)
        if value.dtype == BFLOAT16
        else make.ortvalue_from_numpy(value)
        for name, value in inputs.items()
    }
    return [
        np.frombuffer(ctypes.string_at(v.data_ptr(), v.tensor_size_in_bytes()), BFLOAT16).reshape(v.shape())
        if v.data_type() == "tensor(bfloat16)"
        else v.numpy()
        for v in session.run_with_ort_values(None, values)
    ]
