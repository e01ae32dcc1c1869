import ast
import io
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from markdown_it import MarkdownIt
from ml_dtypes import bfloat16

from harness import tensors
from harness.cases import DataSet, Frozen
from harness.kinds.onnx import onnx_case
from harness.results import Element, Evidence, Outcome, Result, Stage
from matrix.errors import UsageError
from matrix.reproducer import folder

X = np.float32([1, -2])
EVIDENCE = Evidence("0", "float32", (2,), 2, 1, 1, worst=(Element((0,), "2.0", "1.0"),))
RESULTS = [
    Result(Outcome.WRONG_VALUE, reference="ONNX Runtime", evidence=EVIDENCE),
    Result(Outcome.WRONG_DTYPE, reference="ONNX Runtime"),
    Result(Outcome.UNSUPPORTED, stage=Stage.IMPORT),
    Result(Outcome.CRASH, stage=Stage.RUN),
    Result(Outcome.TIMEOUT, stage=Stage.COMPILE),
]


@pytest.fixture
def model():
    return onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) { y = Abs(x) }'
    )


@pytest.fixture
def one(failure, model):
    return failure(onnx_case.freeze(model, [{"x": X}]), RESULTS[0])


def test_every_form_of_the_script_defines_what_it_uses_and_no_more(failure, model, tmp_path):
    cases = []
    for x in (X, X.astype(bfloat16)):
        plain = onnx_case.freeze(model, [{"x": x}])
        cases += [plain, replace(plain, relay="def function(): ...")]
        for arguments, state in [([x], {}), ([x, 1], {"w": x})]:
            cases.append(
                Frozen("torch", b"", (DataSet(tensors.encode(arguments)),), (), tensors.encode(state))
            )
    forms = [(case, result, cell) for case in cases for result in RESULTS for cell in ("tvm19", "tvm27")]
    for number, (case, result, stack) in enumerate(forms):
        files = folder.files(failure(case, result, f"{stack}-x86_64"))
        (tmp_path / f"form{number}.py").write_bytes(files["repro.py"])
    check = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select", "F", tmp_path]
    done = subprocess.run(check, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_profile_sets_the_target_and_the_pipeline(reproducer, model):
    def script(cell):
        return reproducer(model, [{"x": X}], RESULTS[0], cell)["repro.py"].decode()

    assert "Target({'kind': 'llvm', 'mcpu': 'neoverse-n2'})" in script("tvm27-aarch64-sve")
    assert "fused=True" in script("tvm27-x86_64-fused")
    assert "fused=False" in script("tvm27-x86_64")


@pytest.mark.parametrize(("reference", "answer"), [("arbiter", [3, 6]), ("stored", [7, 7])])
def test_the_failing_data_set_is_kept_with_an_answer_that_onnx_runtime_lacks(
    failure, model, reference, answer
):
    case = onnx_case.freeze(model, [{"x": X}, {"x": X * 3}], [None, [np.float32([7, 7])]])
    files = folder.files(failure(case, Result(Outcome.WRONG_SHAPE, reference_source=reference, data_set=1)))
    arrays = {name: np.load(io.BytesIO(data)).tolist() for name, data in files.items() if ".npy" in name}
    assert arrays == {"input0.npy": [3, -6], "expected0.npy": answer}
    assert b"onnxruntime" not in files["repro.py"]


def test_the_requirements_are_the_locks_and_leave_torch_out_of_an_onnx_case(one):
    lines = folder.files(one)["requirements.txt"].decode().splitlines()
    assert {*one.cell.stack.tvm, f"onnxruntime=={one.cell.stack.onnxruntime}"} <= set(lines)
    assert not [line for line in lines if line.startswith(("torch", "nvidia"))]


def test_names_and_messages_stay_text(reproducer, model):
    text = "a'\"\\\n```\n### Triage <b>@someone\x1b"
    model.graph.input[0].name = model.graph.node[0].input[0] = text
    result = replace(RESULTS[0], case=text, message=text, detail=text, notes=(text,))
    files = reproducer(model, [{text: X}], result)
    assert text in [node.value for node in ast.walk(ast.parse(files["repro.py"])) if hasattr(node, "value")]
    html = MarkdownIt().render(files["bug-report.md"].decode())
    headings = ["Expected behavior", "Actual behavior", "Environment", "Steps to reproduce", "Triage"]
    assert re.findall("<h3>(.*)</h3>", html) == headings
    assert "<b>" not in html
    assert "\x1b" not in html


@pytest.mark.parametrize("mine", ["out", "out/repro.py", "out/notes.txt"])
def test_nothing_of_the_users_is_replaced(one, tmp_path, mine):
    (tmp_path / mine).parent.mkdir(exist_ok=True)
    (tmp_path / mine).write_text("mine")
    with pytest.raises(UsageError, match="new or empty folder"):
        folder.write(one, tmp_path / "out")
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_a_failed_write_leaves_no_half(one, tmp_path, monkeypatch):
    real = Path.open

    def full_at_the_script(path, *arguments, **more):
        if path == tmp_path / "repro.py":
            raise OSError("No space left on device")
        return real(path, *arguments, **more)

    monkeypatch.setattr(Path, "open", full_at_the_script)
    with pytest.raises(OSError, match="No space"):
        folder.write(one, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--cell", "tvm27-x86_64"], "name the case"),
        (["--cell", "tvm*-aarch64", "-k", "elu"], "matches 4 cells"),
        (["--cell", "tvm27-aarch64", "--case", "two"], "this selects a and b"),
    ],
)
def test_a_call_that_is_not_for_one_case_in_one_cell_is_refused(cli, model, options, says):
    (cli.folder / "two").mkdir()
    for name in "ab":
        onnx.save(model, cli.folder / "two" / f"{name}.onnx")
    done = cli("repro", *options, "--engine", "local", "--out", "repro")
    assert done.code == 2
    assert says in done.text
    assert not done.out.exists()
