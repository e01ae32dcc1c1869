"""Whose fault it is. A patch layer plants the faults in a real TVM, and the model's name picks one."""

import os
import signal
from dataclasses import replace

import msgspec
import numpy as np
import onnx.parser
import pytest

from harness.cases import DataSet
from harness.kinds.onnx import onnx_case
from harness.protocol import Run
from harness.results import Mode
from matrix import config
from matrix.cells import selection as cells
from matrix.engines import daemon
from matrix.expectations.rules import Expectations
from matrix.running.connection import WorkerConnection, WorkerLostError
from matrix.running.pool import RunnerPool
from matrix.running.result_cache import worth_keeping
from matrix.running.scheduler import Policy, Scheduler
from matrix.sources import Patch
from matrix.workspace import Workspace
from tests.system.parts import model

pytestmark = pytest.mark.cells

FRONTEND = b"""
import os, pathlib, platform, signal, sys, time, traceback
import onnxruntime
from harness.judging.onnx.arbiter import OnnxArbiter
from .onnx_frontend import from_onnx as real

Session = onnxruntime.InferenceSession

run_arbiter = OnnxArbiter._run

def dies_after_a_kernel(*arguments):
    frames = [frame.f_code.co_name for frame, _ in traceback.walk_stack(None)]
    return os.abort() if "_compare" in frames else run_arbiter(*arguments)

arbiter_faults = {
    "arbiter_hang": lambda *_: time.sleep(3600),
    "arbiter_crash": lambda *_: os.abort(),
    "arbiter_corrupted": dies_after_a_kernel,
}

def from_onnx(model, **options):
    name = model.graph.name
    if name == "crash":
        os.abort()
    if name in ("late_crash", "late_kill"):
        number = signal.SIGSEGV if name == "late_crash" else signal.SIGKILL
        sys.modules["harness.differential"].judge = lambda *_, **__: os.kill(os.getpid(), number)
    OnnxArbiter._run = arbiter_faults.get(name, run_arbiter)
    if name in arbiter_faults:
        model.graph.node[0].op_type = "Neg"
    if name == "hang":
        time.sleep(3600)
    if name == "hog":
        hoard = [b"x" * 2**27 for _ in range(64)]
    if name == "flood":
        for _ in range(200):
            os.write(1, b"TVMX" * 2**18)
    tried = pathlib.Path(os.environ["TMPDIR"], "tried")
    on_x86 = platform.machine() == "x86_64"
    if (name == "flaky" and not tried.exists()) or (name == "wrong_on_x86" and on_x86):
        tried.touch()
        model.graph.node[0].op_type = "Neg"
    return real(model, **options)

def session(data, *rest):
    if b"reference_crash" in data:
        os.abort()
    if b"reference_hang" in data:
        time.sleep(3600)
    return Session(data, *rest)

onnxruntime.InferenceSession = session
"""
X = np.array([1, -2, 3, -4], "float32")


def outcomes(workspace, cell, frozen, mode=Mode.FULL):
    [plain] = cells.select(workspace.config, [cell])
    cases = [workspace.frozen.add(name, case) for name, case in frozen.items()]
    patched = plain.with_tvm(Patch.of({"relax/frontend/onnx/__init__.py": FRONTEND}))
    with RunnerPool(workspace) as pool:
        [work] = Scheduler(pool, Expectations([]).apply, Policy(mode, jobs=1)).run([patched], cases)
    assert not work.info.problem
    return work.results


def named(*names):
    return {name: onnx_case.freeze(model(name), [{"x": X}]) for name in names}


def test_a_fault_costs_one_case_and_is_blamed_on_its_owner(engine):
    workspace = Workspace(msgspec.structs.replace(config.load(), memory_gb=1), engine)
    frozen = named("crash", "late_crash", "late_kill", "hog", "flood", "flaky", "reference_crash", "fine")
    frozen |= named("arbiter_crash", "arbiter_corrupted")
    frozen["stored"] = onnx_case.freeze(model("reference_crash"), [{"x": X}], [[X.clip(0)]])
    frozen["ours"] = replace(frozen["fine"], data_sets=(DataSet(b"not tensors"),))
    empty_sum = "g (float[2, 0] x) => (float[2] y) <int64[1] a = {1}> { y = ReduceSum <keepdims = 0> (x, a) }"
    frozen["unwritten"] = onnx_case.freeze(
        onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {empty_sum}'),
        [{"x": np.zeros((2, 0), "float32")}],
    )
    results = outcomes(workspace, "tvm27-x86_64", frozen)
    workspace = Workspace(msgspec.structs.replace(config.load(), timeout=3), engine)
    results |= outcomes(workspace, "tvm27-x86_64", named("hang", "reference_hang", "arbiter_hang"))

    for name, setting in [("arbiter_hang", "`timeout`"), ("arbiter_crash", "`memory-gb`")]:
        result = results.pop(name)
        assert result.undecided
        assert setting in result.message
        assert not worth_keeping(result)
    # A kernel that never writes its output cannot pass on zeros.
    assert results.pop("unwritten").seen == ("wrong-value", "wrong-value")
    hog = results.pop("hog")  # a container's limit kills; the local engine's makes the allocation fail
    assert hog.outcome == {"local": "error", "docker": "crash"}[engine]
    assert "memory" in hog.message.lower()
    assert {name: (result.outcome, result.stage, result.expected) for name, result in results.items()} == {
        "crash": ("crash", "import", False),
        "late_crash": ("crash", "run", False),
        "late_kill": ("broken", "judge", False),
        "hang": ("timeout", "import", False),
        "arbiter_corrupted": ("wrong-value", None, False),
        "flood": ("pass", None, True),
        "flaky": ("wrong-value", None, False),
        "reference_crash": ("no-reference", "reference", True),
        "reference_hang": ("no-reference", "reference", True),
        "stored": ("pass", None, True),
        "ours": ("broken", "load", False),
        "fine": ("pass", None, True),
    }
    assert results["stored"].reference == "the stored outputs"
    assert "SIGABRT" in results["crash"].message
    assert results["crash"].seen == ("crash", "crash")
    assert results["flaky"].seen == ("wrong-value", "pass")
    assert results["reference_crash"].tvm_hash == results["fine"].tvm_hash  # TVM still ran


def test_a_worker_that_hangs_as_a_whole_is_given_up(engine, cli):
    workspace = Workspace(msgspec.structs.replace(config.load(), timeout=1), engine)
    [cell] = cells.select(workspace.config, ["tvm27-x86_64"])
    assert workspace.build([cell]) == {}
    worker = WorkerConnection(workspace, cell)
    probe = worker.facts().probe
    if engine == "local":
        os.kill(worker._process._child.pid, signal.SIGSTOP)
    else:
        with daemon.connect(cli.environment["DOCKER_HOST"]) as api:
            api.pause(worker._process._name)
    with pytest.raises(WorkerLostError, match="gave no answer"):
        worker.ask(Run(probe))


def test_full_mode_has_the_last_word_and_the_disagreement_is_kept():
    results = outcomes(
        Workspace(config.load(), "local"), "tvm27-aarch64", named("wrong_on_x86", "fine"), Mode.CROSS
    )
    assert (results["fine"].outcome, results["fine"].native_part) == ("pass", "reference and judge")
    settled = results["wrong_on_x86"]
    assert (settled.outcome, settled.mode, settled.cross_outcome) == ("pass", "full", "wrong-value")
    assert not settled.native_part
