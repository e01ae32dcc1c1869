"""What is refused before any slow work: these commands have an empty cache, and build nothing in it."""

import platform
import sys

import pytest

from matrix import config
from matrix.cells import selection as cells
from matrix.errors import UsageError
from matrix.host import machine
from matrix.workspace import Workspace


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--cell tvm27-arm", "unknown cell 'tvm27-arm'"),
        ("--suite seed", "Did you mean 'seeds'"),
        ("-k nothing-like-it", "'nothing-like-it' matches no case"),
        ("--shard 3/2", "--shard '3/2'"),
        ("--mode fast", "fast"),
        ("--cels x", "--cels"),
        ("--config missing.toml", "missing.toml"),
        ("--case missing.onnx", "missing.onnx"),
        ("--suite seeds --case cut.onnx", "cut.onnx"),
        ("--case bad.py", "bad.py"),
        ("--case bad.py --case other/bad.py", "would both be the case 'bad'"),
        ("--out cut.onnx", "cannot write to cut.onnx"),
    ],
)
def test_bad_input_exits_2_at_once(cli, arguments, words):
    (cli.folder / "cut.onnx").write_bytes(b"\x08\x08\x3a\x7f\x0a")
    (cli.folder / "other").mkdir()
    for name in ("bad.py", "other/bad.py"):
        (cli.folder / name).write_text("class Model(:\n")
    run = cli("run", *arguments.split())
    assert (run.code, words in run.text, "Traceback" in run.text) == (2, True, False), run.text
    assert not (cli.cache / "layers").exists()


def test_clean_shows_first_and_removes_only_what_is_ours(cli):
    ours = ["layers/torch-0123456789abcdef/root/a", "results/0123456789abcdef.jsonl", f"cases/{'0' * 64}"]
    ours += [f"test-cases/{'0' * 64}", "layers/seal-0123456789abcdef"]  # a seal is in use while its image is
    theirs = ["notes.txt", "layers/mine/a", "results/mine.jsonl"]
    for name in ours + theirs:
        (cli.cache / name).parent.mkdir(parents=True, exist_ok=True)
        (cli.cache / name).write_bytes(bytes(2_000_000))

    def left(*options):
        assert cli("clean", *options).code == 0
        return [name for name in ours + theirs if (cli.cache / name).exists()]

    assert "4 MB, of which 2 MB unused" in cli("clean").text
    assert left() == ours + theirs
    assert left("--unused") == ours[1:] + theirs
    assert left("--results") == ours[2:] + theirs
    assert left("--all") == theirs


def test_clean_removes_the_scratch_folders_that_a_killed_run_left(cli):
    for name in ("worker-a1b2_c3d", "unpacked-a1b2_c3d", "worker-mine"):
        (cli.cache / "tmp" / name).mkdir(parents=True)
    assert cli("clean", "--unused").code == 0
    assert [path.name for path in (cli.cache / "tmp").iterdir()] == ["worker-mine"]


def test_doctor_says_what_each_cell_needs(cli):
    line = next(line for line in cli("doctor").text.splitlines() if "tvm27-aarch64 " in line)
    assert "GB to build" in line
    assert ("under QEMU" in line) == (platform.machine() == "x86_64")


def test_an_arm_machine_leaves_x86_cells_out_and_refuses_to_be_asked_for_them(monkeypatch, capsys):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    workspace = Workspace(config.load(), "local")

    def runnable(*patterns):
        return [cell.id for cell in workspace.runnable(cells.select(workspace.config, patterns), patterns)]

    assert runnable() == [f"tvm{number}-aarch64" for number in (19, 25, 26, 27)]
    assert "Left out" in capsys.readouterr().err
    assert runnable("tvm27-*") == [workspace.preparer().id] == ["tvm27-aarch64"]
    with pytest.raises(UsageError, match="only x86-64 cells"):
        runnable("tvm27-aarch64", "tvm19-x86_64")


def test_windows_is_told_the_way_forward(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(UsageError, match="WSL 2"):
        machine.require_posix()
