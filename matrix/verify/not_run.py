"""The tests of a change that the gate does not hold against it: they need a GPU, a package or more time."""

from __future__ import annotations

import re
from dataclasses import dataclass

from harness.results import Outcome, Result
from reports.changes import Pair
from reports.compare import Movement, Reason

# In the words of pytest.importorskip, of Python, and of TVM's runtime.
_MISSING_MODULE = re.compile(r"(?:could not import|ModuleNotFoundError: No module named) '(\w+)([\w.]*)'")
_MISSING_DEVICE = re.compile(r"Device API (?!cpu)\w+ is not enabled")
_TVMS_OWN = ("tvm", "tvm_ffi")


@dataclass(frozen=True)
class NotRun(Pair):
    """The pair of a test that did not run after the change. It speaks neither for nor against it."""

    @property
    def movement(self) -> Movement:
        return Movement.NOT_APPLICABLE

    @property
    def reason(self) -> Reason:
        return Reason.SKIPPED

    @property
    def package(self) -> str:
        """The package that it lacks, if that is why."""
        assert self.after
        return _missing_package(self.after)

    @property
    def cause(self) -> str:
        assert self.after
        return f"no layer has {self.package}" if self.package else _lack(self.after) or self.after.message


@dataclass(frozen=True)
class MarkedAsFailing(Pair):
    """The pair of a test that was not right before the change, which marks it xfail."""

    @property
    def movement(self) -> Movement:
        return Movement.NOT_APPLICABLE

    @property
    def reason(self) -> Reason:
        return Reason.XFAIL


@dataclass(frozen=True)
class OutOfTime(Pair):
    """The pair of a test that was not right before the change, and then stalls. It may only be slow."""

    @property
    def movement(self) -> Movement:
        return Movement.UNKNOWN

    @property
    def reason(self) -> Reason:
        return Reason.UNFINISHED


def recognised(pair: Pair) -> Pair:
    """The pair as one of the above, if it is. A test that TVM's change keeps from running is neither."""
    before, after = pair.before, pair.after
    if not (before and after and after.test_file and pair.complete):
        return pair
    if after.outcome is Outcome.TIMEOUT and not before.right and not after.foreseen:
        return OutOfTime(pair.case, pair.cell, before, after, pair.named)
    if after.flaky:
        return pair
    if after.foreseen and not before.right:
        return MarkedAsFailing(pair.case, pair.cell, before, after, pair.named)
    if after.outcome is Outcome.SKIPPED:
        not_run = not (before.right and before.digest == after.digest)
    else:
        # A package that only the changed TVM asks for is the change's fault. A GPU is needed last of all.
        lack = _lack(after)
        not_run = bool(lack) and not before.right and (lack == _lack(before) or not _missing_package(after))
    return NotRun(pair.case, pair.cell, before, after, pair.named) if not_run else pair


def remedy(packages: list[str]) -> str:
    return (
        f"Add {', '.join(packages)} to `packages` of [layers.pytest] in your configuration, "
        "and run `tvm-matrix lock --missing`."
    )


def _lack(result: Result) -> str:
    device = _MISSING_DEVICE.search(result.message)
    return _missing_package(result) or (device[0] if device else "")


def _missing_package(result: Result) -> str:
    """Where Python misses only a part of a package, the package is there."""
    found = _MISSING_MODULE.search(result.message)
    if not found or found[1] in _TVMS_OWN or (found[2] and result.outcome is not Outcome.SKIPPED):
        return ""
    return found[1]
