"""An ONNX case's share of a reproducer."""

from __future__ import annotations

from harness.case_settings import CaseSettings
from harness.cases import Api, Frozen
from harness.judging.onnx.arbiter import OnnxArbiter
from harness.kinds.onnx import onnx_case
from harness.kinds.reproducer import ModelSteps
from harness.results import Result

_IMPORTED = """
import onnx
from harness.kinds.onnx import importers

def load_model():
    model = onnx.load(HERE / "model.onnx")
    model.ir_version = min(model.ir_version, onnx.IR_VERSION)
    return model

def to_tvm(inputs):
    return importers.to_{api}(load_model(){options})
"""
_EXPORTED = """
from harness.kinds.onnx import importers

def load_model():
    return importers.from_relay((HERE / "relay_function.py").read_text("utf-8"))[1]

def to_tvm(inputs):
    return importers.from_relay((HERE / "relay_function.py").read_text("utf-8"))[0]
"""
_REFERENCE = """
from harness.kinds.onnx import runtime

def reference(inputs):
    return runtime.run_session(runtime.open_session(load_model(), {lowest_opset}), inputs)
"""
_EXPORT_AGREES = (
    "TVM exports the Relay function to ONNX, and compiles and runs it. "
    "The function gives the outputs that ONNX Runtime gives for the exported model."
)


def steps(case: Frozen, result: Result, api: Api) -> ModelSteps:
    model, inputs = onnx_case.thaw(case)
    onnx_case.remove_local_paths(model)
    reference, answer = _REFERENCE.format(lowest_opset=None if case.relay else case.lowest_opset), None
    if result.reference_source == "arbiter" and result.outcome.wrong:
        answer = OnnxArbiter(model, inputs[result.data_set or 0]).outputs()
    if case.relay and api is Api.RELAY:
        files = {"relay_function.py": case.relay.encode()}
        return ModelSteps("ONNX", _EXPORTED + reference, files, inputs, answer, _EXPORT_AGREES)
    files = {"model.onnx": model.SerializeToString()}
    options = ", keep_params=True" if CaseSettings.of(case).keep_params_in_input else ""
    return ModelSteps("ONNX", _IMPORTED.format(api=api, options=options) + reference, files, inputs, answer)
