"""The verdict, and what the proof says of it."""

import io
import itertools
import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from rich.console import Console

from harness.results import Element, Evidence, Mode, Outcome, Result, ScriptRun
from matrix.verify import proof_output
from matrix.verify.change.doubt import Doubt
from matrix.verify.change.forms import Identity
from matrix.verify.guard.record import GuardRecord
from matrix.verify.proof import Proof
from matrix.verify.sides import is_deciding
from matrix.verify.verdict import SELF_CHECK, Verification
from reports import merge, output
from reports.compare import Movement
from reports.run import CellInfo, CellRun, Plan

CELLS = [CellInfo(f"tvm27-{arch}", "tvm27", arch, versions={"tvm": "0.27"}) for arch in ("x86_64", "aarch64")]


def tried(*words):
    seen = tuple(map(Outcome, words))
    return Result(max(seen, key=lambda outcome: outcome.severity), seen=seen)


def answer(wrong, digest, **fields):
    worst = Element((0,), str(float(ord(digest))), "0.0")
    evidence = Evidence("y", "float32", (9,), 9, differing=wrong, wrong=wrong, worst=(worst,))
    return replace(tried("wrong-value", "wrong-value"), evidence=evidence, tvm_hash=digest, **fields)


RESULTS = {
    **{outcome.value: Result(outcome) for outcome in Outcome},
    "wrong": Result(Outcome.WRONG_VALUE, "3 of 9 differ"),
    "arbitrated": Result(Outcome.DISPUTED, with_arbiter=True),
    "flaky": Result(Outcome.ROUNDING, seen=(Outcome.PASS, Outcome.ROUNDING)),
    "known": Result(Outcome.WRONG_VALUE, reason="The divisor is ignored."),
    "crossed": Result(Outcome.PASS, mode=Mode.CROSS),
    "hung-once": tried("timeout", "pass"),
    "wrong-once": tried("pass", "wrong-value"),
    "crash-or-wrong": tried("crash", "wrong-value"),
    "known-crash": Result(Outcome.CRASH, reason="The divisor is ignored."),
    "known-pass": Result(Outcome.PASS, reason="The divisor is ignored."),
    "three": answer(3, "a"),
    "other-three": answer(3, "b"),
    "nine": answer(9, "c"),
    "garbage": answer(9, "d", varies=True),
    "script-fails": Result(Outcome.FAILED, script=ScriptRun(Outcome.FAILED, "It fails.")),
    "model-alone": Result(Outcome.PASS, script=ScriptRun(Outcome.SKIPPED, "It needs a name.")),
    "unknown": Result(Outcome.ERROR, expected=False),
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

    return Verification(list(half(0)), list(half(1)), named)


def findings(comparison):
    change = Identity("patch", "fix.diff", "ab" * 32, ("python/tvm/x.py",), ("tests/test_x.py",))
    return Proof(change, GuardRecord(("neg",), 16, 1, 1, ()), comparison)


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
        ("crash>pass no-reference>no-reference", "pass>pass", "not-fixed", 3),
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
        ("hung-once>pass", "pass>pass", "not-reproduced", 1),
        ("wrong-once>pass pass>pass", "pass>pass", "not-reproduced", 1),
        ("hung-once>hung-once", "pass>pass", "not-fixed", 1),
        ("crash-or-wrong>pass", "pass>pass", "fixed", 0),
        ("wrong>pass", "crash-or-wrong>wrong", "fixed", 0),
        ("wrong>pass", "crash>crash-or-wrong", "fixed", 0),
        ("wrong>pass", "hung-once>wrong", "regressed", 1),
        ("wrong>pass", "wrong-once>wrong", "not-fixed", 3),
        ("wrong>pass", "three>other-three", "regressed", 1),
        ("script-fails>model-alone", "pass>pass", "not-fixed", 1),
        ("wrong>pass skipped>skipped", "pass>pass", "not-fixed", 3),
        ("wrong>pass", "crash>garbage", "fixed", 0),
        ("wrong>pass", "known-crash>known", "fixed", 0),
        ("wrong>pass", "known-pass>known", "fixed", 0),
        ("wrong>pass", "three>garbage", "not-fixed", 3),
        ("wrong>pass", "nine>three", "fixed", 0),
        ("wrong>pass", "unsupported>error", "fixed", 0),
        ("wrong>pass", "three>nine", "regressed", 1),
        ("wrong>pass", "pass>garbage", "regressed", 1),
        ("wrong>pass", "error>crash", "regressed", 1),
        ("wrong>pass", "unsupported>timeout", "regressed", 1),
        ("wrong>pass", "error>crash-or-wrong", "regressed", 1),
        ("wrong>pass", "crash>wrong", "regressed", 1),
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
        ("hung-once>pass", "pass>pass", "not-reproduced"),
        ("known>known-pass", "pass>pass", "not-reproduced"),
    ],
)
def test_with_none_named(first, second, verdict):
    assert compare({"a": first, "b": second}, named=()).verdict == verdict


def test_every_named_case_must_be_fixed():
    assert compare({"a": "wrong>pass", "b": "wrong>wrong"}, named=("a", "b")).verdict == "not-fixed"


def test_what_the_proof_falls_short_of_is_said():
    comparison = compare({"bug": "wrong>pass wrong>wrong", "idle": "skipped>pass"}, named=("bug", "idle"))
    assert findings(comparison).reasons() == [
        "Still not right in every cell: bug.",
        "bug is fixed on x86-64 only: it is wrong-value in tvm27-aarch64.",
    ]
    assert findings(comparison).caveats() == [
        "Nothing was compared before the change for idle, which proves nothing."
    ]
    native = Verification(comparison.before[:1], comparison.after[:1], ("bug",))
    assert findings(native).caveats()[-1] == "No AArch64 cell was run."
    assert findings(native).title == "fixed (AArch64 was not tested)"
    crossed = compare({"bug": "wrong>pass", "other": "pass>pass crossed>crossed"})
    assert findings(crossed).caveats()[-1].startswith("Cross mode made 1 result")


def test_a_named_case_that_no_cell_compares_is_no_proof_beside_a_fix():
    comparison = compare({"bug": "wrong>pass", "idle": "skipped>skipped"}, named=("bug", "idle"))
    assert (comparison.exit_code, comparison.doubts) == (3, [Doubt("No cell could compare idle: skipped")])
    assert replace(comparison, optional={"idle"}).exit_code == 0


def only_on_x86(comparison, case):
    plan = replace(comparison.before[0].plan, unplanned=((CELLS[1].id, (case,)),))
    before, after = ([replace(r, plan=plan) for r in half] for half in (comparison.before, comparison.after))
    return replace(comparison, before=before, after=after)


def test_a_cell_that_ran_nothing_is_no_proof():
    comparison = only_on_x86(compare({"bug": "wrong>pass missing>missing"}), "bug")
    assert (comparison.verdict, comparison.exit_code, comparison.gaps) == ("not-fixed", 3, [])
    assert [doubt.cause for doubt in comparison.doubts] == [
        "In tvm27-aarch64, no case that reaches the change was judged right."
    ]
    assert "right in every cell" not in proof_output.summary(findings(comparison))
    assert replace(comparison, added_cells=[CELLS[1].id]).exit_code == 0


def test_a_guard_case_speaks_for_a_cell_only_if_it_is_seen_to_reach_the_change():
    comparison = only_on_x86(compare({"bug": "wrong>pass missing>missing", "other": "pass>pass"}), "bug")
    assert comparison.exit_code == 3
    traced = replace(comparison, traced={"other"})
    assert (traced.exit_code, findings(traced).reasons()) == (
        0,
        [
            "bug failed before, and is now right in tvm27-x86_64, but is not judged in tvm27-aarch64. "
            "Nothing got worse."
        ],
    )


def test_a_self_check_that_only_the_change_fails_is_a_regression():
    def failing(runs):
        return [runs[0], replace(runs[1], cell=replace(runs[1].cell, failed_self_check=RESULTS["wrong"]))]

    sound = compare({"bug": "wrong>pass"})
    broken = replace(sound, after=failing(sound.after))
    assert (broken.verdict, broken.exit_code) == ("regressed", 1)
    assert findings(broken).reasons()[0] == f"1 case got worse: {SELF_CHECK}."
    assert replace(broken, before=failing(sound.before)).verdict == "fixed"


def test_another_wrong_answer_is_shown_and_repeated():
    comparison = compare(
        {"bug": "three>nine", "a": "three>other-three", "b": "garbage>nine", "c": "nine>nine"}
    )
    assert {pair.case for pair in comparison.pairs if is_deciding(pair)} == {"bug", "a"}
    assert {pair.case for pair in findings(comparison).rows()} == {"bug", "a"}
    assert "another wrong answer (3 of 9 wrong, then 9 of 9 wrong)" in proof_output.summary(
        findings(comparison)
    )


def test_a_result_that_speaks_against_the_change_never_goes_with_fixed_nor_the_reverse():
    for before, after in itertools.product([*RESULTS, "missing"], repeat=2):
        move = f"{before}>{after}"
        for cases in ({"bug": move, "other": "pass>pass"}, {"bug": "known>surprise", "other": move}):
            comparison = compare(cases)
            assert merge.merge(comparison.judged_runs()).exit_code <= comparison.exit_code, cases
            assert all(is_deciding(p) for p in comparison.pairs if p.worse or p.movement is Movement.FIXED), (
                cases
            )


VERDICTS = [
    ("known>surprise", "unknown>unknown", "fixed", 0),
    ("known>known", "pass>pass", "not-fixed", 1),
    ("pass>pass", "pass>pass", "not-reproduced", 1),
    ("known>surprise", "pass>skipped", "regressed", 1),
    ("known>surprise", "missing>pass", "not-fixed (incomplete)", 3),
]


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != "halves.json"]
    return {path.relative_to(folder): path.read_text() for path in files}


@pytest.mark.parametrize(("bug", "other", "title", "code"), VERDICTS)
def test_every_file_agrees_with_the_verdict_and_survives_a_merge(tmp_path, bug, other, title, code):
    out = tmp_path / "out"
    proof_output.write(findings(compare({"bug": bug, "other": other})), out)
    for name in ("verdict.json", "results.json"):
        assert json.loads((out / name).read_text())["exit_code"] == code
    for path in out.rglob("*.xml"):
        tags = {element.tag for element in ElementTree.parse(path).iter()}
        assert ("error" in tags, "failure" in tags) == (code == 3, code == 1)
    assert f"verify: {title}\n" in (out / "summary.md").read_text()
    assert f"<h1>Verdict: {title}</h1>" in (out / "index.html").read_text()

    again = merge.load(sorted(out.glob("cells/*.xml")))
    output.write(again, tmp_path / "again")
    assert (again.exit_code, contents(tmp_path / "again")) == (code, contents(out))


@pytest.mark.parametrize(("bug", "other", "title", "code"), VERDICTS)
def test_a_verdict_counts_where_the_junit_files_are_too_old_to_carry_it(tmp_path, bug, other, title, code):
    comparison = compare({"bug": bug, "other": other})
    proof_output.write(findings(comparison), tmp_path)
    record = (tmp_path / "verdict.json").read_text()
    output.write(merge.merge(comparison.after), tmp_path)
    (tmp_path / "verdict.json").write_text(record)
    again = merge.load([tmp_path])
    assert (again.exit_code, again.verification.title) == (code, title)


def test_a_verdict_is_neither_lost_among_other_results_nor_stretched_over_them(tmp_path):
    (tmp_path / "good.xml").write_text('<testsuite><testcase name="a"/></testsuite>')
    (tmp_path / "bad.xml").write_text('<testsuite><testcase name="a"><error/></testcase></testsuite>')
    for bug, other, headline in [
        ("pass>pass", "good.xml", "the verdict not-reproduced"),
        ("wrong>pass", "bad.xml", "1 unexpected result"),
    ]:
        proof_output.write(findings(compare({"bug": bug})), tmp_path / "out")
        output.write(merge.load([tmp_path / "out", tmp_path / other]), tmp_path / "all")
        assert (tmp_path / "all/summary.md").read_text().startswith(f"## ❌ tvm-matrix: {headline}\n")
        assert not (tmp_path / "all/verdict.json").exists()


def test_the_files(tmp_path):
    proof_output.write(findings(compare({"bug": "known>surprise", "other": "pass>pass"})), tmp_path)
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
    summary = proof_output.summary(found)
    assert "| `a\\|b <img> @team [red]\\x1b[2J` |" in summary
    assert "a\\|b &lt;img&gt; \\@team" in summary
    assert len(summary) < 65_536
    proof_output.show(found, Console(file=(printed := io.StringIO())))
    assert "[red]\\x1b[2J" in printed.getvalue()


@pytest.mark.parametrize(
    ("bug", "other", "only_on_failure", "verdict", "code"),
    [
        ("wrong>pass", "pass>pass", False, "not-fixed", 3),
        ("pass>pass", "pass>pass", False, "not-fixed", 3),
        ("wrong>wrong", "pass>pass", False, "not-fixed", 3),
        ("wrong>pass", "pass>wrong", False, "regressed", 3),
        ("wrong>pass", "pass>pass", True, "fixed", 0),
        ("wrong>wrong", "pass>pass", True, "not-fixed", 3),
        ("wrong>pass", "pass>wrong", True, "regressed", 3),
        ("wrong>pass", "pass>pass pass>wrong", True, "regressed", 1),
    ],
)
def test_a_doubt_is_neither_green_nor_ground_for_blame(bug, other, only_on_failure, verdict, code, tmp_path):
    doubt = Doubt("The tree is stale.", "Build it.", CELLS[0].id, only_on_failure)
    comparison = replace(compare({"bug": bug, "other": other}), doubts_of_setup=(doubt,))
    assert (comparison.verdict, comparison.exit_code) == (verdict, code)
    proof_output.write(findings(comparison), tmp_path)
    assert merge.load([tmp_path]).exit_code == code
    assert ("The tree is stale. Build it." in (tmp_path / "summary.md").read_text()) == (code == 3)
