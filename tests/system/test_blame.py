"""Whose fault it is. A patch layer plants the faults in a real TVM, and the model's name picks one."""

import os
import signal
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from harness.cases import DataSet
from harness.freezing import onnx_case
from harness.results import Mode
from matrix import cells, config
from matrix.engines import daemon
from matrix.expectations import Expectations
from matrix.scheduler import Policy, Scheduler
from matrix.site import Site
from matrix.workers import Worker, WorkerLostError
from tests.system.parts import model

pytestmark = pytest.mark.cells

FRONTEND = b"""
import os, pathlib, platform, signal, sys, time
import onnxruntime
from .onnx_frontend import from_onnx as real

Session = onnxruntime.InferenceSession

def from_onnx(model):
    name = model.graph.name
    if name == "crash":
        os.abort()
    if name in ("late_crash", "late_kill"):
        number = signal.SIGSEGV if name == "late_crash" else signal.SIGKILL
        sys.modules["harness.trial"].judge = lambda *_, **__: os.kill(os.getpid(), number)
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
    return real(model)

def session(data, *rest):
    if b"reference_crash" in data:
        os.abort()
    if b"reference_hang" in data:
        time.sleep(3600)
    return Session(data, *rest)

onnxruntime.InferenceSession = session
"""
X = np.array([1, -2, 3, -4], "float32")


def outcomes(site, cell, frozen, mode=Mode.FULL):
    [plain] = cells.select(site.config, [cell])
    cases = [site.frozen.add(name, case) for name, case in frozen.items()]
    scheduler = Scheduler(site, Expectations([]).apply, Policy(mode, jobs=1))
    [work] = scheduler.run([plain.with_patch({"relax/frontend/onnx/__init__.py": FRONTEND})], cases)
    assert not work.info.problem
    return work.results


def named(*names):
    return {name: onnx_case.freeze(model(name), [{"x": X}]) for name in names}


def test_a_fault_costs_one_case_and_is_blamed_on_its_owner(engine, light):
    site = Site(msgspec.structs.replace(config.load(light), memory_gb=1), engine)
    frozen = named("crash", "late_crash", "late_kill", "hog", "flood", "flaky", "reference_crash", "fine")
    frozen["stored"] = onnx_case.freeze(model("reference_crash"), [{"x": X}], [[X.clip(0)]])
    frozen["ours"] = replace(frozen["fine"], data_sets=(DataSet(b"not tensors"),))
    results = outcomes(site, "tvm27-x86_64", frozen)
    site = Site(msgspec.structs.replace(config.load(light), timeout=3), engine)
    results |= outcomes(site, "tvm27-x86_64", named("hang", "reference_hang"))

    hog = results.pop("hog")  # a container's limit kills; the local engine's makes the allocation fail
    assert hog.outcome == {"local": "error", "docker": "crash"}[engine]
    assert "memory" in hog.message.lower()
    assert {name: (result.outcome, result.stage, result.expected) for name, result in results.items()} == {
        "crash": ("crash", "import", False),
        "late_crash": ("crash", "run", False),
        "late_kill": ("broken", "judge", False),
        "hang": ("timeout", "import", False),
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


def test_a_kernel_that_never_writes_its_output_cannot_pass_on_zeros(cli):
    empty_sum = "g (float[2, 0] x) => (float[2] y) <int64[1] a = {1}> { y = ReduceSum <keepdims = 0> (x, a) }"
    (cli.folder / "sum.onnxtxt").write_text(f'<ir_version: 8, opset_import: ["": 17]> {empty_sum}')
    [result] = cli("run", "--engine=local", "--cell=tvm27-x86_64", "--case=sum.onnxtxt").results.values()
    assert result["seen"] == ["wrong-value", "wrong-value"]


def test_a_worker_that_hangs_as_a_whole_is_given_up(engine, light, cli):
    site = Site(msgspec.structs.replace(config.load(light), timeout=1), engine)
    [cell] = cells.select(site.config, ["tvm27-x86_64"])
    assert site.build([cell]) == {}
    worker = Worker(site.config, site.engine(cell.arch), cell)
    probe = worker.facts["probe"]
    if engine == "local":
        os.kill(worker._process._child.pid, signal.SIGSTOP)
    else:
        with daemon.connect(cli.environment["DOCKER_HOST"]) as api:
            api.pause(worker._process._name)
    with pytest.raises(WorkerLostError, match="gave no answer"):
        worker.ask({"op": "try", "case": probe, "lost": {}})


def test_full_mode_has_the_last_word_and_the_disagreement_is_kept(cli, monkeypatch):
    monkeypatch.setenv("TVM_MATRIX_CACHE", str(cli.cache))
    results = outcomes(
        Site(config.load(), "local"), "tvm27-aarch64", named("wrong_on_x86", "fine"), Mode.CROSS
    )
    assert (results["fine"].outcome, results["fine"].mode) == ("pass", "cross")
    settled = results["wrong_on_x86"]
    assert (settled.outcome, settled.mode, settled.cross_outcome) == ("pass", "full", "wrong-value")
