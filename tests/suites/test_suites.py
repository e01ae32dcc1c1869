import re
import subprocess
import sys

import pytest

from harness.suites.quick import QUICK

SUITES = {"onnx_node": 1600, "opinfo": 1500, "sweeps": 1500}


@pytest.mark.cells
@pytest.mark.parametrize(("suite", "fewest"), SUITES.items())
def test_names_are_many_unique_and_safe_in_a_glob(facts, suite, fewest):
    names = facts[suite]["names"]
    assert len(set(names)) == len(names) >= fewest
    assert [name for name in names if not re.fullmatch(r"[A-Za-z0-9_.=,/-]+", name)] == []


@pytest.mark.cells
@pytest.mark.parametrize("suite", SUITES)
def test_the_quick_sample_names_cases_that_can_be_fed(facts, suite):
    quick = QUICK[suite.replace("_", "-")]
    assert len(set(quick)) == 20
    assert [name for name in quick if facts[suite]["cases"][name]["skip"]] == []


@pytest.mark.cells
def test_another_process_freezes_the_same_bytes_in_another_order(facts, freeze_in_cell):
    again = freeze_in_cell("backward")
    for suite in SUITES:
        assert again[suite] == facts[suite]


def test_listing_needs_no_torch():
    code = (
        "import sys; sys.modules['torch'] = None; from harness.suites import opinfo, sweeps;"
        "assert list(opinfo.cases()) and list(sweeps.cases())"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
