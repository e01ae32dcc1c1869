import pytest

from harness.results import Outcome, Result, Stage
from matrix import config
from matrix.errors import UsageError
from matrix.expectations import rules as expectations

DIVISION = "regressions/19541-div-int-zero"
UNTRACED = "regressions/18337-none-output"
RULES = """
[[rule]]
cases = "ours/conv*"
cells = ["tvm27-aarch64"]
outcome = "error"
stage = "compile"
message = "symbolic"
reason = "Refuses symbolic sizes."
issue = "apache/tvm#1"

[[rule]]
cases."tvm26-* tvm27-*" = ["ours/reads[0]"]
outcome = ["pass", "wrong-value"]
reason = "Reads memory that it never wrote."
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "known.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
        return expectations.load(config.load(), [tmp_path])

    return load


def result(outcome, case="ours/conv2d", cell="tvm27-aarch64", **fields):
    return Result(Outcome(outcome), case=case, cell=cell, **fields)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (result("error", stage=Stage.COMPILE, message="a symbolic size"), True),
        (result("error", stage=Stage.IMPORT, message="a symbolic size"), False),
        (result("error", stage=Stage.COMPILE, message="another fault"), False),
        (result("error", stage=Stage.COMPILE, message="symbolic", cell="tvm27-x86_64"), False),
        (result("error", stage=Stage.COMPILE, message="symbolic", seen=(Outcome.ERROR, Outcome.PASS)), False),
        (result("pass"), False),
        (result("skipped"), False),
        (result("wrong-value"), False),
        (result("wrong-value", "ours/reads[0]", seen=(Outcome.PASS, Outcome.WRONG_VALUE)), True),
        (result("pass", "ours/reads[0]"), True),
        (result("crash", "ours/reads[0]"), False),
        (result("wrong-value", "ours/reads0"), False),
        (result("broken", "ours/reads[0]"), False),
        (result("rounding", "other", seen=(Outcome.PASS, Outcome.ROUNDING)), False),
        *(
            (result(word, "other"), True)
            for word in ("pass", "rounding", "disputed", "skipped", "no-reference")
        ),
        *((result(word, "other"), False) for word in ("unsupported", "timeout", "wrong-dtype", "broken")),
    ],
)
def test_rules_are_strict(load, found, expected):
    assert load(RULES).apply(found).expected is expected


def test_a_result_carries_its_rule(load):
    known = load(RULES).apply(result("error", stage=Stage.COMPILE, message="symbolic"))
    assert (known.reason, known.issue) == ("Refuses symbolic sizes.", "apache/tvm#1")
    assert load(RULES).apply(result("pass")).reason.startswith("Expected error at compile")


def test_the_users_rule_replaces_a_built_in_one(load):
    case = "regressions/14795-avgpool-divisor"
    assert load("").apply(result("wrong-value", case)).expected
    own = load(f'[[rule]]\ncases = "{case}"\noutcome = "pass"\nreason = "Our build has the fix."')
    assert own.apply(result("pass", case)).expected
    assert not own.apply(result("wrong-value", case)).expected


def test_rules_that_match_nothing_are_reported(tmp_path):
    (tmp_path / "known.toml").write_text(RULES)
    known = expectations.Expectations([tmp_path / "known.toml"])
    idle = known.idle(["ours/conv2d"], ["tvm27-aarch64"], unread=[])
    assert [line.split(", ")[-1] for line in idle] == [
        "rule #2: no cell matches 'tvm26-*'.",
        "rule #2: no case matches 'ours/reads[0]'.",
    ]
    assert known.idle([], ["tvm26-x86_64", "tvm27-aarch64"], unread=["ours"]) == []


def test_a_rule_for_a_schedule_is_not_idle_where_its_case_was_only_left_out(tmp_path):
    rule = '[[rule]]\nreason = "r"\noutcome = "error"\ncases = ["ours/dense/schedule=given"]'
    (tmp_path / "known.toml").write_text(f"format = 1\n{rule}")
    known = expectations.Expectations([tmp_path / "known.toml"])
    assert known.idle(["ours/dense"], ["tvm27-x86_64"], unread=[]) == []
    assert len(known.idle(["ours/conv"], ["tvm27-x86_64"], unread=[])) == 1


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"error"', '"eror"', "Did you mean 'error'"),
        ('"error"', '"broken"', "never expected"),
        ('"error"', "[]", "empty list"),
        ('"compile"', '"compiler"', "Did you mean 'compile'"),
        ("Refuses symbolic sizes.", " ", "gives no reason"),
        ("issue =", "isue =", "Did you mean 'issue'"),
    ],
)
def test_a_bad_rule_is_refused(load, old, new, words):
    with pytest.raises(UsageError, match=words) as raised:
        load(RULES.replace(old, new))
    assert "known.toml, rule #1" in str(raised.value)


def lost(outcome, case, cell="tvm27-x86_64", stage=Stage.TRACE):
    return result(outcome, case, cell, stage=stage, suite=case.split("/")[0])


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (lost("skipped", "sweeps/any/torch/case"), False),
        (lost("no-reference", "sweeps/any/onnx/case", stage=Stage.REFERENCE), False),
        (lost("skipped", "onnx-node/frozen-as-unfed", stage=None), True),
        (lost("skipped", "ours/conv2d"), True),
        (lost("no-reference", DIVISION, "tvm27-aarch64-sve", Stage.REFERENCE), True),
        (lost("skipped", DIVISION, "tvm27-aarch64"), False),
        (lost("skipped", UNTRACED, "tvm19-x86_64"), True),
        (lost("no-reference", UNTRACED, "tvm19-x86_64", Stage.REFERENCE), False),
    ],
)
def test_a_built_in_case_that_stops_being_compared_is_unexpected(found, expected):
    known = expectations.Expectations([]).apply(found)
    assert known.expected is expected
    assert known.reason.startswith("Lost coverage") is not expected


def test_lost_coverage_is_by_stack_but_the_users_own_stack_may_lack_what_any_lacks(tmp_path):
    (tmp_path / "matrix.toml").write_text('[stacks.tvm26]\nonnxruntime = "1.28.0"')
    known = expectations.Expectations([], config.load(tmp_path / "matrix.toml"))
    assert not known.apply(lost("skipped", UNTRACED, "tvm27-x86_64")).expected
    assert known.apply(lost("skipped", UNTRACED, "tvm26-x86_64")).expected
    assert not known.apply(lost("skipped", "sweeps/any/torch/case", "tvm26-x86_64")).expected


def test_a_rule_can_allow_lost_coverage(load):
    known = load(
        '[[rule]]\ncases = "sweeps/any/*"\noutcome = "skipped"\nreason = "Our torch cannot trace it."'
    )
    assert known.apply(lost("skipped", "sweeps/any/torch/case")).expected
