"""Models as their deployers have them, in real cells. Most of the cases share one run."""

import json
import subprocess

import numpy as np
import onnx
import onnx.parser
import pytest

from tests.edits import installed, write_diff

pytestmark = pytest.mark.cells

X86 = "tvm27-x86_64"
HEAD = '<ir_version: 8, opset_import: ["": 17]>'
SYMBOLIC = f"{HEAD} g (float[batch, 4] x) => (float[batch, 4] y) {{ y = Erf(x) }}"
# The sum loses digits in float16, and the nodes after it only pass that on.
ROUNDED = f"""{HEAD} g (float16[4, 512] x) => (float16[4] total) {{
    size = Abs(x)  axes = Constant <value = int64[1] {{1}}> ()  sum = ReduceSum <keepdims = 0> (size, axes)
    total = Neg(sum) }}"""
REFUSED = f"{HEAD} g (float[4] x) => (float[4] y) {{ a = Relu(x)  b = Softsign(a)  y = Neg(b) }}"
SOFTSIGN_RAISES = (
    "relax/frontend/onnx/onnx_frontend.py",
    ["class Softsign(", "def _impl_v1(", "inputs[0]"],
    "        raise ValueError('no Softsign today')\n",
)
SAVING = """
import onnx, torch, tvm
from tvm.relax.frontend.onnx import from_onnx

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = torch.nn.Linear(4, 3), torch.nn.BatchNorm1d(3)
    def forward(self, x, *, bias):
        return self.norm(self.linear(x)) + bias

shapes = {"x": {0: torch.export.Dim("batch")}, "bias": None}
inputs = (torch.randn(5, 4),), {"bias": torch.ones(3)}
program = torch.export.export(Net().eval(), *inputs, dynamic_shapes=shapes)
torch.export.save(program, "cases/saved.pt2")
for name, operator in (("right", "Erf"), ("wrong", "Tanh")):
    model = onnx.parser.parse_model(open("cases/sized.onnxtxt").read().replace("Erf", operator))
    tvm.compile(from_onnx(model), "llvm").export_library(f"{name}.so")
"""


@pytest.fixture(scope="module")
def cli(new_cli):
    made = new_cli()
    folder = made.folder / "cases"
    folder.mkdir()
    for name, text in {"sized": SYMBOLIC, "rounded": ROUNDED, "limited": ROUNDED, "lax": ROUNDED}.items():
        (folder / f"{name}.onnxtxt").write_text(text)
    (folder / "limited.settings.toml").write_text("max_error = {total = 1e-3}\n")
    (folder / "lax.settings.toml").write_text("max_error = {0 = 1e9}\n")
    (made.folder / "save.py").write_text(SAVING)
    done = made("exec", X86, "--", "save.py")
    assert done.code == 0, done.text
    return made


def run(cli, *options, cell=X86):
    done = cli("run", "--engine=local", f"--cell={cell}", *options)
    print(done.text)
    return done


@pytest.fixture(scope="module")
def folder_run(cli):
    done = run(cli, "--case=cases", "--shape=batch=3", "--out", "whole")
    return done, {case: result for (case, _), result in done.results.items()}


def test_a_saved_program_is_a_case(folder_run):
    assert (folder_run[1]["saved"]["outcome"], folder_run[1]["saved"]["reference"]) == ("pass", "torch")


def test_a_size_reaches_only_the_models_that_have_its_dimension(folder_run):
    sized, other = folder_run[1]["sized"], folder_run[1]["rounded"]
    assert (sized["outcome"], sized["evidence"]["shape"]) == ("pass", [3, 4])
    assert ("batch=3" in sized["rerun"], "--shape" in other["rerun"]) == (True, False)


def test_a_rounded_model_shows_where_its_error_grows(folder_run):
    done, results = folder_run
    errors = {layer["operator"]: layer["error"] for layer in results["rounded"]["layer_errors"]}
    assert results["rounded"]["outcome"] == "rounding"
    assert errors["Abs"] == 0 < errors["ReduceSum"] == errors["Neg"]
    assert "the error grows most at node 3, ReduceSum" in done.text


def test_a_users_limit_only_tightens(folder_run, cli):
    done, results = folder_run
    assert (done.code, results["limited"]["outcome"], results["lax"]["outcome"]) == (1, "failed", "rounding")
    assert "over the limit of 0.001" in results["limited"]["message"]
    (cli.folder / "cases/sized.settings.toml").write_text("max_error = {y = 1e9}\n")
    wrong = run(cli, "--case=cases/sized.onnxtxt", "--library=wrong.so")
    (cli.folder / "cases/sized.settings.toml").unlink()
    assert (wrong.code, wrong.results["sized", X86]["outcome"]) == (1, "wrong-value")
    assert "is a bug of the TVM that built your library" in " ".join(wrong.text.split())


def test_a_library_runs_in_the_cells_of_its_architecture(cli):
    done = run(cli, "--case=cases/sized.onnxtxt", "--library=right.so", cell="tvm27-*")
    assert (done.code, {cell: r["outcome"] for (_, cell), r in done.results.items()}) == (0, {X86: "pass"})


def test_a_size_lets_relay_compile_what_it_cannot_with_a_symbol(cli):
    (cli.folder / "alone.onnxtxt").write_text(SYMBOLIC)
    assert run(cli, "--case=alone.onnxtxt", cell="tvm19-x86_64").code == 1
    (cli.folder / "alone.settings.toml").write_text("shape = {batch = 1}\n")
    assert run(cli, "--case=alone.onnxtxt", cell="tvm19-x86_64").code == 0


def test_bad_input_names_its_cause(cli):
    (cli.folder / "cut.pt2").write_bytes((cli.folder / "cases/saved.pt2").read_bytes()[:500])
    (cli.folder / "typo").mkdir()
    (cli.folder / "typo/model.onnxtxt").write_text(ROUNDED)
    (cli.folder / "typo/model.settings.toml").write_text("max_error = {totl = 1}\n")
    (cli.folder / "needs.py").write_text("import timm\nModel = timm\ndef get_inputs(): ...\n")
    sized = "--case=cases/sized.onnxtxt"
    for options, said in [
        ((sized, "--shape=bach=1"), "Did you mean 'batch'?"),
        ((sized, "--shape=batch=0"), "is not NAME=SIZE"),
        (("--case=cases/rounded.onnxtxt", "--shape=batch=1"), "no dimension is open"),
        (("--case=cut.pt2",), "it is truncated"),
        (("--case=needs.py",), "run `tvm-matrix lock --missing --config FILE`"),
        (("--case=typo",), "Write total."),
        ((sized, "--library=save.py"), "is not a Linux library"),
        (("--library=right.so",), "Give one --case"),
    ]:
        done = run(cli, *options)
        assert (done.code, said in done.text) == (2, True), options


def test_a_patchs_failure_is_located_and_its_reproducer_has_the_patch(cli, program, tmp_path):
    (cli.folder / "refused.onnxtxt").write_text(REFUSED)
    given = ("--case=refused.onnxtxt", "--patch", write_diff(cli.folder, "tvm27", SOFTSIGN_RAISES).name)
    result = run(cli, *given, "--no-confirm").results["refused", X86]
    assert (result["location"]["finding"], result["location"]["position"]) == ("converting", 2)
    assert "Error converting operator Softsign" in result["detail"]

    done = cli("reduce", "--engine=local", f"--cell={X86}", *given)
    assert done.code == 0, done.text
    assert json.loads((cli.folder / "reduced/reduction.json").read_text())["nodes_after"] == 1
    assert "exec --patch fix.diff" in done.text
    assert "with `tvm.patch`" in (cli.folder / "reduced/reproducer/bug-report.md").read_text()
    applying = [program("patch"), "--dry-run", "-p1", "-d", installed("tvm27")]
    subprocess.run(applying, input=(cli.folder / "reduced/reproducer/tvm.patch").read_bytes(), check=True)


def test_a_model_too_large_for_the_limit_names_the_setting(cli):
    model = onnx.parser.parse_model(f"{HEAD} g (float[1] x) => (float[N] y) {{ y = Add(x, w) }}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(30 << 20, "float32"), "w"))
    onnx.save(model, cli.folder / "large.onnx")
    (cli.folder / "small.toml").write_text("memory-gb = 0.4\n")
    done = run(cli, "--case=large.onnx", "--config=small.toml")
    assert (done.code != 0, "`memory-gb`" in done.text) == (True, True)
