import json
import platform
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def freeze_in_cell(new_cli):
    """Runs in_cell.py in a new process, with a random hash seed."""

    def freeze(order):
        cli = new_cli()
        script = Path(__file__).with_name("in_cell.py")
        done = cli("exec", f"tvm27-{platform.machine()}", "--", "-R", script, "facts.json", order)
        assert done.code == 0, done.text
        return json.loads((cli.folder / "facts.json").read_text())

    return freeze


@pytest.fixture(scope="session")
def facts(freeze_in_cell):
    return freeze_in_cell("forward")
