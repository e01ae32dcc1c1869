"""Finds the changed lines that no case runs, by tracing the cases in the changed TVM.

Tracing is native, and does not follow a test's child Python. So a line that runs only on the other
architecture, or in such a child, is listed too.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from harness.cases import Case
from harness.kinds import KINDS, PROBING
from harness.protocol import Raised, Traced, TraceImports
from matrix.errors import BrokenError
from matrix.running.connection import Answer
from matrix.running.pool import RunnerPool
from matrix.verify.guard import sites
from matrix.verify.guard.index import View
from matrix.verify.guard.record import LinesRun, Unreached
from matrix.verify.guard.sites import ChangedFile

_Waiting = dict[str, list[tuple[range, list[int]]]]  # by path, as `sites.added_statements` gives them
_MOST_MINUTES = 3  # slow tests could keep a verdict waiting far longer, for a list that cannot change it


class _OutOfTimeError(Exception):
    pass


def measure(
    pool: RunnerPool, files: Sequence[ChangedFile], views: Sequence[View], cases: Sequence[Case]
) -> LinesRun:
    """It stops when every line has run. A line counts with the whole statement that it is a part of."""
    waiting = {file.path: sites.added_statements(file) for file in files}
    changed = sum(len({line for _, lines in found for line in lines}) for found in waiting.values())
    problem, deadline = "", time.monotonic() + 60 * _MOST_MINUTES
    if changed:
        try:
            with pool.workspace.progress.step("Tracing the changed lines"):
                for view in views:
                    first = view == views[0]
                    problem = _strike_off(pool, view, cases, waiting, deadline, first=first) or problem
        except _OutOfTimeError:
            problem = f"the tracing was stopped after {_MOST_MINUTES} minutes."
        except BrokenError as error:
            problem = str(error).splitlines()[0]
        except KeyboardInterrupt:
            problem = "the tracing was interrupted."
    unreached = (
        Unreached(path, tuple(sorted({line for _, lines in found for line in lines})))
        for path, found in waiting.items()
        if found
    )
    return LinesRun(changed, tuple(unreached), problem)


def _strike_off(
    pool: RunnerPool, view: View, cases: Sequence[Case], waiting: _Waiting, deadline: float, *, first: bool
) -> str:
    """Removes the statements that run in one view. Returns the last fault of the harness, if any."""
    if not any(waiting.values()):
        return ""
    workspace, mode, problem = pool.workspace, view.mode(pool.workspace), ""
    fitting = [case for case in cases if view.cell.stack.api in KINDS[case.kind].apis]
    if not first:  # tests choose their own pipeline and target, so that one view tells all
        fitting = [case for case in fitting if KINDS[case.kind].crosses]
    paths = (f"tvm/{path}".removesuffix(".py").removesuffix("/__init__") for path in waiting)
    modules = tuple(path.replace("/", ".") for path in paths)
    with pool.lend(view.built(workspace, fitting), mode) as runner:

        def answers() -> Iterator[Answer]:
            """What costs least comes first."""
            models = [case for case in fitting if KINDS[case.kind] is PROBING]
            yield from (view.trace(workspace, runner, case) for case in models)
            if first:
                yield runner.ask(TraceImports(modules, group=None), PROBING.name)
            yield from (view.trace(workspace, runner, case) for case in fitting if case not in models)

        for answer in answers():
            if isinstance(answer.message, Raised):
                problem = f"the harness {answer.message}."
            ran = answer.message.lines if isinstance(answer.message, Traced) else {}
            for path in waiting.keys() & ran.keys():
                waiting[path] = [item for item in waiting[path] if set(item[0]).isdisjoint(ran[path])]
            if not any(waiting.values()):
                break
            if time.monotonic() >= deadline:
                raise _OutOfTimeError
    return problem
