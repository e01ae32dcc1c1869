"""What differs between architectures, between TVM versions, and from an earlier run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Literal

from packaging.version import InvalidVersion, Version

from harness.results import Outcome, Result
from reports.run import CellInfo

ByCase = Mapping[str, Mapping[str, Result]]
Moved = Literal["tvm", "reference", "both", "neither", "unknown"]
ChangeKind = Literal["broke", "fixed", "changed", "appeared", "vanished"]
CHANGE_KINDS: tuple[ChangeKind, ...] = ("broke", "fixed", "changed", "appeared", "vanished")


@dataclass(frozen=True)
class ArchitectureDifference:
    case: str
    cells: tuple[str, str]
    kind: Literal["verdict", "bits", "inputs"]  # inputs: the cells ran different bytes, so nothing follows
    moved: Moved
    failing: bool  # at least one side is held against TVM
    message: str


@dataclass(frozen=True)
class VersionChange:
    case: str
    cells: tuple[str, ...]
    where: tuple[str, ...]  # the architectures, each with its profile, that share this history
    regressed: bool  # some version broke it, and it fails in the newest
    message: str


@dataclass(frozen=True)
class Change:
    """A difference from an earlier run."""

    kind: ChangeKind
    case: str
    cell: str
    before: Outcome | None
    after: Outcome | None
    same_inputs: bool = True


def tvm_version(cell: CellInfo) -> Version:
    """For ordering. A version that cannot be read is someone's own build, and so counts as the newest."""
    try:
        return Version(cell.versions.get("tvm", ""))
    except InvalidVersion:
        return Version("9999")


def between_architectures(cells: Sequence[CellInfo], by_case: ByCase) -> list[ArchitectureDifference]:
    """Failures first, then other verdicts, then bits."""
    pairs = [
        (a, b)
        for a, b in combinations(cells, 2)
        if a.arch and b.arch and a.arch != b.arch and (a.stack, a.profile) == (b.stack, b.profile)
    ]
    found = [
        difference
        for row in by_case.values()
        for a, b in pairs
        if a.id in row and b.id in row and (difference := _compare(a, b, row[a.id], row[b.id]))
    ]
    return sorted(found, key=lambda d: (("verdict", "bits", "inputs").index(d.kind), not d.failing))


def _compare(a: CellInfo, b: CellInfo, left: Result, right: Result) -> ArchitectureDifference | None:
    if any(result.outcome in (Outcome.SKIPPED, Outcome.BROKEN) for result in (left, right)):
        return None
    cells, failing = (a.id, b.id), left.outcome.against_tvm or right.outcome.against_tvm
    if left.digest != right.digest:
        message = "Not compared: the two cells ran different models or inputs under this name."
        return ArchitectureDifference(left.case, cells, "inputs", "unknown", failing, message)
    moved, who = _who_moved(left, right)
    if left.outcome is not right.outcome:
        what = f"{left.outcome} on {a.arch}, {right.outcome} on {b.arch}."
    elif moved in ("tvm", "reference", "both"):
        what = f"Only bits differ: {left.outcome} on both."
    else:
        return None
    builds = a.versions.get("tvm"), b.versions.get("tvm")
    caveat = f"The cells' TVM differs too ({builds[0]}, {builds[1]})." if builds[0] != builds[1] else ""
    message = " ".join(filter(None, (what, who, caveat)))
    kind: Literal["verdict", "bits"] = "bits" if left.outcome is right.outcome else "verdict"
    return ArchitectureDifference(left.case, cells, kind, moved, failing, message)


def _who_moved(left: Result, right: Result) -> tuple[Moved, str]:
    """Each side has moved (True), has not (False), or left no hashes to tell by (None)."""
    tvm = left.tvm_hash != right.tvm_hash if left.tvm_hash and right.tvm_hash else None
    reference = (
        left.reference_hash != right.reference_hash if left.reference_hash and right.reference_hash else None
    )
    outcomes = {left.outcome, right.outcome}
    stopped = [r for r in (left, right) if r.outcome.against_tvm and r.stage is not None and r.stage.is_tvm]
    if stopped and len(outcomes) == 2:
        how = (
            f"it stops at {stopped[0].stage} on one only"
            if len(stopped) == 1
            else "it stops in different ways"
        )
        if reference:
            return "both", f"TVM moved: {how}. The reference's output moved too."
        return "tvm", f"TVM moved: {how}."
    if Outcome.NO_REFERENCE in outcomes and len(outcomes) == 2:
        if tvm:
            return "both", "The reference ran on one only, and TVM's output moved."
        return "reference", "The reference moved: it ran on one only."
    if tvm and reference:
        return "both", "TVM's output and the reference's both moved."
    if tvm:
        return (
            "tvm",
            "TVM's output moved; the reference's did not." if reference is False else "TVM's output moved.",
        )
    if reference:
        return "reference", "The reference's output moved" + ("; TVM's did not." if tvm is False else ".")
    if tvm is False and reference is False:
        return "neither", "Neither output moved: the same bits were judged differently."
    return "unknown", ""


def between_versions(cells: Sequence[CellInfo], by_case: ByCase) -> list[VersionChange]:
    """Regressions first. Architectures with the same history share an entry."""
    lines: dict[str, list[CellInfo]] = defaultdict(list)
    for cell in cells:
        if cell.arch and cell.versions.get("tvm"):
            lines["-".join(filter(None, (cell.arch, cell.profile)))].append(cell)
    names = {where: _version_names(line) for where, line in lines.items()}
    changes = []
    for case, row in by_case.items():
        histories: dict[str, dict[str, list[Result]]] = defaultdict(dict)
        for where, line in names.items():
            steps = [
                (name, row[cell]) for cell, name in line.items() if cell in row and row[cell].outcome.judged
            ]
            if history := _history(steps):
                histories[history][where] = [result for _, result in steps]
        for history, places in histories.items():
            involved = tuple(result.cell for results in places.values() for result in results)
            regressed = any(own[-1].outcome.against_tvm for own in places.values()) and "broken in" in history
            changes.append(VersionChange(case, involved, tuple(places), regressed, history))
    return sorted(changes, key=lambda change: not change.regressed)


def _version_names(cells: Iterable[CellInfo]) -> dict[str, str]:
    """The shortest name that tells each cell's TVM from the others', oldest first."""
    ordered = sorted(cells, key=tvm_version)
    full = [cell.versions["tvm"] for cell in ordered]
    short = [".".join(version.split(".")[:2]) for version in full]
    return {
        cell.id: brief
        if short.count(brief) == 1
        else whole
        if full.count(whole) == 1
        else f"{whole} ({cell.stack})"
        for cell, brief, whole in zip(ordered, short, full, strict=True)
    }


def _history(steps: Sequence[tuple[str, Result]]) -> str:
    told: list[str] = []
    for (old_name, old), (name, new) in pairwise(steps):
        if old.digest != new.digest or old.outcome is new.outcome:
            continue
        if new.outcome.against_tvm and not old.outcome.against_tvm:
            told.append(f"broken in {name}")
        elif old.outcome.against_tvm:
            if not told:
                first = next(label for label, result in steps if result.outcome is old.outcome)
                told.append(f"{old.outcome} in {first}" + (f" to {old_name}" if first != old_name else ""))
            told.append(f"fixed in {name}" if new.right else f"{new.outcome} in {name}")
    return ", ".join(told)


def since(earlier: Sequence[Result], later: Sequence[Result]) -> list[Change]:
    """In the order of CHANGE_KINDS. Moves among pass, rounding and disputed are no changes."""
    # Another tool's old.xml and new.xml are one cell, though their names differ.
    single = all(
        len({r.cell for r in run}) == 1 and not any(r.digest for r in run) for run in (earlier, later)
    )
    before = {(result.case, later[0].cell if single else result.cell): result for result in earlier}
    changes = []
    for new in later:
        old = before.pop((new.case, new.cell), None)
        if old is None:
            changes.append(Change("appeared", new.case, new.cell, None, new.outcome))
        elif old.outcome is not new.outcome and not (old.outcome.accepted and new.outcome.accepted):
            kind: ChangeKind = "changed"
            if old.outcome.accepted and new.outcome.against_tvm:
                kind = "broke"
            elif old.outcome.against_tvm and new.right:
                kind = "fixed"
            changes.append(
                Change(kind, new.case, new.cell, old.outcome, new.outcome, old.digest == new.digest)
            )
    changes += [Change("vanished", old.case, old.cell, old.outcome, None) for old in before.values()]
    return sorted(changes, key=lambda change: CHANGE_KINDS.index(change.kind))
