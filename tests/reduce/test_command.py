"""`reduce`, and the first wrong node in `run`, as a user meets them."""

import json
import signal
import time

import pytest

from harness.cases import Case
from harness.results import Location, LocationKind, Outcome, Result
from matrix.reduce import diagnosis
from reports import records
from reports.page import panels

CELL = ("--cell", "tvm27-x86_64", "--engine", "local")
RESIZE = """<ir_version: 8, opset_import: ["": 17]>
g (float[1, 1, 5, 5] x) => (float[1, 1, 3, 3] y) <float[4] scales = {{1, 1, 0.75, 0.75}}> {{
    t0 = Tanh(x) {more}
    small = Resize<mode = "linear">(t{last}, , scales)
    y = Sigmoid(small)
}}"""
# clamp_ overwrites its operand, which has to be recorded as it was.
POOL = """import torch
from tvm.relax.frontend.torch import from_exported_program


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.pool = torch.nn.AvgPool2d(2, divisor_override=3)

    def forward(self, x):
        y = x + 1
        pooled = self.pool(y)
        y.clamp_(0, 0)
        return pooled + y.sum()


from_exported_program(torch.export.export(Model(), (torch.ones(1, 2, 2),)))
"""


def model(cli, length=0):
    more = " ".join(f"t{n + 1} = Sin(t{n})" for n in range(length))
    (cli.folder / "own").mkdir(exist_ok=True)  # apart from the cache, whose files look like its inputs
    (cli.folder / "own/net.onnxtxt").write_text(RESIZE.format(more=more, last=length))
    return "--case", "own/net.onnxtxt"


def record(done):
    assert done.code == 0, done.text
    return json.loads((done.out / "reduction.json").read_text())


@pytest.mark.cells
def test_the_reduced_case_fails_again_and_both_runs_name_the_node(cli):
    done = cli("reduce", *CELL, *model(cli), "--out", "small")
    wanted = {"format": 1, "outcome": "wrong-value", "nodes_before": 3, "nodes_after": 1, "complete": True}
    assert record(done).items() >= (wanted | {"operators": ["Resize"], "first_wrong": "Resize"}).items()
    assert "First wrong node: Resize" in (done.out / "reproducer/bug-report.md").read_text()
    assert cli("exec", "tvm27-x86_64", "--layer=none", "--", "small/reproducer/repro.py").code == 1
    for cached in (False, True):
        ran = cli("run", *CELL, *model(cli), "--case", "small/case")
        assert "First wrong node: Resize (output small), node 2 of 3." in ran.text
        assert "node 1 of 1." in ran.text
        assert [(r["outcome"], r["cached"]) for r in ran.results.values()] == [("wrong-value", cached)] * 2
    result = records.parse(json.dumps(ran.results["net", "tvm27-x86_64"]), Result)
    panel = panels.describe(result, 0, [])
    assert "node 2 of 3" in panel["location"]
    assert panel["reduce"] == "tvm-matrix reduce --cell tvm27-x86_64 --case own/net.onnxtxt"


@pytest.mark.cells
def test_the_torch_module_of_a_script_becomes_its_one_wrong_call(cli):
    (cli.folder / "bug.py").write_text(POOL)
    done = cli("reduce", *CELL, "--case", "bug.py", "--out", "small")
    found = record(done)
    assert (found["operators"], found["first_wrong"]) == (["avg_pool2d"], "avg_pool2d")
    assert found["nodes_after"] == 1 < found["nodes_before"]
    assert "F.avg_pool2d(" in (done.out / "case/case.py").read_text()


@pytest.mark.cells
def test_a_case_that_does_not_fail_exits_1_and_writes_nothing(cli):
    done = cli("reduce", *CELL, "--suite", "regressions", "-k", "20182", "--out", "small")
    assert (done.code, done.out.exists()) == (1, False), done.text
    assert "does not fail in tvm27-x86_64" in done.text


@pytest.mark.cells
def test_ctrl_c_keeps_the_best_so_far(cli):
    process = cli.start("reduce", *CELL, *model(cli, 30), "--out", "small")
    next(line for line in process.stdout if line.startswith("Running net"))
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    done = cli.finish(process)
    assert (record(done)["complete"], record(done)["outcome"]) == (False, "wrong-value")
    assert (done.out / "case/model.onnx").is_file()
    assert (done.out / "reproducer/repro.py").is_file()


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ((), "name the case"),
        (("--case", "absent.onnx"), "no such file"),
        (("--case", "a.onnx", "--out", "."), "is in use"),
        (("--case", "a.onnx", "--control", "tvm26-x86_64", "--no-control"), "contradict"),
    ],
)
def test_a_wrong_call_is_refused(cli, arguments, says):
    done = cli("reduce", *CELL, *arguments)
    assert (done.code, says in done.text) == (2, True), done.text


def test_a_run_searches_only_for_its_first_unexpected_failures():
    locator, case = diagnosis.NodeLocator(None), Case("net", "onnx", (), "", 0)
    wrong = Result(Outcome.WRONG_VALUE, expected=False)
    assert not locator.wants(case, Result(Outcome.WRONG_VALUE))
    assert not locator.wants(case, Result(Outcome.TIMEOUT, expected=False))
    for _ in range(diagnosis.MOST_IN_A_CELL):
        assert locator.wants(case, wrong)
        assert not locator.wants(
            case, Result(wrong.outcome, expected=False, location=Location(LocationKind.HIDDEN))
        )
    assert not locator.wants(case, wrong)
