"""GitHub workflow commands, which put a run's faults on its page."""

from __future__ import annotations

from reports.report import Report
from reports.text import commands, wording
from reports.text.escaping import line, terminal

LIMIT = 10  # GitHub shows no more error annotations from one step


def lines(report: Report) -> list[str]:
    faults = [(f"Gap in {gap.cell}", [gap.message]) for gap in report.gaps]
    faults += [(f"Verdict: {r.title}", [r.change, *r.reasons]) for r in report.rulings if r.exit_code]
    unexpected = wording.unexpected(report)
    total = len(faults) + len(unexpected)
    if total > LIMIT:
        # One dead job makes a gap in every cell, and those must not crowd out the failures.
        del faults[max(LIMIT // 2, LIMIT - 1 - len(unexpected)) :]
    for result, cells in unexpected[:LIMIT]:
        said = [wording.sentence(result), wording.further_reason(result), commands.rerun(result)]
        faults.append((f"{result.case} in {wording.listing(cells, limit=2)}", said))
    if total > LIMIT:
        rest = f"{wording.headline(report)}. The job's summary and index.html list them."
        faults[LIMIT - 1 :] = [(f"{total - LIMIT + 1:,} more", [rest])]
    return [_error(title, parts) for title, parts in faults]


def _error(title: str, parts: list[str]) -> str:
    name = line(title, 200).replace("%", "%25").replace(":", "%3A").replace(",", "%2C")
    return f"::error title={name}::" + "%0A".join(terminal(p, 1000).replace("%", "%25") for p in parts if p)
