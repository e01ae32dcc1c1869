"""Which of the selected cases the user asked for in particular."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from harness.case_schedule import unscheduled_id
from harness.cases import Case
from harness.kinds import KINDS
from harness.suites import ON_REQUEST, SUITES
from matrix.cells.cell import Cell
from matrix.config import Config
from matrix.errors import UsageError
from matrix.running import planning


def named_ids(
    cases: Sequence[Case], config: Config, words: Sequence[str], tests: Sequence[str] = ()
) -> tuple[str, ...]:
    """The user's own cases, and each that a -k singles out. A run that cannot compare one is not green.

    A word that matches many built-in cases is a filter, and some of those no cell is meant to compare. Nor is
    a skip unusual among a file's tests. A case's schedules stand for it: it may be only their reference.
    """
    own = [case for case in cases if not case.suite or case.suite in config.suites]
    named = {case.id for case in own if not case.test_file or _is_singled_out(case, tests)}
    for word in words:
        found = [case.id for case in cases if word.lower() in case.id.lower()]
        if word in found:
            named.add(word)
        elif len(found) == 1:
            named.update(found)
    scheduled = {case.id: unscheduled_id(case.id) for case in cases if unscheduled_id(case.id) != case.id}
    named |= {name for name, case in scheduled.items() if case in named}
    return tuple(sorted(named - set(scheduled.values())))


def require_frontends(suites: Sequence[str], config: Config, cells: Sequence[Cell]) -> None:
    """Refuses the suite of a frontend that no selected cell has, before anything is installed for it."""
    apis = {cell.stack.api for cell in cells}
    for suite in suites:
        is_frontends = suite in ON_REQUEST and suite in SUITES and suite not in config.suites
        if is_frontends and apis.isdisjoint(KINDS[suite].apis):
            raise _inapplicable(suite)


def require_applicable(suites: Sequence[str], cases: Sequence[Case], cells: Sequence[Cell]) -> None:
    """Refuses a named suite that no selected cell can run, where the other cases would hide that."""
    running = {case.suite for case in cases if any(planning.applies(case, cell) for cell in cells)}
    for suite in suites:
        if running and suite not in running and any(case.suite == suite for case in cases):
            raise _inapplicable(suite)


def _inapplicable(suite: str) -> UsageError:
    return UsageError(f"--suite {suite} applies to none of the selected cells. Drop it, or add a cell.")


def _is_singled_out(test: Case, specs: Sequence[str]) -> bool:
    path, _, name = test.path.partition("::")
    return any(
        (Path(path), name) == (Path(spec.partition("::")[0]), spec.partition("::")[2]) for spec in specs
    )
