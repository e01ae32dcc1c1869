from dataclasses import replace

import pytest

from harness.results import BuildName, Element, Evidence, NativePart, Stage
from matrix import config
from matrix.expectations import rules
from reports.changes import since
from reports.text import wording
from tests.reports.samples import ARM, EIGHT, X86, report, report_of, result

SAME = {"tvm_hash": "t", "reference_hash": "r"}


@pytest.mark.parametrize(
    ("outcome", "fields", "kind", "moved"),
    [
        ("wrong-value", {"tvm_hash": "u"}, "verdict", "tvm"),
        ("disputed", {"reference_hash": "s"}, "verdict", "reference"),
        ("pass", {"tvm_hash": "u", "reference_hash": "s"}, "bits", "both"),
        ("pass", {"tvm_hash": "u"}, "bits", "tvm"),
        ("wrong-value", {"native_part": NativePart.REFERENCE_AND_JUDGE}, "verdict", "unknown"),
        ("error", {"tvm_hash": "", "reference_hash": "", "stage": Stage.COMPILE}, "verdict", "tvm"),
        ("crash", {"tvm_hash": "", "reference_hash": "s", "stage": Stage.RUN}, "verdict", "both"),
        ("timeout", {"tvm_hash": "", "stage": Stage.COMPILE}, "verdict", "unknown"),
        ("crash", {"tvm_hash": "", "stage": Stage.RUN, "transient": True}, "verdict", "unknown"),
        ("error", {"tvm_hash": "", "stage": Stage.COMPILE, "build_fault": True}, "verdict", "unknown"),
        ("no-reference", {"reference_hash": ""}, "verdict", "reference"),
        ("wrong-value", {}, "verdict", "neither"),
        ("wrong-value", {"tvm_hash": "u", "digest": "other"}, "inputs", "unknown"),
    ],
)
def test_who_moved(outcome, fields, kind, moved):
    merged = report_of(result("a", X86, **SAME), result("a", ARM, outcome, **{**SAME, **fields}))
    assert [(d.cells, d.kind, d.moved) for d in merged.architecture_differences] == [
        ((X86, ARM), kind, moved)
    ]


def figures(tvm, reference, index=0, dtype="float32"):
    error = abs(float(tvm) - float(reference))
    return Evidence("y", dtype, (4,), 4, 1, max_error=error, worst=(Element((index,), tvm, reference),))


@pytest.mark.parametrize(
    ("outcome", "x86", "arm", "kind", "said"),
    [
        (
            "disputed",
            figures("-1.26", "-632.45"),
            figures("-1.26", "-0.18"),
            "verdict",
            "at [0] the reference gives -632.45 on x86_64 and -0.18 on aarch64",
        ),
        ("wrong-value", figures("7.0", "1.0"), figures("-5.0", "1.0"), "verdict", "TVM gives 7.0 on x86_64"),
        ("wrong-value", figures("7.0", "1.0"), figures("2.0", "1.0", 3), "verdict", "error is 6 on x86_64"),
        ("pass", figures("0", "0", dtype="int8"), figures("9", "9", dtype="int8"), "verdict", "no rounding"),
        ("wrong-value", figures("0.27", "1.1530335"), figures("0.27", "1.1530337"), "bits", "Only bits"),
        ("wrong-shape", None, None, "bits", "No figure says how far apart"),
    ],
)
def test_only_bits_differ_where_the_figures_show_it(outcome, x86, arm, kind, said):
    merged = report_of(
        result("a", X86, outcome, evidence=x86, **SAME),
        result("a", ARM, outcome, evidence=arm, tvm_hash="u", reference_hash="s"),
    )
    (difference,) = merged.architecture_differences
    assert difference.kind == kind
    assert said in difference.message


@pytest.mark.parametrize(
    ("message", "history"),
    [
        ("LLVM module verification failed: location of #dbg_declare must be a pointer", []),
        ("Check failed", ["error in 0.19, fixed between 0.19 and 0.27"]),
    ],
)
def test_tvm_gets_no_credit_for_a_fault_of_the_third_partys_build(message, history):
    old = result("own-model", EIGHT[0], "error", stage=Stage.COMPILE, message=message)
    merged = report_of(rules.load(config.load()).apply(old), result("own-model", X86))
    assert [change.message for change in merged.version_changes] == history


def test_a_module_that_agrees_only_with_itself_is_not_said_to_differ_in_bits_alone():
    own = {"build": BuildName("default"), "suite": ""}
    merged = report_of(result("a", X86, tvm_hash="t", **own), result("a", ARM, tvm_hash="u", **own))
    (difference,) = merged.architecture_differences
    assert (difference.kind, "no reference says which is right" in difference.message) == ("verdict", True)


@pytest.mark.parametrize(
    "other",
    [
        result("a", ARM, **SAME),
        result("a", ARM),
        result("a", ARM, "skipped"),
        result("a", ARM, "broken"),
        result("a", f"{ARM}-sve", "error"),
        result("a", "tvm26-aarch64", "error"),
    ],
)
def test_what_is_no_architecture_difference(other):
    assert report_of(result("a", X86, **SAME), other).architecture_differences == []


def test_cells_of_one_profile_are_compared_and_failures_come_first():
    merged = report({"a": "pass rounding", "b": "pass error"}, [f"{X86}-fused", f"{ARM}-fused"])
    assert [difference.case for difference in merged.architecture_differences] == ["b", "a"]


@pytest.mark.parametrize(
    ("outcomes", "history"),
    [
        ("pass error error pass", [("broken between 0.19 and 0.25, fixed in 0.27", False)]),
        ("wrong-value error error pass", [("wrong-value in 0.19, error in 0.25, fixed in 0.27", False)]),
        ("error error pass crash", [("error in 0.19 to 0.25, fixed in 0.26, broken in 0.27", True)]),
        ("pass skipped broken error", [("broken between 0.19 and 0.27", True)]),
        ("error error error disputed", [("error in 0.19 to 0.26, disputed in 0.27", False)]),
        ("pass pass timeout pass", [("timeout in 0.26 may be the machine's doing", False)]),
        ("pass pass pass timeout", [("timeout in 0.27 may be the machine's doing", False)]),
        (
            "pass pass error timeout",
            [("broken in 0.26; timeout in 0.27 may be the machine's doing", True)],
        ),
        ("timeout timeout timeout timeout", []),
        ("pass rounding disputed pass", []),
        ("error error no-reference error", []),
    ],
)
def test_histories_follow_the_versions_not_the_plan(outcomes, history):
    merged = report({"a": " ".join(outcomes.split()[::-1])}, EIGHT[::2][::-1])
    assert [(change.message, change.regressed) for change in merged.version_changes] == history


@pytest.mark.parametrize(
    ("outcomes", "history"),
    [
        (("rounding", "wrong-value"), "wrong-value in 0.27"),
        (("wrong-value", "pass"), "wrong-value in 0.26, pass in 0.27"),
    ],
)
def test_a_reference_that_moved_neither_breaks_nor_fixes_tvm(outcomes, history):
    old = result("a", "tvm26-x86_64", outcomes[0], **SAME)
    new = result("a", X86, outcomes[1], **SAME | {"reference_hash": "other"})
    (change,) = report_of(old, new).version_changes
    assert change.message == f"{history} (TVM's output did not move; only the reference's did)"
    assert not change.regressed


def test_each_architecture_has_its_own_history():
    merged = report({"a": "pass error pass pass", "b": "error error pass pass"}, EIGHT[:4])
    found = [(change.case, change.where) for change in merged.version_changes]
    assert found == [("a", ("aarch64",)), ("b", ("x86_64", "aarch64"))]


def test_other_inputs_make_no_version_change():
    assert report_of(result("a", EIGHT[0]), result("a", X86, "error", digest="other")).version_changes == []


def test_changes_since_an_earlier_run():
    before = {"a": "pass", "b": "error", "c": "error", "d": "pass", "e": "error", "f": "pass"}
    after = {"a": "crash", "b": "rounding", "c": "skipped", "d": "rounding", "e": "error", "g": "pass"}
    changes = since(report(before, [X86]).results, report(after, [X86]).results)
    assert [f"{c.case} {c.kind}" for c in changes] == [
        "a broke",
        "b fixed",
        "c changed",
        "g appeared",
        "f vanished",
    ]


@pytest.mark.parametrize(("digest", "kinds"), [("", ["broke"]), ("d", ["appeared", "vanished"])])
def test_only_another_tools_single_files_are_compared_whatever_their_names(digest, kinds):
    changes = since([result("a", "old", digest=digest)], [result("a", "new", "failed", digest=digest)])
    assert [change.kind for change in changes] == kinds


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"tvm_hash": "b"}, True),
        ({}, False),
        ({"tvm_hash": "b", "varies": True}, True),
        ({"tvm_hash": "b", "digest": "other"}, False),
    ],
)
def test_another_wrong_answer_is_a_change(fields, shown):
    before = result("a", X86, "wrong-value", tvm_hash="a")
    said = [wording.change(change) for change in since([before], [replace(before, **fields)])]
    assert len(said) == shown
    assert all("still wrong-value, but another wrong answer" in text for text in said)
    assert not since([replace(before, varies=True)], [replace(before, **fields)])
