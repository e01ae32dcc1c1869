"""The verification of a change after which TVM no longer loads, so that no case can run."""

from __future__ import annotations

from dataclasses import replace

from harness.results import Outcome, Result
from matrix.verify.verdict import SELF_CHECK, Verification
from reports.run import CellRun, Plan


def verification(tried: Verification) -> Verification | None:
    """The self-check is its one case. None unless the change has stopped a cell that started before it."""
    stopped = [
        (old.cell, new.cell)
        for old, new in zip(tried.before, tried.after, strict=True)
        if new.cell.problem and new.cell.failed_self_check
        if not (old.cell.problem or old.cell.failed_self_check)
    ]
    if not stopped:
        return None
    plan = Plan(tuple(new.id for _, new in stopped), (SELF_CHECK,), named=())
    before, after = [], []
    for old, new in stopped:
        assert new.failed_self_check
        passed = Result(Outcome.PASS, case=SELF_CHECK, cell=old.id)
        failed = replace(new.failed_self_check, case=SELF_CHECK, cell=new.id)
        before.append(CellRun(old, plan, (passed,)))
        after.append(CellRun(replace(new, problem="", failed_self_check=None), plan, (failed,)))
    return Verification(before, after, (), doubts_of_setup=tried.doubts_of_setup, gate=tried.gate)
