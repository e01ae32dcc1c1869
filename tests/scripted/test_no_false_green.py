"""Whatever happens to the workers, green is true, and every file says what the exit code says."""

import json
from dataclasses import dataclass, replace
from itertools import product
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from harness.results import Mode
from matrix.running import scheduler
from matrix.verify import verdict
from reports import merge
from tests.scripted.engine import OUTCOMES, Act
from tests.scripted.project import IDS, NAMED, NEIGHBOUR, Project

ARCHES = ("x86_64", "aarch64")
PLANNED = list(product(IDS, ARCHES))
FAILURES = {"wrong-value", "error", "crash", "timeout"}
UNCOMPARED = {"skipped", "no-reference"}
LOSSES = [Act.WORKER_GONE, Act.WORKER_SILENT, Act.WORKER_CUT_OFF]
STEADY_FAILURES = [Act.WRONG, Act.ERROR, Act.CRASH, Act.HANG]
SEEDED = settings(
    max_examples=30, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


@dataclass(frozen=True)
class Call:
    command: str
    script: dict
    cache: bool = True
    mode: Mode = Mode.FULL
    unbuildable: tuple = ()

    def make(self, project):
        options = ["--cell=tvm27-*", f"--mode={self.mode}", *([] if self.cache else ["--no-cache"])]
        return getattr(project, self.command)(self.script, *options, unbuildable=self.unbuildable)


@st.composite
def histories(draw, commands):
    """Calls that share a cache and an output folder. Each would be green but for a fault or two, since that
    is where a false green can be. The faults of all calls meet the same results."""
    rules = draw(st.sampled_from([{}, {NEIGHBOUR: ("crash",)}, {NEIGHBOUR: ("pass", "crash", "timeout")}]))
    halves = (False, True) if "verify" in commands else (False,)
    keys = draw(st.lists(st.sampled_from(list(product(IDS, ARCHES, halves))), min_size=1, max_size=2))
    acts = st.lists(st.sampled_from([Act.PASS, Act.CRASH]) | st.sampled_from(Act), min_size=1, max_size=3)
    mode = draw(st.sampled_from(Mode))
    calls = []
    for command in [*draw(st.lists(st.sampled_from(commands), max_size=1)), commands[0]]:
        script = {}
        if rules.get(NEIGHBOUR) == ("crash",):
            script |= {(NEIGHBOUR, arch, half): [Act.CRASH] for arch in ARCHES for half in halves}
        if "verify" in commands:
            script[NAMED, keys[0][1], False] = [draw(st.sampled_from(STEADY_FAILURES))]
        script |= {key: draw(acts) for key in keys}
        unbuildable = draw(st.sampled_from([()] * 15 + [("aarch64",)]))
        calls.append(Call(command, script, draw(st.booleans()), mode, unbuildable))
    return rules, calls


def play(rules, calls):
    earlier = []
    with Project(rules) as project:
        for call in calls:
            ended = call.make(project)
            assert ended.code in (0, 1, 3), ended.text
            assert "Traceback" not in ended.text, ended.text
            assert all(process.closed for process in ended.engine.processes)
            assert_files_agree(ended, project)
            if ended.code == 0:
                assert Act.CTRL_C not in ended.engine.acted
                check = assert_truly_green if call.command == "run" else assert_truly_fixed
                check(ended, rules, earlier if call.cache else [])
            earlier.append(ended)


def assert_files_agree(ended, project):
    green = ended.code == 0
    assert json.loads(ended.files["results.json"])["exit_code"] == ended.code
    verdicts = {element.tag for element in ElementTree.fromstring(ended.files["junit.xml"]).iter()}
    assert verdicts.isdisjoint({"failure", "error"}) == green
    assert ("error" in verdicts) == (ended.code == 3)
    title = ended.files["summary.md"].splitlines()[0]
    assert ("✅" in title) == green
    if "verdict.json" in ended.files:
        record = json.loads(ended.files["verdict.json"])
        assert (record["exit_code"], record["verdict"] == "fixed") == (ended.code, green)
        assert f"Verdict: {record['verdict']}" in ended.text or "Verdict: no proof" in ended.text
    else:
        for text in (ended.text, ended.files["index.html"]):
            assert ("Every outcome is as expected" in text) == green
    assert project.call("report", "out", "--out=again").code == ended.code


def deciding(tries):
    """Full mode has the last word over cross mode."""
    return [each.outcome for each in [each for each in tries if each.mode is Mode.FULL] or tries]


def assert_truly_green(ended, rules, earlier):
    assert set(ended.results) == set(PLANNED)
    for (name, arch), result in ended.results.items():
        tried = deciding(ended.engine.tries[name, arch, False])
        assert result["cached"] == (not tried)
        if not tried:
            latest = [before for before in earlier if (name, arch) in before.results][-1:]
            assert latest, "a result from nowhere"
            tried = deciding(latest[0].engine.tries[name, arch, False])
            assert len(set(tried)) == 1, "a flaky result was cached"
            assert "timeout" not in tried
        assert result["outcome"] in tried
        if name in rules:
            assert set(tried) <= set(rules[name])
        else:
            assert len(set(tried)) == 1
            assert tried[0] in {"pass", *UNCOMPARED}
    outcomes = {key: result["outcome"] for key, result in ended.results.items()}
    assert "pass" in [outcomes[NAMED, arch] for arch in ARCHES]
    assert all({outcomes[name, arch] for name in IDS} - UNCOMPARED for arch in ARCHES)


def assert_truly_fixed(ended, rules, earlier):
    def steadily(outcomes, *key):
        """At two tries in full mode, and at every try that this command made."""
        now, *before = (
            [each.outcome for each in call.engine.tries[key] if each.mode is Mode.FULL]
            for call in (ended, *earlier)
        )
        cached = [outcome for tried in before if set(tried) <= outcomes for outcome in tried]
        return set(now) <= outcomes and len(now + cached) >= 2

    assert set(ended.results) == set(PLANNED)
    assert any(steadily(FAILURES, NAMED, arch, False) for arch in ARCHES)
    assert all(steadily({"pass"}, NAMED, arch, True) for arch in ARCHES)
    for arch in ARCHES:
        before, after = (deciding(ended.engine.tries[NEIGHBOUR, arch, half]) for half in (False, True))
        assert after or earlier
        assert "broken" not in before + after
        if set(before) == {"pass"}:
            assert set(after) <= {"pass", *rules.get(NEIGHBOUR, ())} or not after


@SEEDED
@given(histories(["run"]))
def test_a_green_run_has_a_steady_and_expected_result_for_every_case(history):
    play(*history)


@SEEDED
@given(histories(["verify", "run"]))
def test_fixed_means_a_steady_failure_before_and_a_steady_pass_after(history):
    play(*history)


@settings(SEEDED, max_examples=10)
@given(st.lists(st.sampled_from(LOSSES), max_size=2), st.sampled_from(STEADY_FAILURES), st.sampled_from(Mode))
def test_lost_workers_raise_no_false_alarm(losses, failure, mode):
    script = {key: [*losses, Act.PASS] for key in product(IDS, ARCHES, (False, True))}
    failing = {(NAMED, "aarch64", False): [*losses, failure]}
    with Project() as project:
        for call in (Call("run", script, mode=mode), Call("verify", script | failing, False, mode)):
            ended = call.make(project)
            assert ended.code == 0, ended.text


# A history has room for few faults. One call has room for every pair of tries, each in a case of its own.
PAIRS = {f"{first.name}__{second.name}": [first, second] for first, second in product(OUTCOMES, repeat=2)}


def pairs_where(condition):
    return {name for name, acts in PAIRS.items() if condition(*(OUTCOMES[act] for act in acts))}


def call_with_all_pairs(command, scripts, *options):
    with Project(more=PAIRS) as project:
        call = getattr(project, command)
        return [call(script, "--case=more", "--cell=tvm27-x86_64", *options) for script in scripts]


def test_a_case_is_green_only_if_its_first_try_is_and_only_a_steady_result_is_cached():
    script = {(name, "x86_64", False): acts for name, acts in PAIRS.items()}
    first, second = call_with_all_pairs("run", [script, {}])
    assert (first.code, second.code) == (3, 3)
    green = pairs_where(lambda outcome, _: outcome in {"pass", *UNCOMPARED})
    assert {name for name in PAIRS if first.results[name, "x86_64"]["expected"]} == green
    steady = pairs_where(lambda a, b: a == b and a not in ("timeout", "broken"))
    by_the_machine = {name for name, acts in PAIRS.items() if Act.KILL in acts} - green
    cached = {name for name in PAIRS if second.results[name, "x86_64"]["cached"]}
    assert cached == (green | steady) - by_the_machine


def test_a_case_is_fixed_only_if_both_tries_before_fail_and_both_after_pass():
    varied = {(name, "x86_64", False): acts for name, acts in PAIRS.items()}
    failing = {key: [Act.CRASH] for key in varied}
    failing |= {(name, "x86_64", True): acts for name, acts in PAIRS.items()}
    calls = call_with_all_pairs("verify", [varied, failing], "--no-cache")
    fixed = [set(json.loads(ended.files["verdict.json"])["fixed"]) for ended in calls]
    assert fixed == [pairs_where(lambda *both: set(both) <= FAILURES), {"PASS__PASS"}]


def _last_try_stands(first, try_again, prove=False):
    last = try_again()
    return replace(last, seen=(last.outcome, last.outcome))


PLANTED = {
    "a retry hides the first try": ("run", scheduler, "confirm", _last_try_stands),
    "a missing result is no gap": ("run", merge, "_gaps", lambda *_: []),
    "a named case is tried once": ("verify", scheduler, "confirm", lambda first, *_, **__: first),
    "a gap is no matter": ("verify", verdict.Verification, "gaps", []),
}


@pytest.mark.parametrize("bug", PLANTED)
def test_a_planted_bug_is_found(bug, monkeypatch):
    command, *replacement = PLANTED[bug]
    monkeypatch.setattr(*replacement)
    search = settings(SEEDED, max_examples=300, phases=[Phase.generate], report_multiple_bugs=False)
    with pytest.raises(AssertionError):
        search(given(histories([command]))(lambda history: play(*history)))()
