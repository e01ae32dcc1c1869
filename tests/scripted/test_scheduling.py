"""Modes, the order of tries, and the estimate of the time left."""

import itertools
from types import SimpleNamespace

import pytest

from harness.cases import Case
from harness.results import Mode
from matrix.cells import selection
from matrix.options import RunOptions
from matrix.running import runner
from matrix.running.modes import ModeChoice
from matrix.running.queues import CellQueue, PendingCase, next_to_serve
from matrix.running.time_left import RunProgress
from tests.scripted.engine import Act, ScriptedEngine
from tests.scripted.project import CONFIG, NAMED, NEIGHBOUR, Project


def case(name, **fields):
    return Case(name, "onnx", (), name, 0, suite=name.rpartition("/")[0], **fields)


def test_auto_leaves_only_the_bulk_of_built_in_cases_to_cross_mode():
    built_in = [
        case(name, built_in=True) for name in ("seeds/a", "regressions/a", "sweeps/a", "sweeps/named")
    ]
    cases = [*built_in, case("mine/a"), case("own", path="own.onnx")]
    auto = RunOptions().policy(cases, ["sweeps/named"])
    assert (auto.mode, auto.crossing) == (Mode.CROSS, {"sweeps/a"})
    assert RunOptions().policy(cases[:2]).mode is Mode.FULL
    assert RunOptions(mode=ModeChoice.FULL).policy(cases).mode is Mode.FULL
    assert RunOptions(mode=ModeChoice.CROSS).policy(cases).crossing is None


def test_one_cell_runs_each_case_in_its_own_mode_and_caches_it_by_how_it_was_made(monkeypatch):
    monkeypatch.setattr("matrix.running.modes.bulk", lambda *_: {f"mine/{NEIGHBOUR}"})
    with Project() as project:
        results = project.run({}, "--cell=tvm27-aarch64").results
        modes = {name: results[name, "aarch64"]["mode"] for name in (NAMED, NEIGHBOUR)}
        assert modes == {NAMED: "full", NEIGHBOUR: "cross"}
        crossed = project.run({}, "--cell=tvm27-aarch64", "--mode=cross")
        assert {name for name, _, _ in crossed.engine.tries} == {NAMED, NEIGHBOUR}
        assert project.run({}, "--cell=tvm27-aarch64").results[NAMED, "aarch64"]["mode"] == "full"


def test_auto_judges_a_built_in_case_natively_and_full_mode_does_not_take_that_from_the_cache(monkeypatch):
    monkeypatch.setattr("matrix.running.modes.bulk", lambda *_: {f"mine/{NEIGHBOUR}"})
    chosen = ("--cell=tvm27-aarch64", "--suite=hunted", "-ksize-sign", f"-k{NAMED}", f"-k{NEIGHBOUR}")
    with Project() as project:
        runs = [project.run({}, *chosen, f"--mode={mode}").results for mode in ("auto", "full", "auto")]
    found = [results["size-sign", "aarch64"] for results in runs]
    assert [(r["mode"], r["native_part"], r["cached"]) for r in found] == [
        ("full", "judge", False),
        ("full", "", False),
        ("full", "judge", True),
    ]
    assert not runs[0][NAMED, "aarch64"]["native_part"]


def test_made_up_inputs_are_a_caveat_for_a_users_model_and_not_for_a_built_in_one():
    words = [f"-k{word}" for word in (NAMED, NEIGHBOUR, "size-sign")]
    with Project() as project:
        ran = project.run({}, "--cell=tvm27-x86_64", "--suite=hunted", *words)
    assert [ran.results[name, "x86_64"]["made_up"] for name in (NAMED, "size-sign")] == [True, False]


def test_a_slow_failure_is_repeated_only_after_every_cell_has_had_its_turn(monkeypatch):
    ticks = itertools.count(step=200)
    monkeypatch.setattr(runner, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    script = {(NAMED, "x86_64", False): [Act.ERROR], (NAMED, "aarch64", False): [Act.WRONG]}
    with Project() as project:
        arguments = ("run", "--config=matrix.toml", f"--case={NAMED}.onnxtxt", "--cell=tvm27-*", "--jobs=1")
        ended = project.call(*arguments, engine=ScriptedEngine(CONFIG, script))
    assert ended.engine.acted[:2] == [Act.ERROR, Act.WRONG]
    assert (ended.code, ended.results[NAMED, "x86_64"]["seen"]) == (1, ["error", "error"])


def queue_of(name, cases):
    (cell,) = selection.select(CONFIG, [name])
    queue = CellQueue(cell, ScriptedEngine(CONFIG, {}), Mode.FULL, None, runners=1)
    queue.add([PendingCase(each) for each in cases])
    return queue


@pytest.mark.parametrize(
    ("cases", "others_at_work", "chosen"), [(80, 0, "x86_64"), (80, 1, "aarch64"), (8000, 1, "x86_64")]
)
def test_a_native_cell_goes_first_unless_it_is_short_and_can_fill_the_end(cases, others_at_work, chosen):
    work = [case(f"sweeps/{number}") for number in range(cases)]
    queues = [queue_of(name, work) for name in ("tvm26-aarch64", "tvm27-aarch64", "tvm27-x86_64")]
    for queue, runners in zip(queues, (others_at_work, 0, 0), strict=True):
        queue.built, queue.runners = True, runners
    assert next_to_serve(queues).cell.arch == chosen


def estimate(*queues, now=0):
    return RunProgress(queues, lambda: now).describe().partition("about ")[2]


def test_a_users_model_has_no_estimate_until_it_has_finished_somewhere_or_once_it_is_overdue():
    first, second = (
        queue_of(f"{stack}-x86_64", [case("big", path="big.onnx")]) for stack in ("tvm26", "tvm27")
    )
    assert estimate(first, second) == ""
    first.timed.append((first.take(), 190))
    assert estimate(first, second) == "4 min left"
    second.running[second.take()] = 0
    assert [estimate(first, second, now=now) for now in (100, 500)] == ["2 min left", ""]


def test_progress_names_a_cell_once_while_both_sides_of_a_change_run_in_it():
    sides = [queue_of("tvm27-x86_64", [case("sweeps/1")]) for _ in range(2)]
    assert RunProgress(sides).describe() == "0 of 2, now in tvm27-x86_64"


def test_the_last_line_of_progress_keeps_no_earlier_estimate():
    queue = queue_of("tvm27-x86_64", [case(f"sweeps/{number}") for number in range(4)])
    progress, jobs = RunProgress([queue], lambda: 0), [queue.take() for _ in range(3)]
    queue.timed += [(job, 90) for job in jobs]
    assert progress.describe().endswith("about 2 min left")
    queue.results |= {job.case.id: None for job in (*jobs, queue.take())}
    assert "left" not in progress.describe()


def test_built_in_cases_are_estimated_by_what_their_kind_has_taken():
    queue = queue_of("tvm27-x86_64", [case(f"sweeps/{number}") for number in range(33)])
    for finished in range(3):
        assert estimate(queue) == "", finished
        queue.timed.append((queue.take(), 9.9))
    assert estimate(queue) == "5 min left"


def test_the_few_slow_cases_that_go_first_do_not_speak_for_a_large_suite():
    queue = queue_of("tvm19-x86_64", [case(f"onnx-node/{number}") for number in range(3300)])
    queue.timed += [(queue.take(), 10) for _ in range(100)]
    assert estimate(queue) == ""
    queue.timed += [(queue.take(), 0.19) for _ in range(200)]
    assert estimate(queue) == "10 min left"
