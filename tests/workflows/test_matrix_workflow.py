import json
import shutil

import pytest

# As code it would leave a file, and as words it would be two paths.
AWKWARD = "my cases $(touch pwned)"


@pytest.fixture(scope="module")
def caller(tmp_path_factory, write_model):
    folder = tmp_path_factory.mktemp("caller")
    write_model(folder / AWKWARD / "abs.onnxtxt")
    write_model(folder / AWKWARD / "left-out.onnxtxt")
    write_model(folder / "neg.onnxtxt", "Neg")
    (folder / "matrix.toml").write_text('default-cells = ["tvm27-x86_64"]\n')
    return folder


@pytest.fixture(scope="module")
def played(player, caller):
    inputs = {"cases": f"{AWKWARD}\nneg.onnxtxt\n", "k": "abs\nneg", "config": "matrix.toml", "shards": 2}
    github = player("matrix.yml", caller, inputs)
    jobs = [github.play("plan")]
    assert jobs[0].ok, jobs[0].log
    jobs += [github.play("run", matrix) for matrix in github.matrix("run")]
    return github, jobs


@pytest.fixture
def github(played, player, caller):
    """As it is when the last job starts."""
    copy = player("matrix.yml", caller, played[0].inputs)
    shutil.copytree(played[0].artifacts, copy.artifacts, dirs_exist_ok=True)
    return copy


@pytest.mark.cells
def test_plan_two_shards_and_merge(played, github):
    _, *shards = played[1]
    assert [job.ok for job in shards] == [True, True], [job.log for job in shards]
    assert shards[0].caches.keys() == shards[1].caches.keys()
    assert [path.is_dir() for path in shards[0].caches.values()] == [True] * 3  # torch is the CUDA build
    assert not any((job.workspace / "caller" / "pwned").exists() for job in played[1])

    merge = github.play("report")
    assert merge.ok, merge.log
    results = json.loads((github.artifacts / "tvm-matrix-report" / "results.json").read_text())["results"]
    assert [(item["case"], item["outcome"]) for item in results] == [("abs", "pass"), ("neg", "pass")]
    assert "tvm27-x86" in merge.summary
    assert "::error" not in merge.log


@pytest.mark.cells
@pytest.mark.parametrize(("lost", "gap"), [("*-2", "shard 2 of 2: neg"), ("*", "No results: 2 cases")])
def test_a_lost_artifact_fails_the_merge(github, lost, gap):
    for artifact in github.artifacts.glob(f"tvm-matrix-results-{lost}"):
        shutil.rmtree(artifact)
    merge = github.play("report")
    assert merge.code == 3, merge.log
    assert any(line.startswith("::error title=Gap") and gap in line for line in merge.log.splitlines())
    assert gap in merge.summary
    assert (github.artifacts / "tvm-matrix-report" / "index.html").exists()


@pytest.mark.cells
def test_the_report_is_compared_with_an_earlier_one(github):
    shutil.copytree(github.artifacts / "tvm-matrix-results-tvm27-x86_64-1", github.artifacts / "last-night")
    github.inputs["against"] = "last-night"
    merge = github.play("report")
    assert merge.ok, merge.log
    changes = json.loads((github.artifacts / "tvm-matrix-report" / "results.json").read_text())["against"]
    assert [change["case"] for change in changes] == ["neg"]


def test_the_last_job_runs_and_fails_when_the_plan_has(player, caller):
    github = player("matrix.yml", caller, {"cells": "tvm27-riscv"})
    assert github.play("plan").code == 2
    assert github.workflow["jobs"]["report"]["if"] == "always()"
    assert not github.play("report").ok
