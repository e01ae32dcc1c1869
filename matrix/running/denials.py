"""What the sandbox's denials make of a worker's answer. They are never TVM's fault, and never green.

That holds even where the code catches the error. But libraries look into places such as /etc and /dev by
themselves, so a denial there counts only if the case fails with it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.protocol import (
    Collect,
    Collected,
    Compile,
    Ending,
    Inspect,
    Judge,
    Observe,
    Observed,
    Ran,
    Refused,
    Reply,
    Run,
    Task,
    Traced,
)
from harness.results import Outcome, Result, Stage
from matrix.sandbox.policy import Access
from reports.text.escaping import shell

_NAMED = 3  # denials in one message


class AccessLog:
    """The accesses that a worker's supervisor has reported, until they are taken."""

    def __init__(self) -> None:
        self._accesses: dict[Access, None] = {}
        self._unfinished = b""

    def add(self, data: bytes) -> list[Access]:
        """Returns those that the data complete."""
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        added = [Access(**json.loads(line)) for line in lines]
        self._accesses |= dict.fromkeys(added)
        return added

    def take(self) -> list[Access]:
        taken, self._accesses = list(self._accesses), {}
        return taken


def denied(accesses: Sequence[Access], answer: Reply | Ending) -> list[Access]:
    """Those that may have changed the answer. A library's own probing counts only if a failure blames it."""
    match answer:
        case Ran(result) if not result.outcome.accepted:
            complaint = f"{result.message}\n{result.detail}"
        case Refused(reason):
            complaint = reason
        case _:
            complaint = ""
    blames = re.search(r"Permission ?(denied|Error)|not permitted|error number 13", complaint)
    return [
        access
        for access in accesses
        if not access.allowed and (not access.incidental or (blames and _may_explain(access, complaint)))
    ]


def _may_explain(access: Access, complaint: str) -> bool:
    """An error about a socket or a signal does not say whom it was for."""
    return access.action not in ("read", "write") or Path(access.target).name in complaint


def describe(denials: Sequence[Access]) -> str:
    shown = denials[:_NAMED]
    attempts = ", ".join(f"{access.action} {access.target}" for access in shown)
    more = f", and {len(denials) - len(shown)} more" if denials[_NAMED:] else ""
    options = dict.fromkeys(map(_option_allowing, shown))
    remedy = "--unconfined" if "--unconfined" in options else " ".join(options)
    return f"Confinement denied an attempt to {attempts}{more}. If you trust the code, pass {remedy}."


def _option_allowing(access: Access) -> str:
    if access.action not in ("read", "write"):
        return "--unconfined"
    path = Path(access.target)
    return f"--allow-{access.action} {shell(str(path if path.exists() else path.parent))}"


def amend(task: Task, answer: Reply | Ending, stage: Stage, denial: str) -> Reply | Ending:
    """The answer to a task that met a denial. What the code did after it shows nothing about TVM."""
    match task, answer:
        case Run() | Judge(), Ran(result):
            return Ran(_unjudged(result, denial))
        case Run() | Compile() | Observe() | Judge(), _:
            return Ran(Result(Outcome.BROKEN, denial, stage))
        case Inspect(), _:
            return Refused(denial)
        case Collect(), Collected() as collected:
            return replace(collected, repeatable=False)
    return answer


def _unjudged(result: Result, denial: str) -> Result:
    """A script that does not apply, as for want of the network, stays so: no run is green for that."""
    outcome = Outcome.SKIPPED if result.script and result.outcome is Outcome.SKIPPED else Outcome.BROKEN
    message = f"{result.message} {denial}" if outcome is Outcome.SKIPPED else denial
    script = result.script and replace(
        result.script, outcome=outcome, message=message, judged=None, opinion=""
    )
    stage = result.stage or Stage.RUN
    return Result(outcome, message, stage, result.detail, script=script, reached_outside=True)


def unrepeatable(answer: Reply | Ending) -> Reply | Ending:
    """The answer to a task that used a path which the user has allowed. No cache's key covers such a file."""
    match answer:
        case Ran(result):
            return Ran(replace(result, reached_outside=True))
        case Collected() | Observed():
            return replace(answer, repeatable=False)
        case Traced():
            return replace(answer, result=None)
    return answer
