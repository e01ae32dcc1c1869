"""The verdict, and what the proof says of it."""

import io
import json
from dataclasses import replace

import pytest
from rich.console import Console

from harness.results import Mode, Outcome, Result
from matrix.verify import proof
from matrix.verify.change import Identity
from matrix.verify.findings import Findings
from matrix.verify.selection import Guard
from matrix.verify.verdict import Comparison
from reports.run import CellInfo, CellRun, Plan

CELLS = [CellInfo(f"tvm27-{arch}", "tvm27", arch, versions={"tvm": "0.27"}) for arch in ("x86_64", "aarch64")]
RESULTS = {
    **{outcome.value: Result(outcome) for outcome in Outcome},
    "wrong": Result(Outcome.WRONG_VALUE, "3 of 9 differ"),
    "arbitrated": Result(Outcome.DISPUTED, with_arbiter=True),
    "flaky": Result(Outcome.ROUNDING, seen=(Outcome.PASS, Outcome.ROUNDING)),
    "known": Result(Outcome.WRONG_VALUE, reason="The divisor is ignored."),
    "crossed": Result(Outcome.PASS, mode=Mode.CROSS),
    "surprise": Result(Outcome.PASS, expected=False),
}


def compare(cases, named=("bug",)):
    """Each case is "before>after", for both cells or for each."""
    plan = Plan(tuple(cell.id for cell in CELLS), tuple(cases))

    def half(side):
        for index, cell in enumerate(CELLS):
            words = {case: (text.split() * 2)[index].split(">")[side] for case, text in cases.items()}
            results = (
                replace(RESULTS[w], case=case, cell=cell.id) for case, w in words.items() if w != "missing"
            )
            yield CellRun(cell, plan, tuple(results))

    return Comparison(list(half(0)), list(half(1)), named)


def findings(comparison):
    change = Identity("patch", "fix.diff", "ab" * 32, ("python/tvm/x.py",), ("tests/test_x.py",))
    return Findings(change, Guard(("neg",), 16, 1, 1, ()), comparison)


@pytest.mark.parametrize(
    ("bug", "other", "verdict", "code"),
    [
        ("wrong>pass", "pass>rounding", "fixed", 0),
        ("pass>pass crash>arbitrated", "wrong>error", "fixed", 0),
        ("disputed>pass", "skipped>skipped", "fixed", 0),
        ("wrong>pass wrong>wrong", "pass>pass", "not-fixed", 1),
        ("wrong>error", "wrong>pass", "not-fixed", 1),
        ("wrong>disputed", "pass>pass", "not-fixed", 1),
        ("wrong>flaky", "pass>pass", "not-fixed", 1),
        ("wrong>skipped", "pass>pass", "not-fixed", 1),
        ("crash>pass no-reference>no-reference", "pass>pass", "not-fixed", 1),
        ("pass>pass", "wrong>pass", "not-reproduced", 1),
        ("skipped>pass pass>pass", "pass>pass", "not-reproduced", 1),
        ("wrong>pass", "pass>pass pass>error", "regressed", 1),
        ("wrong>pass", "unsupported>wrong-shape", "regressed", 1),
        ("wrong>pass", "pass>skipped", "regressed", 1),
        ("wrong>pass", "pass>no-reference", "regressed", 1),
        ("wrong>pass", "pass>flaky", "regressed", 1),
        ("wrong>pass", "arbitrated>disputed", "regressed", 1),
        ("wrong>pass", "no-reference>crash", "regressed", 1),
        ("pass>wrong", "pass>pass", "regressed", 1),
        ("wrong>pass", "pass>broken", "not-fixed", 3),
        ("wrong>pass", "missing>pass", "not-fixed", 3),
        ("broken>pass", "pass>pass", "not-fixed", 3),
        ("wrong>pass wrong>missing", "pass>wrong", "regressed", 3),
        ("no-reference>no-reference", "wrong>pass", "not-fixed", 3),
        ("wrong>pass skipped>pass", "skipped>skipped", "not-fixed", 3),
    ],
)
def test_with_a_named_case(bug, other, verdict, code):
    comparison = compare({"bug": bug, "other": other})
    assert (comparison.verdict, comparison.exit_code) == (verdict, code)
    assert findings(comparison).reasons()


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("wrong>pass", "error>error", "fixed"),
        ("wrong>pass wrong>wrong", "pass>pass", "not-fixed"),
        ("pass>pass", "error>error", "not-fixed"),
        ("pass>pass", "pass>pass", "not-reproduced"),
    ],
)
def test_with_none_named(first, second, verdict):
    assert compare({"a": first, "b": second}, named=()).verdict == verdict


def test_every_named_case_must_be_fixed():
    assert compare({"a": "wrong>pass", "b": "wrong>wrong"}, named=("a", "b")).verdict == "not-fixed"


def test_what_the_proof_falls_short_of_is_said():
    comparison = compare({"bug": "wrong>pass wrong>wrong", "idle": "skipped>skipped"}, named=("bug", "idle"))
    assert findings(comparison).reasons() == [
        "Still not right in every cell: bug.",
        "bug is fixed on x86-64 only: it is wrong-value in tvm27-aarch64.",
        "Nothing was compared before the change for idle, which proves nothing.",
    ]
    native = Comparison(comparison.before[:1], comparison.after[:1], ("bug",))
    assert findings(native).reasons()[-1] == "No AArch64 cell was run."
    crossed = compare({"bug": "wrong>pass", "other": "pass>pass crossed>crossed"})
    assert findings(crossed).reasons()[-1].startswith("Cross mode made 1 result")


def test_the_files(tmp_path):
    proof.write(findings(compare({"bug": "known>surprise", "other": "pass>pass"})), tmp_path)
    record = json.loads((tmp_path / "verdict.json").read_text())
    assert (record["format"], record["verdict"], record["change"]["sha256"]) == (1, "fixed", "ab" * 32)
    assert [(item["case"], item["cell"]) for item in record["stale_expectations"]] == [
        ("bug", c.id) for c in CELLS
    ]
    summary = (tmp_path / "summary.md").read_text()
    assert "| `bug` | `tvm27-aarch64` | wrong-value | pass |" in summary
    for text in (
        "verify: fixed",
        "ab" * 32,
        "Left out: `tests/test_x.py`",
        "The divisor is ignored.",
        "| 0.27 |",
    ):
        assert text in summary


def test_names_stay_text_and_a_long_proof_fits_a_comment():
    name = "a|b <img> @team [red]\x1b[2J"
    found = findings(
        compare({name: "pass>wrong", **{f"{n}{'x' * 300}": "pass>wrong" for n in range(999)}}, [name])
    )
    summary = proof.summary(found)
    assert "| `a\\|b <img> @team [red]\\x1b[2J` |" in summary
    assert "a\\|b &lt;img&gt; \\@team" in summary
    assert len(summary) < 65_536
    proof.show(found, Console(file=(printed := io.StringIO())))
    assert "[red]\\x1b[2J" in printed.getvalue()
