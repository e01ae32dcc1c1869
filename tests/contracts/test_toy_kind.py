"""A new kind is one module and one line in a dict, and the whole command line then serves it."""

import json
import shutil
from pathlib import Path

import pytest

from matrix import config

pytestmark = pytest.mark.cells
RELAY, RELAX = "tvm19-x86_64", "tvm27-x86_64"
RUN = ("run", "--engine=local", f"--cell={RELAX}", "--case=toys")
# TVM's relu drops a NaN.
TOYS = {
    "right": "x = 1 -2\ny = negative x\nreturn y",
    "wrong": "x = 1.5 nan -2 3\na = negative x\nb = relu a\nc = abs b\ny = negative c\nreturn y",
}


@pytest.fixture(scope="module")
def cli(new_cli):
    cli = new_cli()
    copy = cli.folder / "project"
    for folder in ("harness", "matrix", "reports", "docker"):
        shutil.copytree(config.PACKAGE.parent / folder, copy / folder)
    shutil.copy(Path(__file__).with_name("toy.py"), copy / "harness/kinds")
    listing = copy / "harness/kinds/__init__.py"
    with_line = listing.read_text().replace("= {\n", '= {\n    "toy": TOY,\n', 1)
    listing.write_text(f"from harness.kinds.toy import TOY\n{with_line}")
    cli.environment["PYTHONPATH"] = str(copy)
    (cli.folder / "toys").mkdir()
    for name, text in TOYS.items():
        (cli.folder / f"toys/{name}.toy").write_text(text)
    return cli


@pytest.fixture(scope="module")
def first(cli):
    return cli(*RUN, f"--cell={RELAY}", "--verbose", "--out", "first")


def test_it_runs_where_it_applies_and_a_failure_is_confirmed(first):
    assert first.code == 1, first.text
    assert {key: (result["outcome"], result["seen"]) for key, result in first.results.items()} == {
        ("right", RELAX): ("pass", []),
        ("wrong", RELAX): ("wrong-value", ["wrong-value"] * 2),
    }
    assert "nan in NumPy" in (first.out / "junit.xml").read_text()


def test_verbose_shows_what_the_worker_prints(first):
    assert f"[{RELAX}] importing negative relu abs\n" in first.text


def test_its_results_are_cached_expected_and_sharded(cli, first):
    rule = '[[rule]]\ncases = "wrong"\noutcome = "wrong-value"\nreason = "relu drops a NaN."'
    (cli.folder / "known.toml").write_text(rule)
    for shard, case in (("1", "right"), ("2", "wrong")):
        run = cli(*RUN, "--expectations=known.toml", f"--shard={shard}/2", "--out", shard)
        assert run.code == 0, run.text
        assert {key: result["cached"] for key, result in run.results.items()} == {(case, RELAX): True}
    assert [cli("report", *shards).code for shards in ("12", "1")] == [0, 3]


def test_its_first_wrong_node_is_located(first):
    assert "First wrong node: relu (b), node 2 of 4. It is wrong by itself" in first.text


def test_it_is_reduced_and_its_reproducer_fails_without_the_harness(cli):
    done = cli("reduce", "--engine=local", f"--cell={RELAX}", "--case=toys/wrong.toy", "--out", "small")
    assert done.code == 0, done.text
    record = json.loads((done.out / "reduction.json").read_text())
    assert (record["nodes_before"], record["nodes_after"], record["complete"]) == (4, 1, True)
    assert (done.out / "case/case.toy").read_text() == "a = nan\nb = relu a\nreturn b"
    assert "harness" not in (done.out / "reproducer/repro.py").read_text()
    ran = cli("exec", RELAX, "--layer=none", "--", "small/reproducer/repro.py")
    assert (ran.code, "Output 0 is wrong in" in ran.text) == (1, True), ran.text


def test_its_bad_input_is_refused(cli):
    (cli.folder / "open.toy").write_text("x = 1")
    run = cli("run", "--case=open.toy")
    assert (run.code, "open.toy: it returns nothing" in run.text) == (2, True), run.text
