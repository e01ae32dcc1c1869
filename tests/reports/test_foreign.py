import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from reports.errors import ReportError
from reports.junit.other_tools import cell_named
from reports.merge import load
from reports.text import summary

SHARED = Path(__file__).parents[3] / "shared" / "junit"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="other tools' files are not in ../shared/junit")

# Model-labelled from each file's text: passed, failed, failed as expected, skipped.
COUNTS = {
    "bazel-suite-logs": (0, 1, 0, 0),
    "bom-xunit": (2, 0, 0, 0),
    "catch2": (0, 1, 0, 0),
    "ctest-generated": (1, 1, 0, 3),
    "gtest-2": (1, 2, 0, 1),
    "gtest-4": (17, 4, 0, 3),
    "jest": (2, 0, 0, 0),
    "minimal-attributes": (1, 2, 0, 1),
    "multi-result": (1, 2, 0, 1),
    "nested-suites": (5, 0, 0, 0),
    "pytest-error": (0, 1, 0, 0),
    "pytest-fail": (3, 1, 0, 1),
    "pytest-mixed": (6, 2, 1, 1),
    "surefire-flaky": (1, 0, 0, 0),
    "surefire": (0, 2, 0, 0),
    "testcase-properties": (1, 1, 0, 0),
    "unittest": (4, 2, 1, 1),
}
EMPTY = ["no-cases", "no-cases-but-tests", "zero-bytes"]


@needs_shared
@pytest.mark.parametrize(("name", "counts"), COUNTS.items())
def test_public_files_read_to_the_right_counts(name, counts):
    report = load([SHARED / f"{name}.xml"])
    found = Counter("xfail" if r.outcome == "failed" and r.expected else r.outcome for r in report.results)
    assert tuple(found[kind] for kind in ("pass", "failed", "xfail", "skipped")) == counts
    assert report.exit_code == min(counts[1], 1)


@needs_shared
def test_public_files_that_hold_nothing_are_all_named():
    assert {path.stem for path in SHARED.glob("*.xml")} == {*COUNTS, *EMPTY}
    with pytest.raises(ReportError) as refusal:
        load([SHARED])
    assert sorted(line.split(".xml")[0] for line in str(refusal.value).splitlines()) == [
        str(SHARED / name) for name in EMPTY
    ]


TESTS = """
import os, pytest

@pytest.fixture
def bad_teardown():
    yield
    raise OSError("in teardown")

def test_arch(): assert os.environ["ARCH"] == "x86_64"
def test_twice(bad_teardown): assert False
@pytest.mark.xfail(reason="known")
def test_known(): assert False
def test_skip(): pytest.skip("no GPU")
"""


def test_real_pytest_runs_on_two_architectures(tmp_path):
    (tmp_path / "test_ops.py").write_text(TESTS)
    for arch in ("x86_64", "aarch64"):
        command = [sys.executable, "-m", "pytest", f"--junitxml=unit-{arch}.xml"]
        environment = {"ARCH": arch, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=False)
    report = load([tmp_path])
    assert [(r.case, r.outcome, r.expected, r.reason) for r in report.by_cell["unit-aarch64"]] == [
        ("test_ops::test_arch", "failed", False, ""),
        ("test_ops::test_known", "failed", True, "known"),
        ("test_ops::test_skip", "skipped", True, ""),
        ("test_ops::test_twice", "failed", False, ""),
    ]
    assert "in teardown" in report.by_case["test_ops::test_twice"]["unit-x86_64"].detail
    assert {result.operators for result in report.results} == {("test_ops",)}
    assert [(d.case, d.message) for d in report.architecture_differences] == [
        ("test_ops::test_arch", "pass on x86_64, failed on aarch64.")
    ]


@pytest.mark.parametrize(
    ("case", "outcome", "expected", "flaky"),
    [
        ('status="notrun"><skipped message="Unable to find executable"/>', "skipped", False, False),
        ('status="notrun"><skipped message="SKIP_RETURN_CODE=77"/>', "skipped", True, False),
        ('status="disabled">', "skipped", True, False),
        ('status="fail" time="soon">', "failed", False, False),
        ('time="NaN"><flakyFailure message="once"/>', "pass", True, True),
        ('/><testcase name="a"><error/></testcase><testcase name="a">', "failed", False, False),
    ],
)
def test_verdicts(tmp_path, case, outcome, expected, flaky):
    (tmp_path / "a.xml").write_text(f'<testsuite><testcase name="a" {case}</testcase></testsuite>')
    (result,) = load([tmp_path]).results
    assert (result.outcome, result.expected, result.flaky, result.seconds) == (outcome, expected, flaky, 0)


@pytest.mark.parametrize(
    ("name", "stack", "arch"),
    [("unit_ARM64_py3", "unit-py3", "aarch64"), ("x86-64", "", "x86_64"), ("warm-up", "", "")],
)
def test_the_architecture_comes_from_the_name(name, stack, arch):
    assert (cell_named(name).stack, cell_named(name).arch) == (stack, arch)


PASSING = '<testsuite name="fine" tests="1"><testcase name="a"/></testsuite>'


@pytest.mark.parametrize(
    ("more", "code"),
    [
        ('<testsuite name="s"><testcase name="b"/><testcase time="0.000"/></testsuite>', 3),
        ('<testsuite name="s"><error message="in set-up"/><testcase name="b"/></testsuite>', 1),
        ('<testsuite name="s" errors="1"><failure/></testsuite>', 1),
        ("<error>the runner died</error>", 1),
        ('<testsuite name="s" tests="2" failures="2"/>', 3),
        ('<testsuite name="s" errors="1"><testcase name="b"/></testsuite>', 3),
        ('<testsuite name="s" tests="2"/>', 3),
        ('<testsuite name="s" tests="2" skipped="2"/>', 0),
        ('<testsuite name="s" tests="0" failures="" errors="none"/>', 0),
        ('<testsuite name="s" failures="1"><testcase name="b"><flakyFailure/></testcase></testsuite>', 0),
    ],
)
def test_what_a_suite_says_of_itself_counts(tmp_path, more, code):
    (tmp_path / "a.xml").write_text(f"<testsuites>{PASSING}{more}</testsuites>")
    assert load([tmp_path]).exit_code == code


def test_a_real_interrupted_pytest_run_is_a_gap(tmp_path):
    (tmp_path / "test_a.py").write_text("def test_a(): pass\ndef test_b(): raise KeyboardInterrupt\n")
    command = [sys.executable, "-m", "pytest", "--junitxml=a.xml"]
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=False)
    report = load([tmp_path])
    assert [result.case for result in report.results] == ["test_a"]
    assert "interrupted" in report.gaps[0].message


def test_one_name_given_often_keeps_each_distinct_failure_once(tmp_path):
    cases = "".join(f'<testcase name="a"><failure>try {n % 2}</failure></testcase>' for n in range(8000))
    (tmp_path / "a.xml").write_text(f"<testsuite>{cases}</testsuite>")
    assert [result.detail for result in load([tmp_path]).results] == ["try 0\n\ntry 1"]


def test_the_summary_says_when_the_architectures_ran_different_tests(tmp_path):
    (tmp_path / "x86_64.xml").write_text('<testsuite><testcase name="a"/><testcase name="b"/></testsuite>')
    (tmp_path / "aarch64.xml").write_text('<testsuite><testcase name="a"/></testsuite>')
    assert "x86_64 has 1 test that aarch64 lacks (b)" in summary.render(load([tmp_path]))
