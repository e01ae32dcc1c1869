"""What the page says about one result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from harness.cases import Family
from harness.results import Evidence, Mode, Result
from reports.page import groups
from reports.text import commands, layer_errors, locations, wording
from reports.text.escaping import ends, line, visible

# By brevity: the characters kept of a message and of a traceback. At 2 the map goes, at 3 the figures.
_LIMITS = ((20_000, 50_000), (1500, 1200), (400, 0), (120, 0))
BRIEFEST = len(_LIMITS) - 1


def describe(result: Result, brevity: int, rivals: Sequence[Result]) -> dict[str, Any]:
    """`rivals` are what conflicting files said. `brevity` rises where the page would be too large."""
    message_limit, detail_limit = _LIMITS[brevity]
    panel: dict[str, Any] = {
        "stage": result.stage,
        "message": ends(result.message, message_limit),
        "detail": ends(result.detail, detail_limit) if detail_limit else "",
        "reason": ends(result.reason, message_limit),
        "location": ends(locations.sentence(result), message_limit),
        "reduced": visible(ends(result.reduced, detail_limit)) if detail_limit else "",
        "growth": ends(" ".join(layer_errors.growth(result.layer_errors or ())), message_limit),
        "layers": visible(ends(layer_errors.table(result.layer_errors or ()), detail_limit))
        if detail_limit
        else "",
        "issue": result.issue,
        "url": result.issue and wording.issue_url(result.issue),
        "rivals": [line(wording.sentence(rival)) for rival in rivals],
        "facts": [fact for fact in _facts(result, hashes=brevity < BRIEFEST) if fact[1]],
        "rerun": commands.rerun(result),
        "repro": commands.repro(result) if result.outcome.against_tvm else "",
        "reduce": commands.reduce(result) if result.location else "",
        "shortened": len(result.message) > message_limit or len(result.detail) > detail_limit,
    }
    if script := result.script:
        panel["code"] = visible(script.code)
        panel["printed"] = visible(ends(script.printed, detail_limit)) if detail_limit else ""
        panel["shortened"] |= len(script.printed) > detail_limit
    if evidence := result.evidence:
        panel["shortened"] |= brevity >= 2 and evidence.differing > 0
        if brevity < BRIEFEST:
            panel["figures"] = list(_figures(evidence))
            panel["worst"] = [[e.index, e.tvm, e.reference, e.arbiter] for e in evidence.worst]
        if brevity < 2 and evidence.error_map:
            panel["map"] = {**vars(evidence.error_map), "shape": evidence.shape}
    return {name: value for name, value in panel.items() if value}


def _figures(evidence: Evidence) -> Iterator[tuple[str, str]]:
    yield "Output", f"{evidence.output}: {evidence.dtype} ({', '.join(map(str, evidence.shape))})"
    yield "Outside tolerance", f"{evidence.differing:,} of {wording.count(evidence.elements, 'element')}"
    if evidence.differing:
        yield "Held against TVM", f"{evidence.wrong:,}"
    for label, number in (
        ("NaN mismatches", evidence.nan_mismatches),
        ("Infinity mismatches", evidence.inf_mismatches),
    ):
        if number:
            yield label, f"{number:,}"
    if not (evidence.nan_mismatches or evidence.inf_mismatches):
        if evidence.max_error is not None:
            yield "Largest error", f"{evidence.max_error:.7g}"
    elif evidence.max_error:
        yield "Largest finite error", f"{evidence.max_error:.7g}"
    origin = "the arbiter" if evidence.arbiter else "the reference"
    for label, ulp in (("TVM", evidence.tvm_ulp), ("Reference", evidence.reference_ulp)):
        if ulp is not None:
            yield (
                f"{label}'s distance",
                f"{ulp:,.0f} ULP from {origin}" if 100 <= ulp < 1e9 else f"{ulp:.3g} ULP from {origin}",
            )
    if evidence.arbiter:
        yield "Arbiter", evidence.arbiter


def _facts(result: Result, *, hashes: bool) -> Iterator[tuple[str, str]]:
    if result.script:
        yield "The script alone", result.script.outcome
        yield "The judge says", result.script.judged or "nothing"
    yield "Compared with", result.reference
    if result.with_arbiter:
        yield "Dispute", "TVM is on the arbiter's side in every element"
    if groups.family_of(result) is Family.TESTS:
        yield "File" if result.digest else "Class", result.test_file or ", ".join(result.operators)
    else:
        yield "Operators", ", ".join(result.operators)
    yield "Suite", result.suite
    if result.digest:  # another tool's result has no mode
        yield "Mode", "cross: compiled on x86-64, run in this cell" if result.mode is Mode.CROSS else "full"
    yield "Run on x86-64", result.native_part
    yield "Cross mode gave", result.cross_outcome or ""
    yield "Tries", ", ".join(result.seen)
    yield "Vector code", result.vector or ""
    yield from (("Note", note) for note in result.notes)
    yield "Time", f"{result.seconds:.2f} s" + ", in an earlier run: this result is cached" * result.cached
    if hashes:
        yield "TVM's output", result.tvm_hash[:12]
        yield "Reference's output", result.reference_hash[:12]
        yield "Case's digest", result.digest[:12]
