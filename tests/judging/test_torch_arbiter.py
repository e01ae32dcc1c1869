import json
from pathlib import Path

import pytest


@pytest.mark.cells
@pytest.mark.parametrize("cell", ["tvm19-x86_64", "tvm27-x86_64"])  # the two versions of torch
def test_verdicts_on_torch_modules(cli, cell):
    finished = cli("exec", cell, "--", Path(__file__).with_name("torch_trials.py"))
    assert finished.code == 0, finished.text
    (line,) = [line for line in finished.text.splitlines() if line.startswith("{")]
    found = json.loads(line)
    assert found == {expected: dict.fromkeys(trials, expected) for expected, trials in found.items()}
    assert len(found) == 6
