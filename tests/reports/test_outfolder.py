"""No command takes a user's file, and no earlier result passes for a new one."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from matrix import cli as command_line
from matrix.ci import plans
from reports.junit import own_format

RELEASED = Path(__file__).parents[1] / "released/1648292"
REPORT = ["index.html", "summary.md", "junit.xml", "results.json"]
CELL = "--cell=tvm27-x86_64"
CALLS = {
    "run": ("run", CELL, "--engine=local", "--case=absent.onnx"),
    "verify": ("verify", CELL, "--engine=local", "--patch=fix.diff", "--case=absent.onnx"),
    "report": ("report", str(RELEASED / "out")),
    "plan": ("plan", CELL, "--engine=local", "--case=absent.onnx"),
}


@pytest.fixture
def call(tmp_path, monkeypatch, capsys):
    """The command in this process, beside a green `out` and a `plan` as the first release left them."""
    for name in ("out", "plan"):
        shutil.copytree(RELEASED / name, tmp_path / name)
    (tmp_path / "fix.diff").write_text("--- a/python/tvm/a.py\n+++ b/python/tvm/a.py\n@@ -1 +1 @@\n-a\n+b\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TVM_MATRIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def call(*arguments):
        with pytest.raises(SystemExit) as end:
            command_line.main(arguments)
        return end.value.code, " ".join("".join(capsys.readouterr()).split())

    return call


def files(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((command, name) for command in ("run", "verify", "report") for name in [*REPORT, "unfinished.txt"]),
        *((command, ".lock") for command in CALLS),
        ("run", "cells/tvm27-x86_64.xml"),
        ("run", "cells"),
        ("verify", "cells/tvm27-x86_64.xml"),
        ("verify", "verdict.json"),
        ("report", "cells/mine-x86_64.xml"),
        ("plan", "plan.json"),
        ("plan", "cases"),
    ],
)
def test_a_users_file_is_named_and_kept(call, command, name):
    path = Path("mine", name)
    path.parent.mkdir(parents=True)
    path.write_text('{"format": 1, "about": "tvm-matrix"}')
    code, text = call(*CALLS[command], "--out", "mine")
    assert (code, str(path) in text) == (2, True), text
    assert {".lock": b""} | files("mine") == {".lock": b"", name: b'{"format": 1, "about": "tvm-matrix"}'}


def test_a_link_is_the_users_and_a_file_that_is_not_in_the_way_stays(call):
    Path("mine").mkdir()
    Path("mine/verdict.json").write_text("mine")
    assert call("report", "out", "--out", "mine")[0] == 0
    Path("mine/index.html").unlink()
    Path("mine/index.html").symlink_to("summary.md")
    assert call("report", "out", "--out", "mine")[0] == 2
    assert (Path("mine/index.html").is_symlink(), Path("mine/verdict.json").read_text()) == (True, "mine")


def test_a_file_that_appears_during_the_work_is_kept(call, monkeypatch):
    monkeypatch.setattr(own_format, "write_merged", lambda *_: Path("out/summary.md").write_text("mine"))
    assert call(*CALLS["report"])[0] == 2
    assert Path("out/summary.md").read_text() == "mine"


@pytest.mark.parametrize("arguments", [*CALLS.values(), ("repro", CELL, "-k", "a")])
def test_an_empty_out_is_refused(call, arguments):
    before = files(".")
    code, text = call(*arguments, "--out", "")
    assert (code, "--out is empty" in text, files(".")) == (2, True, before)


@pytest.mark.parametrize(
    "refused",
    [CALLS["run"], CALLS["verify"], ("run", "--shard=0/1"), ("run", "--mode=fast"), ("report", "absent.xml")],
)
def test_after_a_refusal_the_old_report_is_set_aside_whole(call, refused):
    before = files("out")
    for _ in range(2):
        assert call(*refused)[0] == 2
        assert files("out/.earlier") == {name: data for name, data in before.items() if name != ".lock"}
    assert sorted(path.name for path in Path("out").rglob("*.*") if ".earlier" not in path.parts) == [
        ".lock",
        "unfinished.txt",
    ]
    assert call("report", "out", "--out", "again")[0] == 3
    assert call("report", "out/.earlier")[0] == 0
    assert set(files("out")) == {".lock", *REPORT, "cells/mine-x86_64.xml"}


def test_a_killed_command_leaves_a_gap_even_beside_a_green_run(call):
    script = (
        "import os, pathlib; from reports.folder import OutFolder\n"
        "with OutFolder(pathlib.Path('out')).claim(): os.kill(os.getpid(), 9)"
    )
    environment = os.environ | {"PYTHONPATH": str(RELEASED.parents[2])}
    subprocess.run([sys.executable, "-c", script], env=environment, check=False)
    code, text = call("report", "out", str(RELEASED / "out"), "--out", "all")
    assert (code, "has not finished" in text) == (3, True)
    assert call("report", "out")[0] == call("report", "out")[0] == 3


def test_a_folder_that_is_an_input_keeps_its_results(call):
    assert call("report", "absent.xml", "--against", "out")[0] == 2
    assert not Path("out/summary.md").exists()
    assert call(*CALLS["report"], "--against", "out")[0] == 0
    assert "Since the earlier run: no change" in Path("out/summary.md").read_text()
    assert call("report", "out/junit.xml")[0] == call("report", "out")[0] == 0


@pytest.mark.parametrize("refused", [CALLS["plan"], ("plan", "--cell=none"), ("plan", "--shards=many")])
def test_a_refused_plan_withdraws_the_old_one(call, refused):
    assert call(*refused)[0] == 2
    assert "holds no plan" in call("report", "out", "--plan=plan")[1]
    assert plans.read(Path("plan/.earlier")).plan.shards == 2


def test_a_plan_takes_a_latin_1_name_and_shares_a_folder_with_a_report(call):
    name = os.fsdecode(b"caf\xe9")
    shutil.copy(RELEASED / "cases/19558-argmax-nan/model.onnx", f"{name}.onnx")
    assert call("report", "out", "--out=plan")[0] == 0
    for _ in range(2):
        assert call("plan", CELL, "--engine=local", f"--case={name}.onnx")[0] == 0
    assert plans.read(Path("plan")).plan.named == (name,)
    assert call("report", "plan")[0] == 0


def test_a_full_output_disk_is_not_blamed_on_the_cache(call, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(own_format.JUnitXml, "write", fill_the_disk)
    code, text = call("report", "out")
    assert (code, "disk of out is full" in text, "clean" in text) == (3, True, False)
    assert Path("out/cells/mine-x86_64.xml").exists()
