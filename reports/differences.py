"""What differs between architectures.

Two results of one outcome differ in their values if their worst elements or largest errors are over 1% apart,
or if an integer output moved. Where TVM and the reference both moved and still agree, nothing measures by how
much.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from harness.results import Evidence, NativePart, Outcome, Result
from reports.run import CellInfo

ByCase = Mapping[str, Mapping[str, Result]]
Moved = Literal["tvm", "reference", "both", "neither", "unknown"]

_NEAR = 0.01  # floats within this share of each other differ in their last bits, even in 16-bit types


@dataclass(frozen=True)
class ArchitectureDifference:
    """A case whose results differ between two cells that differ only in their architecture."""

    case: str
    cells: tuple[str, str]
    # verdict: the outcomes differ, or the values do by more than their last bits.
    # inputs: the cells ran different bytes, so nothing follows.
    kind: Literal["verdict", "bits", "inputs"]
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
        if apart := _values_apart(left, right, (a.arch, b.arch), moved):
            what = f"{left.outcome} on both, but {apart}."
        elif _bounded(left, right, moved):
            kind, what = "bits", f"Only bits differ: {left.outcome} on both."
        else:
            kind, what = "bits", f"{left.outcome} on both, with other bits. No figure says how far apart."
    else:
        return None
    builds = a.versions.get("tvm"), b.versions.get("tvm")
    caveat = f"The cells' TVM differs too ({builds[0]}, {builds[1]})." if builds[0] != builds[1] else ""
    message = " ".join(filter(None, (what, who, caveat)))
    return ArchitectureDifference(left.case, cells, kind, moved, failing, message)


def _values_apart(left: Result, right: Result, arches: tuple[str, str], moved: Moved) -> str:
    """What shows that two results of one outcome differ by more than their last bits, if anything does."""
    one, other = left.evidence, right.evidence
    if one is None or other is None:
        return "in different ways" if left.outcome.wrong and left.message != right.message else ""
    if left.outcome in (Outcome.PASS, Outcome.ROUNDING):
        exact = "float" not in one.dtype and moved == "both"
        return f"the outputs differ, and {one.dtype} has no rounding" if exact else ""
    if (one.output, left.data_set) != (other.output, right.data_set):
        return ""

    def contrast(what: str, first: object, second: object) -> str:
        return f"{what} {first} on {arches[0]} and {second} on {arches[1]}"

    counterparts = {element.index: element for element in other.worst}
    for element in one.worst:
        if twin := counterparts.get(element.index):
            place = f"at [{','.join(map(str, element.index))}] " if element.index else ""
            if not _near(element.tvm, twin.tvm, one.dtype):
                return contrast(f"{place}TVM gives", element.tvm, twin.tvm)
            if not _near(element.reference, twin.reference, one.dtype):
                return contrast(f"{place}the reference gives", element.reference, twin.reference)
    strays = [evidence.nan_mismatches + evidence.inf_mismatches for evidence in (one, other)]
    if strays[0] != strays[1]:
        return contrast("the mismatches of NaN and infinity number", *strays)
    errors = [evidence.max_error or 0.0 for evidence in (one, other)]
    if not math.isclose(*errors, rel_tol=_NEAR, abs_tol=_NEAR * _magnitude(one)):
        return contrast("the largest error is", *(f"{error:.3g}" for error in errors))
    return ""


def _near(one: str, other: str, dtype: str) -> bool:
    return one == other or ("float" in dtype and math.isclose(float(one), float(other), rel_tol=_NEAR))


def _magnitude(evidence: Evidence) -> float:
    """The size of the worst elements, against which a change of the error is large or small."""
    values = (abs(float(element.reference)) for element in evidence.worst if "float" in evidence.dtype)
    return max(filter(math.isfinite, values), default=0.0)


def _bounded(left: Result, right: Result, moved: Moved) -> bool:
    """Whether the two outputs are known to be near: by a party that did not move, or by figures."""
    if left.outcome is Outcome.PASS:
        return moved != "both"
    if left.outcome is Outcome.ROUNDING:
        return True
    if left.evidence is None or right.evidence is None:
        return False
    same_output = (left.evidence.output, left.data_set) == (right.evidence.output, right.data_set)
    return same_output and bool(left.evidence.worst)


def _has_only_builds(result: Result) -> bool:
    """Such a case can agree with itself on each architecture, however far apart the two are."""
    return bool(result.build) and not result.reference_hash


def _who_moved(left: Result, right: Result) -> tuple[Moved, str]:
    """Each side has moved (True), has not (False), or left no hashes to tell by (None)."""
    tvm = left.tvm_hash != right.tvm_hash if left.tvm_hash and right.tvm_hash else None
    have_own_references = all(
        each.reference_hash and each.native_part is not NativePart.REFERENCE_AND_JUDGE
        for each in (left, right)
    )
    reference = left.reference_hash != right.reference_hash if have_own_references else None
    outcomes = {left.outcome, right.outcome}
    if len(outcomes) == 2 and (left.build_fault or right.build_fault):
        return "unknown", "The fault is that build's, and not TVM's."
    if len(outcomes) == 2 and (left.hit_limit or right.hit_limit):
        return "unknown", "One ran out of time or memory, which may be the machine's doing."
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
