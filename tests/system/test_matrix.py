"""The founding reports and the regressions, in real cells, against what was measured without this tool."""

import csv
import functools
import json
import re
from itertools import product
from pathlib import Path

import pytest
from junitparser import JUnitXml

from tests.scripts.test_reported import EMULATED_ROWS

pytestmark = pytest.mark.cells

with (Path(__file__).parent.parent / "outcomes.tsv").open() as file:
    ROWS = {f"regressions/{row['case']}": row for row in csv.DictReader(file, delimiter="\t")}
NATIVE = [name for name in next(iter(ROWS.values())) if name.endswith("x86_64")]
SEEDS = {  # tvm19; tvm25 and tvm26; tvm27
    "seeds/11383-roi-align-aligned": ("wrong-value", "error", "pass"),
    "seeds/12567-resize-nearest-export": ("wrong-value", "pass", "pass"),
    "seeds/14998-avg-pool1d-ceil-mode": ("wrong-shape", "pass", "pass"),
    "seeds/15396-elu-huge-alpha": ("pass|rounding|disputed", "wrong-value", "wrong-value"),
    "seeds/19501-roi-align-half-pixel": ("wrong-value", "pass", "pass"),
}
SUITES = ("run", "--engine", "local", "--suite", "seeds", "--suite", "regressions")
# Under QEMU a case costs ten times as much. These are the founding reports, those whose outcome depends on
# the architecture, one that is wrong everywhere (19572), one that needs the C++ compiler (20281), and one in
# which torch generates code while it is confined (15284).
ON_ARM = {
    "tvm19": ["seeds/", "12276", "15284", "16536", "19541", "19572", "20281"],
    "tvm27": ["19501", "19541", "19542", "19572", "20281"],
}


def only(words):
    return [f"-k{word}" for word in words]


def on_arm(stack):
    """The options for ON_ARM, and for the reports suite's cases, which so need no emulator of their own."""
    reported = [case for case, cell, _ in EMULATED_ROWS if cell == f"{stack}-aarch64"]
    return (*SUITES, "--suite=reports", f"--cell={stack}-*", *only(ON_ARM[stack] + reported))


def outcomes(run):
    """Of the seeds and the regressions."""
    return {key: result["outcome"] for key, result in run.results.items() if result["suite"] != "reports"}


def assert_as_measured(run):
    assert (run.code, "warning" in run.text) == (0, False), run.text
    column = {"tvm19": 0, "tvm25": 1, "tvm26": 1, "tvm27": 2}
    for (case, cell), outcome in outcomes(run).items():
        measured = SEEDS[case][column[cell[:5]]] if case in SEEDS else ROWS[case][cell]
        assert outcome in measured.split("|"), (case, cell)


@pytest.fixture(scope="module")
def cli(new_cli):
    return new_cli()


@pytest.fixture(scope="module")
def native(cli):
    return cli(*SUITES, *(f"--cell={cell}" for cell in NATIVE), "--out", "native")


@pytest.fixture(scope="module")
def on_both(cli):
    """Gives a stack's run on both architectures."""
    return functools.cache(lambda stack: cli(*on_arm(stack), "--out", stack))


def test_every_native_outcome_is_the_measured_one(native):
    assert_as_measured(native)
    assert set(native.results) == set(product(ROWS | SEEDS, NATIVE))
    assert JUnitXml.fromfile(str(native.out / "junit.xml")).tests == len(native.results)


@pytest.mark.parametrize(("stack", "count"), [("tvm19", 11), ("tvm27", 5)])
def test_every_emulated_outcome_is_the_measured_one(on_both, stack, count):
    assert_as_measured(on_both(stack))
    assert [cell for _, cell in outcomes(on_both(stack))].count(f"{stack}-aarch64") == count


@pytest.mark.parametrize(("case", "cell", "known"), EMULATED_ROWS)
def test_a_reported_outcome_holds_under_emulation(on_both, case, cell, known):
    run = on_both(cell.removesuffix("-aarch64"))
    assert run.results[case, cell]["outcome"] in known, run.text
    assert (run.code, "unconfined" in run.text) == (0, False), run.text


@pytest.mark.parametrize("cell", ["tvm19-x86_64", "tvm19-aarch64"])
def test_the_figures_are_those_of_the_reports(on_both, cell):
    roi, resize, _, _, half_pixel = (on_both("tvm19").results[case, cell].get("evidence") for case in SEEDS)
    assert (roi["wrong"], roi["elements"], round(roi["max_error"], 6)) == (18, 27, 0.290881)
    assert round(half_pixel["max_error"], 6) == 0.145146
    assert round(resize["wrong"] / resize["elements"], 3) == 0.749


def test_what_fails_on_aarch64_alone_is_in_plain_view(on_both):
    run = on_both("tvm19")
    for number in ("12276", "16536"):
        assert run.text.index(number) < run.text.index("19572")
        assert number in (run.out / "summary.md").read_text()


def test_editing_an_expectation_reruns_nothing_and_any_change_exits_1(cli, on_both):
    on_both("tvm27")
    (cli.folder / "none.toml").write_text("builtin-expectations = false")
    bare = cli(*on_arm("tvm27"), "--config=none.toml", "--out", "bare")
    assert bare.code == 1
    assert all(result["cached"] for result in bare.results.values())
    proposed = cli("expect", "bare", "--config", "none.toml").text
    assert 'cases."tvm27-x86_64*" = ["regressions/19541-div-int-zero"]' in proposed
    assert re.search(r"# WRONG ANSWER in tvm27-\w+, regressions/19572-reducemax-nan", proposed), proposed


def test_shards_merge_into_the_whole_and_a_missing_one_exits_3(cli, native):
    for shard in "12":
        run = cli(*SUITES, *(f"--cell={cell}" for cell in NATIVE), f"--shard={shard}/2", "--out", shard)
        assert run.code == 0, run.text
    whole = cli("report", "1", "2", "--out", "whole")
    assert (whole.code, outcomes(whole)) == (0, outcomes(native))
    assert cli("report", "1", "--out", "half").code == 3


@pytest.mark.parametrize(
    ("stack", "crossing", "in_full"),
    [
        # One is exported by Relay. The other folds a division of constants.
        ("tvm19", ["12276", "16536", "19501", "19541"], ["12567", "20281"]),
        ("tvm27", ["14998", "19501", "19572"], []),
    ],
)
def test_cross_mode_agrees_with_full_mode_and_says_how_each_result_was_made(
    cli, native, on_both, stack, crossing, in_full
):
    cross = cli(
        *SUITES, f"--cell={stack}-aarch64", "--mode=cross", *only(crossing + in_full), "--out", "cross"
    )
    assert_as_measured(cross)
    for (case, cell), result in cross.results.items():
        # The torch case is not run in full mode. It only moves data, so x86-64 has the same bits.
        full = on_both(stack).results.get((case, cell)) or native.results[case, f"{stack}-x86_64"]
        assert (result["outcome"], result.get("tvm_hash")) == (full["outcome"], full.get("tvm_hash"))
    modes = {case.split("/")[1][:5]: result["mode"] for (case, _), result in cross.results.items()}
    assert modes == dict.fromkeys(crossing, "cross") | dict.fromkeys(in_full, "full")
    [described] = json.loads((cross.out / "results.json").read_text())["cells"]
    assert described["execution"] == "cross-compiled"
