"""One worker runs a case, and another judges it. Both are x86-64 here, which spares the emulator's start.

A patch layer plants what tells the two apart, and the model's name picks it.
"""

import numpy as np
import onnx.parser
import pytest

from harness.kinds.onnx import onnx_case
from harness.results import Mode, NativePart
from matrix import config
from matrix.running.pool import RunnerPool
from matrix.sources import Patch
from matrix.workspace import Workspace
from tests.edits import installed
from tests.system.parts import model

pytestmark = pytest.mark.cells

FRONTEND = b"""
import os
import onnxruntime
from harness.judging.arbiter import NoArbiter
from harness.judging.onnx.arbiter import OnnxArbiter
from .onnx_frontend import from_onnx as real

Session, run_arbiter, crossing = onnxruntime.InferenceSession, OnnxArbiter._run, []

def from_onnx(model, **options):
    import traceback
    crossing[:] = [1 for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "for_another_cell"]
    if model.graph.name in ("wrong", "no_arbiter", "undefined"):
        model.graph.node[0].op_type = "Abs"
    return real(model, **options)

def session(data, *rest):
    if b"reference_crash" in data and crossing:
        os.abort()
    return Session(data, *rest)

def run(self, evaluation):
    if self._model.graph.name == "no_arbiter":
        raise NoArbiter("it is planted")
    return run_arbiter(self, evaluation)

onnxruntime.InferenceSession, OnnxArbiter._run = session, run
"""
# A library that does not load where ONNX has been imported. An input of 7 makes the guard see a fault,
# and one of 8 also spoils all later inputs of its process.
RUNTIME = b"""
def load_module(path, real=load_module):
    import sys
    if b"light_only" in open(path, "rb").read() and {"onnx", "onnxruntime", "torch"} & set(sys.modules):
        raise ValueError("a reference has been loaded")
    return real(path)

def tensor(array, *rest, real=tensor, spoilt=[], **options):
    from harness.machine.guarded_memory import FAULTS
    first = array.flat[0] if hasattr(array, "flat") and array.size else 0
    FAULTS.extend(["It is planted."] if first in (7, 8) else [])
    spoilt.extend([True] if first == 8 else [])
    return real(array + 1 if spoilt else array, *rest, **options)
"""
HEAD = '<ir_version: 8, opset_import: ["": 17]>'
X = np.array([1, -2, 3, -4], "float32")
WAYS = {
    "full": (Mode.FULL, NativePart.NONE),  # first, as it has the worker load what is planted
    "cross": (Mode.CROSS, NativePart.REFERENCE_AND_JUDGE),
    "auto, cross": (Mode.CROSS, NativePart.JUDGE),
    "auto, full": (Mode.FULL, NativePart.JUDGE),
}


def frozen(text, *inputs):
    return onnx_case.freeze(onnx.parser.parse_model(f"{HEAD} {text}"), [{"x": x} for x in inputs])


LIGHT = onnx_case.freeze(
    onnx.parser.parse_model(f"{HEAD} g (float[4] light_only) => (float[4] y) {{ y = Relu(light_only) }}"),
    [{"light_only": X}],
)
CASES = {
    "right": onnx_case.freeze(model("right"), [{"x": X}]),
    "stray": onnx_case.freeze(model("stray"), [{"x": X * 7}]),
    "wrong": onnx_case.freeze(model("wrong"), [{"x": abs(X)}, {"x": X}]),
    "rounding": frozen(
        "g (float16[4, 512] x) => (float16 y) { size = Abs(x)  y = ReduceSum <keepdims = 0> (size) }",
        np.random.RandomState(0).randn(4, 512).astype("float16"),
    ),
    "undefined": frozen(
        "undefined (float[4] x) => (int8[4] y) { a = Neg(x)  y = Cast <to = 3> (a) }", X * 1e3
    ),
    "no_arbiter": onnx_case.freeze(model("no_arbiter"), [{"x": X}]),
    "reference_crash": onnx_case.freeze(model("reference_crash"), [{"x": X}]),
}


@pytest.fixture(scope="module")
def results():
    """By the way of running, and the case."""
    workspace = Workspace(config.load(), "local")
    runtime = (installed("tvm27") / "tvm/runtime/__init__.py").read_bytes() + RUNTIME
    patch = Patch.of({"relax/frontend/onnx/__init__.py": FRONTEND, "runtime/__init__.py": runtime})
    cell = workspace.one_cell("tvm27-x86_64").with_tvm(patch)
    assert workspace.build([cell]) == {}
    cases = {name: workspace.frozen.add(name, case) for name, case in CASES.items()}
    with RunnerPool(workspace) as pool, pool.lend(cell, Mode.CROSS) as runner:
        found = {("first", "light_only"): runner.evaluate(LIGHT, Mode.CROSS, once=True)}
        for way, (mode, native_part) in WAYS.items():
            for name, case in cases.items():
                found[way, name] = runner.attempt(case, mode, native_part=native_part)
        spoiling = onnx_case.freeze(model("spoiling"), [{"x": X * 8}])
        for name, case in {"light_only": LIGHT, "spoiling": spoiling, "right": CASES["right"]}.items():
            found["last", name] = runner.evaluate(case, Mode.CROSS, once=True)
        return found


def test_a_process_in_which_the_guard_saw_a_fault_runs_no_other_kernel(results):
    assert [results["last", name].outcome for name in ("spoiling", "right")] == ["wrong-value", "pass"]


def test_a_worker_that_only_executes_loads_no_reference(results):
    assert [results[when, "light_only"].outcome for when in ("first", "last")] == ["pass", "error"]


@pytest.mark.parametrize("way", ["cross", "auto, cross", "auto, full"])
def test_the_result_is_that_of_full_mode_in_every_figure(results, way):
    assert {name: results["full", name].outcome for name in CASES} == {
        "right": "pass",
        "stray": "crash",
        "wrong": "wrong-value",
        "rounding": "rounding",
        "undefined": "disputed",
        "no_arbiter": "wrong-value",
        "reference_crash": "pass",
    }
    for name in CASES:
        how = {"mode": Mode.FULL, "native_part": NativePart.NONE, "library_hash": "", "seconds": 0}
        assert vars(results[way, name]) | how == vars(results["full", name]) | how, name


@pytest.mark.parametrize(
    ("way", "unsettled"),
    [
        ("cross", {"no_arbiter", "undefined", "reference_crash"}),
        ("auto, cross", {"no_arbiter"}),
        ("auto, full", {"no_arbiter"}),
    ],
)
def test_it_says_where_it_was_judged_and_goes_back_to_its_cell_if_that_settles_nothing(
    results, way, unsettled
):
    said = {name: results[way, name].native_part for name in CASES}
    assert said == dict.fromkeys(CASES, WAYS[way][1]) | dict.fromkeys(unsettled, NativePart.NONE)
