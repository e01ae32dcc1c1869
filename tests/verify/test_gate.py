"""The gate's verdicts. Those that need cells are in test_pull_requests.py."""

import json
import os
import threading
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from harness.results import Outcome, Result, Stage
from matrix.options import RunOptions
from matrix.sources.builds.cache import BuildError
from matrix.verify import failed_build, gate, proof_output
from matrix.verify.change import scope
from matrix.verify.change.built import Side, SideDoesNotBuildError
from matrix.verify.change.doubt import Doubt
from matrix.verify.options import VerifyOptions
from matrix.verify.verdict import Verification
from reports import merge
from tests.verify.test_verdict import CELLS, RESULTS, compare, findings, only_on_x86


def of_test(outcome, message="", stage=Stage.RUN, **fields):
    return Result(Outcome(outcome), message, stage, test_file="test_x.py", **fields)


def lacking(module):
    said = f"The file cannot be collected: ModuleNotFoundError: No module named '{module}'"
    return of_test("failed", said, Stage.IMPORT)


TESTS = {
    "passes": of_test("pass"),
    "passed-in-the-old-file": of_test("pass", digest="old"),
    "fails": of_test("failed", "assert 1 == 2"),
    "unreadable": of_test("failed", "The file cannot be collected: SyntaxError", Stage.IMPORT),
    "stalls": of_test("timeout", "The process gave no answer in 120 s.", seconds=120),
    "passes-slowly": of_test("pass", seconds=90),
    "gpu": of_test("skipped", "need cuda"),
    "xfail": of_test("failed", "assert 1 == 2", foreseen="It is known."),
    "no-device": of_test("failed", "InternalError: Device API cuda is not enabled."),
    "skips-tf": of_test("skipped", "could not import 'tensorflow': No module named 'tensorflow'"),
    "no-tf": lacking("tensorflow"),
    "no-tvm-module": lacking("tvm.relax.new"),
    "no-submodule": lacking("numpy.typo"),
}


@pytest.fixture(autouse=True)
def _results_of_tests(monkeypatch):
    for word, result in TESTS.items():
        monkeypatch.setitem(RESULTS, word, result)


def gated(own, other, smoke="pass>pass"):
    comparison = compare({"own": own, "other": other, "smoke": smoke}, named=("own",))
    return replace(comparison, gate=True, optional={"own"}, smoke={"smoke"})


@pytest.mark.parametrize(
    ("own", "other", "verdict", "code"),
    [
        ("fails>passes", "pass>pass", "fixed", 0),
        ("passes>passes", "pass>pass", "no-regression", 0),
        ("passes>passes", "wrong>wrong", "no-regression", 0),
        ("fails>passes gpu>gpu", "pass>pass", "no-regression", 0),
        ("gpu>gpu", "wrong>pass", "no-regression", 0),
        ("gpu>gpu", "skipped>skipped", "no-regression", 0),
        ("fails>gpu", "pass>pass", "no-regression", 0),
        ("fails>no-device", "pass>pass", "no-regression", 0),
        ("passed-in-the-old-file>gpu", "pass>pass", "no-regression", 0),
        ("no-tf>no-tf", "pass>pass", "no-regression", 0),
        ("no-tf>no-tf", "skipped>skipped", "not-fixed", 3),
        ("skips-tf>skips-tf", "wrong>wrong", "not-fixed", 3),
        ("fails>fails", "pass>pass", "not-fixed", 1),
        ("fails>passes fails>fails", "pass>pass", "not-fixed", 1),
        ("unreadable>unreadable", "pass>pass", "not-fixed", 1),
        ("fails>no-tf", "pass>pass", "not-fixed", 1),
        ("no-tvm-module>no-tvm-module", "pass>pass", "not-fixed", 1),
        ("no-submodule>no-submodule", "pass>pass", "not-fixed", 1),
        ("fails>stalls", "pass>pass", "not-fixed", 3),
        ("stalls>stalls", "pass>pass", "not-fixed", 3),
        ("passes-slowly>stalls", "pass>pass", "not-fixed", 3),
        ("passes>passes", "passes-slowly>stalls", "not-fixed", 3),
        ("passes>stalls", "pass>pass", "regressed", 1),
        ("fails>xfail", "pass>pass", "no-regression", 0),
        ("passes>xfail", "pass>pass", "regressed", 1),
        ("passes>gpu", "pass>pass", "regressed", 1),
        ("passes>no-device", "pass>pass", "regressed", 1),
        ("passes>no-tf", "pass>pass", "regressed", 1),
        ("gpu>gpu", "pass>pass pass>wrong", "regressed", 1),
        ("passes>passes", "passes>gpu", "regressed", 1),
        ("passes>passes", "pass>missing", "not-fixed", 3),
        ("passes>passes", "wrong-once>wrong", "not-fixed", 3),
    ],
)
def test_the_verdict_is_the_same_in_every_file(own, other, verdict, code, tmp_path):
    proof_output.write(findings(gated(own, other)), tmp_path)
    record = json.loads((tmp_path / "verdict.json").read_text())
    assert (record["verdict"], record["exit_code"]) == (verdict, code)
    assert merge.load([tmp_path]).exit_code == code
    tags = {element.tag for element in ElementTree.parse(tmp_path / "junit.xml").iter()}
    assert bool(tags & {"error", "failure"}) == bool(code)


def test_no_regression_needs_evidence_from_each_cell_and_no_doubt():
    assert gated("gpu>gpu", "wrong>wrong", smoke="pass>pass error>error").exit_code == 3
    native = compare({"own": "passes>passes missing>missing"}, named=("own",))
    [doubt] = replace(only_on_x86(native, "own"), gate=True).doubts
    assert doubt.cause.startswith("In tvm27-aarch64, no case was judged right")
    assert Verification((), (), (), gate=True).exit_code == 3
    stale = replace(gated("passes>passes", "pass>pass"), doubts_of_setup=(Doubt("The tree is stale."),))
    assert (stale.verdict, stale.exit_code) == ("not-fixed", 3)


def test_a_new_test_that_only_runs_out_of_time_names_the_setting():
    [doubt, _] = gated("fails>stalls", "pass>pass").doubts
    assert doubt.remedy.endswith("in 120 s. Unless it hangs, raise `timeout` in your configuration.")


def test_a_test_that_the_user_names_must_run():
    assert replace(gated("gpu>gpu", "pass>pass"), optional=()).exit_code == 3


def test_what_was_not_run_is_listed_with_the_setting_that_adds_its_package():
    proof = findings(gated("skips-tf>skips-tf", "pass>pass"))
    assert proof.title == "no-regression (its own tests were not run)"
    assert proof.caveats() == [
        "Not run (no layer has tensorflow): own.",
        "Add tensorflow to `packages` of [layers.pytest] in your configuration, "
        "and run `tvm-matrix lock --missing`.",
    ]
    assert findings(gated("gpu>gpu", "pass>pass")).caveats() == ["Not run (need cuda): own."]


def test_only_what_is_known_to_be_beside_tvm_is_not_verified():
    beside = """README.md src/arith/README.md docs/conf.py web/emcc/wasm_runtime.cc jvm/pom.xml .clang-format
        apps/cpp_rpc/main.cc .github/workflows/main.yml ci/jenkins/data.py tests/lint/check_file_type.py"""
    verified = """CMakeLists.txt cmake/config.cmake 3rdparty/tvm-ffi .gitmodules pyproject.toml conftest.py
        tests/python/conftest.py tests/python/data.json tests/cpp/expr_test.cc python/tvm/script/tirx.pyi
        python/tvm/docs/a.py src/web/a.cc src/KEYS.cc python/tvm/LICENSE_check.py new/a.py docs/../src/a.cc"""
    assert list(filter(scope.is_beside_tvm, (beside + " " + verified).split())) == beside.split()


def test_a_change_beside_tvm_is_not_applicable_without_a_cell(cli, repository):
    repository.write("docs/index.rst", "TVM\n")
    repository.write("web/emcc/runtime.cc", "int size;\n")
    repository.commit("Docs and the web runtime")
    (cli.folder / "docs.diff").write_bytes(repository.git("diff", "main"))
    for change in (["--checkout", repository.root], ["--patch=docs.diff"], ["--tree", repository.root]):
        done = cli("verify", *change, "--gate")
        record = json.loads((done.out / "verdict.json").read_text())
        assert (done.code, record["verdict"], record["cells"]) == (0, "not-applicable", [])
        assert record["change"]["left_out"] == ["docs/index.rst", "web/emcc/runtime.cc"]
        assert "Verdict: not-applicable\n" in done.text
    [case] = ElementTree.parse(done.out / "junit.xml").iter("testcase")
    assert (case.get("name"), list(case)) == ("(verdict)", [])
    again = merge.load([done.out])
    assert (again.exit_code, again.verification.title) == (0, "not-applicable")

    repository.git("mv", "src/pool.cc", "docs/pool.cc")
    moved = cli("verify", "--checkout", repository.root, "--gate")
    assert (moved.code, "it changes C++" in moved.text) == (2, True)


def test_a_script_of_the_build_is_verified_though_it_is_among_the_files_of_ci(repository):
    repository.write("ci/build.sh", "make\n")

    def change(build):
        return gate.inapplicable_change(VerifyOptions(checkout=repository.root, build=build), RunOptions())

    assert change("make").left_out == ("ci/build.sh",)
    assert change("sh ./ci/build.sh -j4") is None


def write_halves(proof, folder):
    """Each cell's part of a proof, as its own machine would have written it."""
    whole = proof.verification
    for name, old, new in zip(("x86", "arm"), whole.before, whole.after, strict=True):
        before, after = (replace(run, plan=replace(run.plan, cells=(run.cell.id,))) for run in (old, new))
        half = replace(whole, before=[before], after=[after])
        proof_output.write(replace(proof, verification=half), folder / name)


@pytest.mark.parametrize(
    ("own", "other", "title", "code"),
    [
        ("fails>passes", "pass>pass", "fixed", 0),
        ("fails>passes gpu>gpu", "pass>pass", "no-regression", 0),
        ("fails>passes", "pass>pass pass>wrong", "regressed", 1),
        ("skips-tf>skips-tf", "wrong>wrong", "no proof", 3),
    ],
)
def test_two_halves_get_the_verdict_of_the_whole(cli, own, other, title, code):
    write_halves(findings(gated(own, other)), cli.folder)
    done = cli("verify", "--include=x86", "--include=arm", "--gate")
    assert (done.code, f"Verdict: {title}\n" in done.text) == (code, True)
    assert merge.load([done.out]).exit_code == code


def test_a_build_that_fails_on_one_machine_alone_is_a_regression(cli):
    proof = findings(gated("fails>passes", "pass>pass"))
    write_halves(proof, cli.folder)
    error = BuildError("exited with code 2.", "error: no NEON", command_is_proven=True)
    arm = failed_build.verification(
        SideDoesNotBuildError(Side.CHANGE, "aarch64", error), CELLS[1:], gate=True
    )
    proof_output.write(replace(proof, verification=arm), cli.folder / "arm")
    done = cli("verify", "--include=x86", "--include=arm", "--gate")
    assert (done.code, "Verdict: regressed\n" in done.text) == (1, True)


def test_only_halves_of_one_verification_are_joined(cli):
    proof = findings(gated("passes>passes", "pass>pass"))
    write_halves(proof, cli.folder)
    write_halves(replace(proof, change=replace(proof.change, sha256="cd")), cli.folder / "other")
    write_halves(replace(proof, verification=replace(proof.verification, named=())), cli.folder / "unnamed")
    for more, error in {
        "--include=other/arm": "other/arm verifies another change",
        "--include=unnamed/arm": "unnamed/arm does not verify test_x.py",
        "--include=unnamed/x86": "both have tvm27-x86_64",
        "--include=lost": "lost holds no finished verification",
        "-k=abs": "--include only joins",
    }.items():
        done = cli("verify", "--include=x86", more, "--gate")
        assert (done.code, error in done.text) == (2, True), done.text


def test_a_patch_from_a_pipe_is_still_there_after_the_gate_has_read_it(tmp_path):
    os.mkfifo(pipe := tmp_path / "63")
    (scratch := tmp_path / "scratch").mkdir()
    threading.Thread(target=pipe.write_text, args=["a diff"]).start()
    asked = gate.with_rereadable_patch(VerifyOptions(patch=pipe), scratch)
    assert [asked.patch.read_text(), asked.patch.read_text()] == ["a diff", "a diff"]
