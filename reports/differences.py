"""What differs between architectures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from harness.results import Outcome, Result
from reports.run import CellInfo

ByCase = Mapping[str, Mapping[str, Result]]
Moved = Literal["tvm", "reference", "both", "neither", "unknown"]


@dataclass(frozen=True)
class ArchitectureDifference:
    """A case whose results differ between two cells that differ only in their architecture."""

    case: str
    cells: tuple[str, str]
    kind: Literal["verdict", "bits", "inputs"]  # inputs: the cells ran different bytes, so nothing follows
    moved: Moved
    failing: bool  # at least one side is held against TVM
    message: str


def architecture_pairs(cells: Sequence[CellInfo]) -> list[tuple[CellInfo, CellInfo]]:
    """The pairs of cells that differ only in their architecture."""
    return [
        (a, b)
        for a, b in combinations(cells, 2)
        if a.arch and b.arch and a.arch != b.arch and (a.stack, a.profile) == (b.stack, b.profile)
    ]


def between_architectures(cells: Sequence[CellInfo], by_case: ByCase) -> list[ArchitectureDifference]:
    """Failures first, then other verdicts, then bits."""
    pairs = architecture_pairs(cells)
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
    kind: Literal["verdict", "bits"] = "verdict"
    if left.outcome is not right.outcome:
        what = f"{left.outcome} on {a.arch}, {right.outcome} on {b.arch}."
    elif moved == "tvm" and _has_only_builds(left) and not left.suite:
        what = f"The outputs differ, and no reference says which is right: {left.outcome} on both."
    elif moved in ("tvm", "reference", "both"):
        kind, what = "bits", f"Only bits differ: {left.outcome} on both."
    else:
        return None
    builds = a.versions.get("tvm"), b.versions.get("tvm")
    caveat = f"The cells' TVM differs too ({builds[0]}, {builds[1]})." if builds[0] != builds[1] else ""
    message = " ".join(filter(None, (what, who, caveat)))
    return ArchitectureDifference(left.case, cells, kind, moved, failing, message)


def _has_only_builds(result: Result) -> bool:
    """Such a case can agree with itself on each architecture, however far apart the two are."""
    return bool(result.build) and not result.reference_hash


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
