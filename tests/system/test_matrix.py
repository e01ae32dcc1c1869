"""The founding reports and the regressions, in real cells, against what was measured without this tool."""

import csv
import json
from pathlib import Path

import pytest
from junitparser import JUnitXml

pytestmark = pytest.mark.cells

with (Path(__file__).parent.parent / "outcomes.tsv").open() as file:
    ROWS = {f"regressions/{row['case']}": row for row in csv.DictReader(file, delimiter="\t")}
CELLS = [name for name in next(iter(ROWS.values())) if name.startswith("tvm")]
SEEDS = {  # tvm19; tvm25 and tvm26; tvm27
    "seeds/11383-roi-align-aligned": ("wrong-value", "error", "pass"),
    "seeds/12567-resize-nearest-export": ("wrong-value", "pass", "pass"),
    "seeds/14998-avg-pool1d-ceil-mode": ("wrong-shape", "pass", "pass"),
    "seeds/15396-elu-huge-alpha": ("pass|rounding|disputed", "wrong-value", "wrong-value"),
    "seeds/19501-roi-align-half-pixel": ("wrong-value", "pass", "pass"),
}
SUITES = ("run", "--engine", "local", "--suite", "seeds", "--suite", "regressions")


@pytest.fixture(scope="module")
def cli(new_cli):
    return new_cli()


@pytest.fixture(scope="module")
def run(cli):
    return cli(*SUITES, *(f"--cell={cell}" for cell in CELLS))


def test_every_outcome_is_the_measured_one(run):
    assert run.code == 0, run.text
    wanted = {(case, cell): row[cell] for case, row in ROWS.items() for cell in CELLS}
    column = {"tvm19": 0, "tvm25": 1, "tvm26": 1, "tvm27": 2}
    wanted |= {(case, cell): row[column[cell[:5]]] for case, row in SEEDS.items() for cell in CELLS}
    found = {key: result["outcome"] for key, result in run.results.items()}
    assert found.keys() == wanted.keys()
    assert {key: outcome for key, outcome in found.items() if outcome not in wanted[key].split("|")} == {}
    assert "warning" not in run.text


@pytest.mark.parametrize("cell", ["tvm19-x86_64", "tvm19-aarch64"])
def test_the_figures_are_those_of_the_reports(run, cell):
    roi, resize, _, _, half_pixel = (run.results[case, cell].get("evidence") for case in SEEDS)
    assert (roi["wrong"], roi["elements"], round(roi["max_error"], 6)) == (18, 27, 0.290881)
    assert round(half_pixel["max_error"], 6) == 0.145146
    assert round(resize["wrong"] / resize["elements"], 3) == 0.749


def test_what_fails_on_aarch64_alone_is_in_plain_view(run):
    summary = (run.out / "summary.md").read_text()
    for number in ("12276", "16536"):
        assert run.text.index(number) < run.text.index("14795")
        assert number in summary
    assert JUnitXml.fromfile(str(run.out / "junit.xml")).tests == len(run.results)


def test_editing_an_expectation_reruns_nothing_and_any_change_exits_1(cli, run):
    (cli.folder / "none.toml").write_text("builtin-expectations = false")
    bare = cli(*SUITES, "--cell", "tvm27-*", "--config", "none.toml", "--out", "bare")
    assert bare.code == 1
    assert all(result["cached"] for result in bare.results.values())
    proposed = cli("expect", "bare", "--config", "none.toml").text
    assert 'cases."tvm27-x86_64*" = ["regressions/19541-div-int-zero"]' in proposed
    assert "# WRONG ANSWER in tvm27-x86_64, regressions/14795-avgpool-divisor" in proposed


def test_shards_merge_into_the_whole_and_a_missing_one_exits_3(cli, run):
    for shard in (1, 2):
        assert cli(*SUITES, "--cell", "tvm27-*", "--shard", f"{shard}/2", "--out", f"shard{shard}").code == 0
    whole = cli("report", "shard1", "shard2", "--out", "whole")
    assert whole.code == 0
    assert {key: result["outcome"] for key, result in whole.results.items()} == {
        key: result["outcome"] for key, result in run.results.items() if key[1].startswith("tvm27")
    }
    assert cli("report", "shard1", "--out", "half").code == 3


def test_cross_mode_agrees_with_full_mode_and_says_how_each_result_was_made(cli, run):
    words = ["12276", "16536", "19501", "19541", "20281", "14998", "12567"]
    cross = cli(
        *SUITES,
        "--cell",
        "tvm19-aarch64",
        "--cell",
        "tvm27-aarch64",
        "--mode",
        "cross",
        "--out",
        "cross",
        *(f"-k{word}" for word in words),
    )
    assert cross.code == 0, cross.text
    for key, result in cross.results.items():
        assert (result["outcome"], result.get("tvm_hash")) == (
            run.results[key]["outcome"],
            run.results[key].get("tvm_hash"),
        )
    in_full = sorted(
        f"{case.split('/')[1][:5]} {cell}" for (case, cell), r in cross.results.items() if r["mode"] == "full"
    )
    # One folds a division of constants. The other is exported by Relay.
    assert in_full == ["12567 tvm19-aarch64", "20281 tvm19-aarch64", "20281 tvm27-aarch64"]
    assert {cell["execution"] for cell in json.loads((cross.out / "results.json").read_text())["cells"]} == {
        "cross-compiled"
    }
