"""What tells one failure of a kernel from another, and so names a finding."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from harness.results import Outcome, Result
from matrix.hunt import findings
from matrix.hunt.kernels.trial import Trial

_SHAPING = frozenset({"split", "fuse", "reorder", "add_unit_loop"})  # often needed, but seldom at fault
_BOILERPLATE = re.compile(
    r"\w+Error:|Check failed:(.*?(is false:|\) :)(?= \w))?|An error occurred in the schedule primitive|"
    r"The IR with diagnostic.*|module verification failed with the following errors|If the model needs.*"
)


@dataclass(frozen=True)
class Signature:
    """What a wrong answer or a crash needs."""

    outcome: Outcome
    culprit: str  # the primitive that makes the kernel fail
    others: frozenset[str]  # those that must come before it
    operators: frozenset[str]
    only_on: str  # the architecture, where the same trial does not fail on x86-64

    @staticmethod
    def of(trial: Trial, result: Result, only_on: str) -> Signature:
        *others, culprit = trial.primitives or ("unscheduled",)
        needed = frozenset(name.removeprefix("reverse_") for name in others) - _SHAPING - {culprit}
        return Signature(result.outcome, culprit, needed, frozenset(trial.kernel.operators), only_on)

    @property
    def size(self) -> tuple[int, int]:
        return len(self.others), len(self.operators)

    def explains(self, other: Signature) -> bool:
        """Whether a failure whose schedule alone is reduced has all that this one needs."""
        is_alike = (self.outcome, self.culprit, self.only_on) == (other.outcome, other.culprit, other.only_on)
        return is_alike and self.others <= other.others and self.operators <= other.operators

    def __str__(self) -> str:
        words = [self.outcome, self.culprit, *sorted(self.others), *sorted(self.operators), self.only_on]
        return "-".join(filter(None, words)).lower()


def name_by_message(result: Result) -> str:
    """Empty for a failure that is no exception."""
    return findings.name_by_message(replace(result, message=_BOILERPLATE.sub("", result.message)))
