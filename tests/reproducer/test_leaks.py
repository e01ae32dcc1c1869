"""Nothing that is made for posting holds a local path, or a neighbour of the case that it does not use."""

import base64
import json
import re
import subprocess
import sys
import zlib
from contextlib import suppress

import numpy as np
import onnx.parser
import pytest

from tests import edits

pytestmark = pytest.mark.cells

CELL = ("--cell", "tvm27-x86_64", "--engine", "local")
SECRETS = rb"[Qq]uixot|salary|" + re.escape(str(edits.config.PACKAGE.parent).encode())

# ONNX Runtime opens the model by a name that is worked out, and its weights by a name that only it knows.
SCRIPT = """\
import os, tempfile, warnings
import numpy as np, onnxruntime, tvm
import helper

print(os.getcwd(), tempfile.mkdtemp(), tvm.__file__, os.environ["CXX"], os.path.realpath(np.__file__))
warnings.warn("look")
open("gol"[::-1] + ".t" + "xt", "w").write("begun")
session = onnxruntime.InferenceSession("ten"[::-1] + ".onn" + "x")
(y,) = session.run(None, {"x": np.load(helper.NAME)})
helper.fail(f"y is {y.sum()} in {os.getcwd()} with {os.environ['CXX']}")
open("later.txt")
"""
HELPER = "NAME = 'x.npy'\ndef fail(text):\n    raise ValueError(text)\n"
GUARDED = "import ctypes, os, tvm\nif os.path.exists('later.txt'):\n    ctypes.string_at(0)\n"
EXPORTS = """\
import onnx.parser
from tvm.relax.frontend.onnx import from_onnx

text = '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) {y = Abs(x)}'
model = onnx.parser.parse_model(text)
model.graph.node[0].doc_string = f"{__file__}(4): forward, {onnx.__file__}(1): export"
from_onnx(model)
"""
TEST = """\
import os, pytest, tvm, helper

@pytest.mark.parametrize("beside", [os.path.abspath(helper.__file__)], ids=str)
def test_it(tmp_path, beside):
    print(os.environ["PATH"], tmp_path)
    tvm.runtime.load_module(str(tmp_path / helper.NAME))
    open("later.txt")
"""


def everything_in(folder):
    """Each file's name and bytes, and what the page and the JUnit files hold packed."""
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        yield path, str(path.relative_to(folder)).encode() + b"\n" + path.read_bytes()
        for packed in re.findall(rb"eJ[A-Za-z0-9+/]{8,}=*", path.read_bytes()):
            with suppress(ValueError, zlib.error):
                yield path, zlib.decompress(base64.b64decode(packed))


def leaks(folder):
    found = list(everything_in(folder))
    assert found
    return [
        (path.name, hit[0])
        for path, data in found
        if (hit := re.search(rb".{0,80}(%s).{0,80}" % SECRETS, data))
    ]


def names(folder):
    return {path.name for path in folder.iterdir()} - {"repro.py", "bug-report.md", "requirements.txt"}


@pytest.fixture(scope="module")
def user(new_cli):
    """One whose home, cache, temporary folder and working folder all have a telling name."""
    cli = new_cli()
    home, cache, temporary = (cli.folder / name for name in ("Don Quixoté_1", "quixote cache", "quixote-tmp"))
    cli.cache.rename(cache)
    (cli.folder / "quixote-link").symlink_to(home)
    cli.environment |= {"TVM_MATRIX_CACHE": str(cache), "TMPDIR": str(temporary)}
    cli.environment["HOME"] = str(cli.folder / "quixote-link")
    cli.cases, cli.folder = cli.folder / "quixote-link/bug", cli.folder / "quixote-work"
    for folder in (home / "bug", temporary, cli.folder):
        folder.mkdir(parents=True)
    texts = {"bug.py": SCRIPT, "helper.py": HELPER, "guarded.py": GUARDED, "exports.py": EXPORTS}
    for name, text in (
        texts | {"test_it.py": TEST, "later.txt": "unread", "log.txt": "salary", "salary-notes.txt": "salary"}
    ).items():
        (cli.cases / name).write_text(text)
    np.save(cli.cases / "x.npy", np.float32([1, 2]))
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) {y = Add(x, w)}'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([10, 20]), "w"))
    onnx.save(model, cli.cases / "net.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    return cli


def test_a_run_names_no_local_folder_and_its_commands_still_work(user):
    ran = user(
        "run", *CELL, "--case", user.cases / "bug.py", "--tests", user.cases / "test_it.py", "--out", "run"
    )
    assert [result["outcome"] for result in ran.results.values()] == ["failed", "failed"], ran.text
    assert "y is 33.0 in . with CACHE/layers/" in ran.results["bug", "tvm27-x86_64"]["message"]
    assert not leaks(ran.out)
    assert not re.search(SECRETS, user("report", "run", "--github", "--out", "merged").text.encode())

    command = re.search(r"Rerun: tvm-matrix (.*--case.*)", (ran.out / "junit.xml").read_text())[1]
    again = f"{sys.executable} -m matrix {command} --engine local"
    assert subprocess.run(["bash", "-c", again], cwd=user.folder, env=user.environment).returncode == 1


def test_a_reproducer_holds_what_the_script_opened_and_fails_as_it_does(user):
    written = user("repro", *CELL, "--case", user.cases / "bug.py", "--out", "script")
    assert written.code == 0, written.text
    assert names(written.out) == {"bug.py", "helper.py", "x.npy", "net.onnx", "w.bin"}
    assert not leaks(written.out)
    for name in names(written.out):
        assert f"  {name}\n" in written.text
        assert f"`{name}`" in (written.out / "bug-report.md").read_text()
    assert "y is 33.0" in user("exec", "tvm27-x86_64", "--layer", "none", "--", "script/repro.py").text


def test_a_reproducer_holds_what_the_test_opened(user):
    written = user("repro", *CELL, "--tests", f"{user.cases}/test_it.py::test_it", "--out", "test")
    assert written.code == 0, written.text
    assert {path.name for path in written.out.rglob("*.*")} >= {"test_it.py", "helper.py"}
    assert not list(written.out.rglob("later.txt"))
    assert "1 failed" in user("exec", "tvm27-x86_64", "--layer", "pytest", "--", "test/repro.py").text
    assert not leaks(written.out)


def test_a_file_that_must_only_be_there_is_given_as_zeros(user):
    written = user("reduce", *CELL, "--case", user.cases / "guarded.py", "--out", "reduced")
    assert written.code == 0, written.text
    assert (written.out / "reproducer/later.txt").read_bytes() == bytes(len("unread"))
    assert not leaks(written.out)


def test_a_plan_holds_only_what_its_cases_name_or_open(user):
    planned = user("plan", *CELL, "--case", user.cases / "bug.py", "--out", "plan")
    assert planned.code == 0, planned.text
    assert not leaks(planned.out)
    ran = user("run", *CELL, "--plan", "plan", "--out", "planned")
    assert "y is 33.0" in ran.results["bug", "tvm27-x86_64"]["message"]


def test_a_captured_model_loses_the_paths_that_its_exporter_noted(user):
    captured = user("capture", "--case", user.cases / "exports.py", "--engine", "local", "--out", "captured")
    assert onnx.load(captured.out / "model.onnx").graph.node[0].doc_string.startswith("exports.py(4)")
    assert not leaks(captured.out)


def test_a_proof_names_no_local_folder(user):
    breaks = (
        "relax/frontend/onnx/onnx_frontend.py",
        ["def from_onnx(", "    # Error"],
        "    raise KeyError(__file__)\n",
    )
    patch = edits.write_diff(user.cases.parent, "tvm27", breaks)
    cases = ("--case", user.cases / "exports.py", "--tests", user.cases / "test_it.py")
    done = user("verify", *CELL, "--patch", patch, *cases, "--neighbours", "0", "--out", "proof")
    assert json.loads((done.out / "verdict.json").read_text())["verdict"] == "regressed", done.text
    assert "KeyError: 'tvm/relax/frontend/onnx/onnx_frontend.py'" in (done.out / "halves.json").read_text()
    assert not leaks(done.out)
