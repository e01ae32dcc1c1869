"""`verify --build`, with a command that lays out the released wheel's libraries."""

import json
import re
import shutil

import pytest

from matrix.verify.change import built, checkout
from tests.builds.conftest import FRONTEND
from tests.trees.test_running import X86, cases, verdict

pytestmark = pytest.mark.cells


@pytest.fixture(scope="module")
def cli(new_cli):
    """One cache, so that the base is built once."""
    return new_cli()


@pytest.fixture
def clone(wheel_clone):
    yield wheel_clone
    wheel_clone.git("restore", ".")
    wheel_clone.builds_since_last_asked()


def verify(cli, clone, *options, command=None, guard=0):
    given = ("--checkout", clone.root, "--base=main", "--build", command or clone.command)
    return cli("verify", "--engine=local", f"--cell={X86}", f"--neighbours={guard}", *given, *options)


def test_both_sides_are_built_once_and_python_needs_no_other_build(cli, clone):
    clone.edit("src/binary.cc", "= ADD", "= SUBTRACT")
    done = verify(cli, clone, *cases(cli.folder, "Sub"))
    assert verdict(done) == (0, "fixed", {("Sub", X86): ("wrong-value", "pass")})
    assert clone.builds_since_last_asked() == ["x86_64", "x86_64"]
    assert "| compiling binary.cc" in done.text
    assert "compiling binary.cc" in (done.out / "build-change-x86_64.log").read_text()

    clone.git("restore", ".")
    clone.write(FRONTEND, (clone.root / FRONTEND).read_text() + "\nSub.relax_op = lambda a, b: a + -b\n")
    done = verify(cli, clone, *cases(cli.folder, "Sub"))
    assert verdict(done) == (0, "fixed", {("Sub", X86): ("wrong-value", "pass")})
    assert clone.builds_since_last_asked() == []
    assert [path.name for path in done.out.glob("*.log")] == ["build-base-x86_64.log"]


def test_an_edit_that_leaves_the_libraries_as_they_are_is_no_error(cli, clone):
    clone.edit("src/binary.cc", "int", "/* a comment */ int")
    done = verify(cli, clone, "--gate", guard=50)
    assert verdict(done)[:2] == (0, "no-regression")
    assert "have the same libraries" in done.text
    assert json.loads((done.out / "verdict.json").read_text())["guard"]["broad"] == 0


def test_code_for_aarch64_alone_needs_a_build_for_it(clone):
    clone.write("src/binary.cc", "#ifdef __aarch64__\n" + "\n" * 9 + "int lanes = 4;\n#endif\n")
    clone.write("src/plain.cc", "int lanes = 4;\n")
    difference = checkout.read(clone.root, "main")
    assert built.with_code_for_arm(difference, ["src/binary.cc", "src/plain.cc"]) == ["src/binary.cc"]
    (clone.root / "src/plain.cc").unlink()


def test_a_change_that_does_not_build_has_regressed_once_the_base_is_seen_to_build(cli, clone):
    clone.write("src/binary.cc", "#error\n")
    done = verify(cli, clone, "--gate")
    assert verdict(done) == (1, "regressed", {("(build)", X86): ("pass", "error")})
    assert "it does not compile" in (done.out / "build-change-x86_64.log").read_text()
    assert "<b>it does" not in (done.out / "index.html").read_text()

    shutil.rmtree(cli.cache / "builds/work")  # as in CI, which keeps only the libraries
    clone.builds_since_last_asked()
    assert verify(cli, clone, "--gate").code == 1
    assert clone.builds_since_last_asked() == ["x86_64", "x86_64"]


def test_a_change_after_which_tvm_cannot_be_imported_has_regressed(cli, clone):
    clone.write("python/tvm/error.py", "raise ImportError('a circle')")
    done = verify(cli, clone, "--gate", *cases(cli.folder, "Add"))
    assert verdict(done) == (1, "regressed", {("(self-check)", X86): ("pass", "error")})
    assert "TVM can no longer be imported: ImportError: a circle" in done.text


def test_a_base_that_does_not_build_is_no_proof(cli, clone):
    clone.edit("src/binary.cc", "= ADD", "= SUBTRACT")
    done = verify(cli, clone, "--gate", command="echo no compiler; exit 9")
    assert verdict(done)[:2] == (3, "not-fixed")
    assert "The base's build for x86_64 exited with code 9." in done.text
    assert "no compiler" in (done.out / "build-base-x86_64.log").read_text()


def test_nothing_is_built_for_bad_input_or_for_docs(cli, clone):
    clone.write("docs/index.rst", "Docs\n")
    assert verdict(verify(cli, clone, "--gate", command="false"))[:2] == (0, "not-applicable")
    shutil.rmtree(clone.root / "docs")
    clone.edit("src/binary.cc", "= ADD", "= OTHER")
    assert verify(cli, clone, "--case=missing.onnx").code == 2
    assert verify(cli, clone, "--cell=tvm19-x86_64").code == 2
    assert clone.builds_since_last_asked() == []


def test_a_commit_is_indexed_on_its_build(cli, clone):
    (cli.folder / "mine").mkdir()
    cases(cli.folder / "mine", "Sub")
    (cli.folder / "mine.toml").write_text('format = 1\n[suites.mine]\npath = "mine"\n')
    given = ("--engine=local", "--config=mine.toml", "--checkout", clone.root, "--build", clone.command)
    indexed = cli("index", *given, "--suite=mine")
    assert (indexed.code, f"Indexed in {X86}: 1 model." in indexed.text) == (0, True), indexed.text
    assert re.search("Building|libraries of .* are in the cache", indexed.text)
