"""Tracing the changed lines ends in time. The cell is a fake, since a real one would need minutes."""

from unittest.mock import MagicMock

import pytest

from harness.cases import Api
from harness.kinds import PROBING
from matrix.verify.guard import sites, unreached


@pytest.mark.parametrize(
    ("minutes", "traces", "said"),
    [(0, 1, "It is not known which changed lines ran: the tracing was stopped"), (3, 5, "Nothing ran 1 of")],
)
def test_it_is_given_up_and_claims_nothing_once_its_time_is_over(monkeypatch, minutes, traces, said):
    monkeypatch.setattr(unreached, "_MOST_MINUTES", minutes)
    monkeypatch.setattr(sites, "added_statements", lambda _: [(range(7, 8), [7])])
    view, cases = MagicMock(), [MagicMock(kind=PROBING.name) for _ in range(5)]
    view.cell.stack.api = Api.RELAX
    lines = unreached.measure(MagicMock(), [MagicMock(path="relax/op.py")], [view], cases)
    assert (view.trace.call_count, lines.caveat().startswith(said)) == (traces, True)
