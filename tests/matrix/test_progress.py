import io
import time

import pytest
from rich.console import Console

from matrix.host import progress


@pytest.mark.parametrize("terminal", [True, False])
def test_steps_show_while_they_last_and_leave_a_line_each(monkeypatch, terminal):
    monkeypatch.setattr(progress, "_LOG_EVERY", 0.01)
    shown = io.StringIO()
    steps = progress.Progress(Console(file=shown, force_terminal=terminal, _environ={"TERM": "xterm"}))
    for title in ("[red]{first}", "second"):
        with steps.step(title) as step, steps.step("inner"), steps.step("unseen", quiet=True):
            step.show("half\x07")
            deadline = time.monotonic() + 10
            while f"{title}: half?" not in shown.getvalue():
                assert time.monotonic() < deadline
                time.sleep(0.01)
            step.show("done")
        assert f"{title}: done (" in shown.getvalue().splitlines()[-1]
    assert "unseen" not in shown.getvalue()
    assert ("\x1b" in shown.getvalue()) == terminal


@pytest.mark.parametrize(("brief", "lines"), [(3600, 2), (0, 3)])
def test_a_brief_step_that_has_nothing_new_to_say_leaves_no_line(monkeypatch, brief, lines):
    monkeypatch.setattr(progress, "_BRIEF", brief)
    shown = io.StringIO()
    steps = progress.Progress(Console(file=shown))
    for state in ("", "", "3 of 3"):
        with steps.step("Preparing") as step:
            step.show(state)
    assert len(shown.getvalue().splitlines()) == lines
    assert shown.getvalue().splitlines()[-1].startswith("Preparing: 3 of 3")
