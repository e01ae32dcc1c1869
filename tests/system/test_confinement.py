"""The local engine confines a user's code, however it gets into a cell, and a denial is nobody's verdict."""

import socket

import onnx
import pytest

from matrix import cli as command_line
from matrix.sandbox import launching
from tests.edits import write_diff
from tests.system.parts import model

pytestmark = pytest.mark.cells
NATIVE = ("--engine=local", "--cell=tvm27-x86_64", "--jobs=1")
SECRET = "words of the user's own"
MODULE = """
import torch
class Model(torch.nn.Module):
    def forward(self, x):
        return x + 1
def get_inputs():
    try:
        open({notes})
    except OSError:
        pass
    return [torch.ones(2)]
"""
RPC_TEST = """
from tvm import rpc

def test_rpc():
    server = rpc.Server(key="own")
    remote = rpc.connect("127.0.0.1", server.port, key="own")
    remote.upload(bytearray(b"abc"), "blob")
    assert remote.download("blob") == b"abc"
"""


# As a TVM that was built on this machine raises it: with a frame in a source file that is still there.
ERROR_IN_CPP = """
import tvm_ffi

def test_it():
    backtrace = '  File "{source}", line 1, in Lower\\n'
    raise tvm_ffi.core.Error("InternalError", "Check failed", backtrace).py_error()
"""


def notes_in(folder):
    """A file of the user's, and Python that gives its path in a way that no reading of the source finds."""
    notes = folder.resolve() / "notes.txt"
    notes.write_text(SECRET)
    return notes, f"bytes.fromhex('{bytes(notes).hex()}').decode()"


def by_case(run):
    return {case: result for (case, _), result in run.results.items()}


@pytest.fixture(scope="module")
def tried(new_cli):
    cli = new_cli()
    notes, path = notes_in(cli.folder)
    (cli.folder / "cases").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as server:
        scripts = {
            "reads": f"print(open({path}).read())",
            "catches": f"try:\n    open({path})\nexcept OSError:\n    print('no matter')",
            "writes": f"open({path}, 'w')",
            "by-a-program": f"subprocess.run(['/bin/cat', {path}])",
            "connects": f"socket.create_connection({server.getsockname()})",
            "writes-a-layer": "open(tvm.__file__ + '.new', 'w')",
            "writes-the-cache": "open(os.environ['HOME'] + '/../new', 'w')",
            "stays-inside": "open('own', 'w').write('x')\nassert open('own').read() == 'x'",
        }
        for name, code in scripts.items():
            (cli.folder / f"cases/{name}.py").write_text(f"import os, socket, subprocess, tvm\n{code}\n")
        tests = {
            "rpc": RPC_TEST,
            "imports": f"try:\n    open({path})\nexcept OSError:\n    pass\n"
            "def test_a(): pass\ndef test_b(): pass",
            "skips": f"import pytest\ndef test_it():\n    try:\n        open({path})\n"
            "    except OSError:\n        pytest.skip()",
        }
        (source := notes.with_name("lower.cc")).write_text(SECRET)
        tests["cpp"] = ERROR_IN_CPP.format(source=source)
        (cli.folder / "tests").mkdir()
        for name, code in tests.items():
            (cli.folder / f"tests/test_{name}.py").write_text(code)
        run = cli("run", *NATIVE, "--case=cases", "--tests=tests", "--no-confirm")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    return run, notes


@pytest.mark.parametrize(
    ("case", "attempt"),
    [
        ("reads", "read {notes}"),
        ("catches", "--allow-read {notes}"),
        ("writes", "--allow-write {notes}"),
        ("by-a-program", "read {notes}"),
        ("connects", "of 127.0.0.1"),
        ("writes-a-layer", "__init__.py.new"),
        ("writes-the-cache", "/new"),
        ("test_imports.py::test_a", "read {notes}"),
        ("test_imports.py::test_b", "read {notes}"),
        ("test_skips.py::test_it", "read {notes}"),
    ],
)
def test_a_denial_is_named_and_is_neither_green_nor_against_tvm(tried, case, attempt):
    run, notes = tried
    (result,) = (result for name, result in by_case(run).items() if name.endswith(case))
    assert (run.code, result["outcome"]) == (3, "broken"), run.text
    # A report may shorten the folders of a path.
    assert all(part in result["message"] for part in attempt.format(notes=f"|{notes.name}").split("|"))


def test_a_traceback_that_names_tvms_sources_is_no_denial(tried):
    (result,) = (result for name, result in by_case(tried[0]).items() if "test_cpp.py" in name)
    assert (result["outcome"], "lower.cc" in result["detail"]) == ("failed", True), result


def test_nothing_leaks_and_what_stays_inside_passes(tried):
    run, notes = tried
    assert notes.read_text() == SECRET
    assert SECRET not in run.text + (run.out / "results.json").read_text()
    passed = [name.rpartition(":")[2] for name, result in by_case(run).items() if result["outcome"] == "pass"]
    assert sorted(passed) == ["stays-inside", "test_rpc"]


def test_no_result_outlives_the_allowance_or_the_file_that_it_needed(cli):
    notes, path = notes_in(cli.folder)
    (cli.folder / "cases").mkdir()
    (cli.folder / "cases/bug.py").write_text(f"import tvm\nassert open({path}).read() == {SECRET!r}\n")
    (cli.folder / "allowing.toml").write_text('format = 1\nallow-read = ["notes.txt"]\n')

    def result(*options):
        return by_case(cli("run", *NATIVE, "--case=cases/bug.py", "--no-confirm", *options))["bug"]

    unconfined = result("--unconfined")
    assert (unconfined["outcome"], "--unconfined" in unconfined["rerun"]) == ("pass", True)
    assert result("--config=allowing.toml")["outcome"] == "pass"
    assert result()["outcome"] == "broken"
    notes.write_text("changed")
    changed = result("--allow-read=notes.txt")
    assert (changed["outcome"], changed["rerun"][:2]) == ("failed", ["--allow-read", "notes.txt"])


def test_inputs_that_were_made_after_a_denial_are_refused(cli):
    notes, path = notes_in(cli.folder)
    (cli.folder / "case").mkdir()
    (cli.folder / "case/case.py").write_text(MODULE.format(notes=path))
    run = cli("run", *NATIVE, "--case=case")
    assert (run.code, f"--allow-read {notes}" in run.text) == (2, True), run.text


def test_a_patch_is_confined_as_it_loads(cli):
    notes, path = notes_in(cli.folder)
    onnx.save(model("g"), cli.folder / "g.onnx")
    edit = ("topi/utils.py", ["def get_const_int("], f"open({path}, 'w')\n")
    run = cli(
        "verify", *NATIVE, "--patch", write_diff(cli.folder, "tvm27", edit), "--case=g.onnx", "--neighbours=0"
    )
    assert (run.code, notes.read_text(), "Confinement denied" in run.text) == (3, SECRET, True), run.text


def test_it_holds_under_qemu(cli):
    notes, path = notes_in(cli.folder)
    (cli.folder / "cases").mkdir()
    (cli.folder / "cases/bug.py").write_text(f"import tvm\nopen({path}, 'w')\n")
    run = cli("run", "--engine=local", "--cell=tvm27-aarch64", "--case=cases/bug.py", "--no-confirm")
    assert (run.code, notes.read_text(), "Confinement denied" in run.text) == (3, SECRET, True), run.text


def test_a_machine_that_cannot_confine_runs_only_data_unless_told(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(launching, "obstacle", lambda: "the kernel has no Landlock")
    monkeypatch.chdir(tmp_path)
    onnx.save(model("g"), "g.onnx")
    (tmp_path / "bug.py").write_text("import tvm\nassert tvm.__version__\n")
    (tmp_path / "test_it.py").write_text("def test_it(): pass\n")
    diff = write_diff(tmp_path, "tvm27", ("topi/utils.py", ["def get_const_int("], "PATCHED = True\n"))

    def call(*arguments):
        return command_line._exit_code(list(map(str, arguments))), "".join(capfd.readouterr())

    for code in (
        ("run", "--case=bug.py"),
        ("run", "--tests=test_it.py"),
        ("verify", "--patch", diff, "--case=g.onnx"),
    ):
        status, text = call(*code, *NATIVE)
        assert (status, "no Landlock" in text, "--unconfined" in text) == (2, True, True), text
    assert call("run", *NATIVE, "--case=g.onnx")[0] == 0
    assert call("run", *NATIVE, "--case=bug.py", "--unconfined")[0] == 0
    assert "no Landlock" in call("doctor", "--engine=local")[1]
