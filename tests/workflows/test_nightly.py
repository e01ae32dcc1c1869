from pathlib import Path

import yaml

NIGHTLY = Path(__file__).parents[2] / ".github/workflows/nightly.yml"


def test_it_runs_everything_in_full_mode_and_holds_cross_mode_against_that():
    jobs = yaml.safe_load(NIGHTLY.read_text())["jobs"]
    full, cross = jobs["matrix"]["with"], jobs["cross"]["with"]
    assert (full["mode"], cross["mode"]) == ("full", "cross")
    assert full["suites"] == cross["suites"] == "all"
    assert (jobs["cross"]["needs"], cross["against"]) == ("matrix", f"{full['name']}-report")
    assert cross["arm"] == "qemu"  # on an Arm runner there is no cross mode
