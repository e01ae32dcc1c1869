"""`tvm-matrix expect`."""

from __future__ import annotations

import sys
from pathlib import Path

from harness.results import Outcome
from matrix import config as configuration
from matrix.expectations import proposals, rules
from matrix.host.progress import Progress
from reports import merge


def expect(
    *path: str, config: Path | None = None, expectations: list[Path] | None = None, wildcards: bool = False
) -> None:
    """Prints rules for the failures that no rule expects. Review them, and keep them in a file.

    Parameters
    ----------
    path
        A run's output folder or JUnit files. By default, out.
    config
        Your configuration, laid over the built-in one.
    expectations
        More expectations: a file, or a folder of them.
    wildcards
        Name a family of cases by one pattern where all of it fails alike. Only for runs of whole suites.
    """
    known = rules.load(configuration.load(config), expectations or [])
    report = merge.load(path or ["out"])
    results = [
        known.apply(result)
        for result in report.results
        if result.digest or result.outcome is not Outcome.FAILED
    ]
    drafts = list(proposals.propose(results, report.cells, wildcards=wildcards))
    sys.stdout.buffer.write("\n".join([proposals.header(), *drafts]).encode())  # TOML is UTF-8 in any locale
    sys.stdout.flush()

    say = Progress().say
    wrong = sum(draft.startswith("#") for draft in drafts)
    say(
        f"Proposed {len(drafts)} rule(s)."
        + (f" {wrong} for wrong answers are commented out: look first." if wrong else "")
    )
    for result in (result for result in results if not result.expected):
        if result.outcome is Outcome.BROKEN:
            say(f"Cannot be expected: {result.case} is broken in {result.cell}.")
        elif known.rules_for(result.case, result.cell):
            say(f"Out of date: {result.case} gives {result.outcome} in {result.cell}. {result.reason}")
