"""The warm runner that reducers and generators call, and the workers' log."""

from pathlib import Path
from unittest import mock

import onnx.parser
import pytest

from harness.kinds.onnx import onnx_case
from harness.results import Mode
from matrix.errors import BrokenError
from matrix.running.pool import RunnerPool
from matrix.workspace import Workspace
from tests.scripted.engine import Act, ScriptedEngine
from tests.scripted.project import CONFIG, NAMED, Project, model

CASE = onnx_case.freeze(onnx.parser.parse_model(model(NAMED)), [{}])


def evaluate(acts, times=1, mode=Mode.FULL):
    engine = ScriptedEngine(CONFIG, {(NAMED, "aarch64", False): acts})
    with mock.patch.object(Workspace, "engine", return_value=engine), RunnerPool(Workspace(CONFIG)) as pool:
        with pool.lend(pool.workspace.one_cell("tvm27-aarch64"), mode) as runner:
            results = [runner.evaluate(CASE, mode) for _ in range(times)]
        assert not Path(pool.workspace.cache, "results").exists()
    return results, engine


def test_evaluate_is_warm_uncached_and_confirms_a_failure_in_a_fresh_process():
    results, engine = evaluate([Act.PASS, Act.WRONG, Act.WRONG, Act.CRASH, Act.PASS], times=4)
    assert [(result.outcome, result.seen) for result in results] == [
        ("pass", ()),
        ("wrong-value", ("wrong-value", "wrong-value")),
        ("crash", ("crash", "pass")),
        ("pass", ()),
    ]
    [worker] = engine.processes
    assert [task.fresh for task in worker.tasks] == [False, False, True, False, True, False]
    assert worker.closed


def test_evaluate_gives_full_mode_the_last_word():
    [result], _ = evaluate([Act.WRONG, Act.PASS], mode=Mode.CROSS)
    assert (result.outcome, result.mode, result.cross_outcome) == ("pass", "full", "wrong-value")


@pytest.mark.parametrize(("stack", "guarded"), [("tvm19", False), ("tvm27", True)])
def test_the_process_of_an_unguarded_kernel_that_another_worker_finds_wrong_runs_no_other(stack, guarded):
    engine = ScriptedEngine(CONFIG, {(NAMED, "aarch64", False): [Act.PASS, Act.WRONG, Act.PASS]})
    with (
        mock.patch.object(Workspace, "engine", return_value=engine),
        RunnerPool(Workspace(CONFIG)) as pool,
        pool.lend(pool.workspace.one_cell(f"{stack}-aarch64"), Mode.CROSS) as runner,
    ):
        results = [runner.evaluate(CASE, Mode.CROSS, once=True) for _ in range(4)]
    assert [result.outcome for result in results] == ["pass", "wrong-value", "pass", "pass"]
    assert {result.native_part for result in results} == {"reference and judge"}
    assert [task.fresh for task in engine.processes[0].tasks] == [False, False, not guarded, False]


def test_evaluate_outlasts_a_lost_worker_and_never_blames_the_case():
    [result], engine = evaluate([Act.WORKER_GONE, Act.PASS])
    assert (result.outcome, len(engine.processes)) == ("pass", 2)
    with pytest.raises(BrokenError, match="was killed by SIGKILL"):
        evaluate([Act.WORKER_GONE])


def test_a_failure_whose_expectation_is_removed_is_not_run_again():
    script = {(NAMED, "x86_64", False): [Act.WRONG]}
    with Project({NAMED: ("wrong-value",)}) as project:
        assert project.run(script, "--cell=tvm27-x86_64").code == 0
        Path("known.toml").write_text("")
        again = project.run(script, "--cell=tvm27-x86_64")
    assert (again.code, again.engine.processes) == (1, [])


def test_only_verbose_shows_the_log_of_a_case_that_passes():
    with Project() as project:
        quiet, verbose = (
            project.run({}, "--cell=tvm27-x86_64", "--no-cache", *more).text for more in ([], ["--verbose"])
        )
    assert "acting out" not in quiet
    assert verbose.count("[tvm27-x86_64] acting out: pass\n") == 2
