"""GitHub workflow commands, which put a run's faults on its page."""

from __future__ import annotations

from reports import commands, wording
from reports.escaping import line, terminal
from reports.report import Report

LIMIT = 10  # GitHub shows no more error annotations from one step


def lines(report: Report) -> list[str]:
    faults = [(f"Gap in {gap.cell}", [gap.message]) for gap in report.gaps]
    total = len(faults) + len(report.unexpected)
    if len(faults) > LIMIT // 2 and total > LIMIT:
        # One dead job makes a gap in every cell, and those must not crowd out the failures.
        faults = faults[: max(LIMIT // 2, LIMIT - 1 - len(report.unexpected))]
    faults += [
        (f"{result.case} in {result.cell}", [wording.sentence(result), result.reason, commands.rerun(result)])
        for result in report.unexpected[:LIMIT]
    ]
    if total > LIMIT:
        rest = f"{wording.headline(report)}. The job's summary and index.html list them."
        faults[LIMIT - 1 :] = [(f"{total - LIMIT + 1:,} more", [rest])]
    return [_error(title, parts) for title, parts in faults]


def _error(title: str, parts: list[str]) -> str:
    name = line(title, 200).replace("%", "%25").replace(":", "%3A").replace(",", "%2C")
    return f"::error title={name}::" + "%0A".join(terminal(p, 1000).replace("%", "%25") for p in parts if p)
