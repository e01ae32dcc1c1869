"""`tvm-matrix exec`. Only one test imports TVM."""

import signal

import pytest

from tests.edits import write_diff
from tests.system.parts import _wheel as wheel

pytestmark = pytest.mark.cells
EXEC = ("exec", "tvm27-x86_64", "--layer=none")


def test_a_script_finds_its_neighbours_but_none_of_them_hides_a_package_of_the_cells(cli):
    cli.environment["PYTHONSAFEPATH"] = "1"  # as the installed command has it, and `python -m` has not
    (cli.folder / "work").mkdir()
    for name in ("harness.py", "work/harness.py", "work/onnx.py"):
        (cli.folder / name).write_text("raise SystemExit('hidden')")
    (cli.folder / "work/helper.py").write_text("answer = 42")
    (cli.folder / "work/main.py").write_text("import harness.text, onnx, helper; print(helper.answer)")
    assert cli(*EXEC, "--", "work/main.py").text.endswith("42\n")
    (cli.folder / "here.py").write_text("import harness.text; print('here')")
    assert cli(*EXEC, "--", "-m", "here").text.endswith("here\n")


def test_only_the_variables_that_are_named_reach_the_cell(cli):
    cli.environment |= {"PASSED": "on", "PRIVATE": "kept"}
    code = "import os, harness; print([os.environ.get(name) for name in ('SET', 'PASSED', 'PRIVATE')])"
    done = cli(*EXEC, "--env", "SET=a=b c", "--env=PASSED", "--env=PYTHONPATH=more", "--", "-c", code)
    assert done.text.endswith("['a=b c', 'on', None]\n")
    done = cli(*EXEC, "--env=NEVER_SET", "--", "-c", "")
    assert (done.code, "NAME=VALUE" in done.text) == (2, True)


def test_a_patch_is_laid_over_the_cells_tvm(cli):
    diff = write_diff(cli.folder, "tvm27", ("__init__.py", ["import "], "raise SystemExit(7)\n"))
    assert cli(*EXEC, "--patch", diff, "--", "-c", "import tvm").code == 7


def test_a_further_package_is_added_but_changes_none_of_the_cells(cli):
    done = cli(*EXEC, "--with", "iniconfig==2.0.0", "--", "-c", "import iniconfig; print(iniconfig.__name__)")
    assert done.text.endswith("iniconfig\n")
    done = cli(*EXEC, "--with", "numpy<2", "--", "-c", "")
    assert (done.code, "needs numpy 1." in done.text) == (2, True)


def test_a_further_package_may_be_a_wheel_on_disk(cli):
    name, data = wheel("mine", "1.0", "print('my own')")
    path = cli.folder / "PR #12 at 100%" / name
    path.parent.mkdir()
    path.write_bytes(data)
    assert cli(*EXEC, "--with", path, "--", "-c", "import mine").text.endswith("my own\n")
    for wrong, cause in ((name, "No such file"), ("mine.whl", "filename")):
        done = cli(*EXEC, "--with", wrong, "--", "-c", "")
        assert (done.code, cause in done.text) == (2, True)
    (cli.folder / name).write_bytes(data)
    assert "second wheel" in cli(*EXEC, "--with", path, "--with", name, "--", "-c", "").text


@pytest.mark.parametrize(("handling", "code"), [("", 130), ("signal.signal(2, lambda *_: exit(5)); ", 5)])
def test_an_interrupt_is_the_programs_to_answer(cli, handling, code):
    process = cli.start(*EXEC, "--", "-uc", f"import signal, time; {handling}print('ready'); time.sleep(60)")
    assert "ready\n" in iter(process.stdout.readline, "")
    process.send_signal(signal.SIGINT)
    done = cli.finish(process)
    assert (done.code, "next run" in done.text) == (code, False)


def test_an_emulated_python_starts_programs_of_both_architectures(cli):
    (cli.folder / "main.py").write_text("""
import multiprocessing, os, subprocess, sys

if __name__ == "__main__":
    child = [sys.executable, "-c", "import os; print(os.uname().machine)"]
    subprocess.run(child, env={}, check=True)
    subprocess.run(child, close_fds=False, check=True)
    spawned = multiprocessing.get_context("spawn").Process(target=exec, args=(child[2],))
    spawned.start()
    spawned.join()
    subprocess.run([os.environ["CXX"], "-xc", "-", "-o", "seven"], input=b"int main() { return 7; }")
    print(subprocess.call(["./seven"], cwd=os.getcwd()))
    os.execv(child[0], child)
""")
    done = cli("exec", "tvm27-aarch64", "--layer=none", "--", "-u", "main.py")
    assert done.text.split()[-5:] == ["aarch64", "aarch64", "aarch64", "7", "aarch64"], done.text
