"""A fault that a hunt has met, with all the results that show it."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.cases import Files
from harness.results import Result
from matrix.expectations.rules import FINDINGS, Expectations

FORMAT = 1
FOLDER, INDEX = "findings", "findings.json"
_NAMING_WORDS = 8


@dataclass
class Finding:
    """One distinct fault, with its reduced case and the results that show it."""

    name: str
    parts: dict[str, tuple[str, ...]]  # of its reduced case: the operators, and a kernel's primitives
    files: Files
    reduced: str  # that case as text
    results: list[Result] = field(default_factory=list)  # of the generated cases

    @property
    def known(self) -> bool:
        return all(result.expected for result in self.results)

    def add(self, result: Result, known: Expectations) -> None:
        """The result is expected if a rule names this finding, or has its message for any case."""
        ruled = known.apply(replace(result, case=f"{FINDINGS}/{self.name}"))
        if not ruled.expected and (rule := known.rule_by_message(result)):
            ruled = replace(result, expected=True, reason=rule.reason, issue=rule.issue)
        reason = f"Finding {self.name}. {ruled.reason}"
        self.results.append(replace(ruled, case=result.case, reason=reason, reduced=self.reduced))


def name_by_message(result: Result) -> str:
    """An exception's words tell it from others before any graph is reduced. Empty for other failures."""
    if result.outcome.wrong or result.outcome in ("crash", "timeout"):
        return ""
    words = re.findall(r"\b[A-Za-z]{3,}\b", result.message)  # the names of generated values have digits
    return "-".join([result.outcome, *words[:_NAMING_WORDS]]).lower()


def name_by_operators(result: Result, operators: Sequence[str]) -> str:
    return "-".join([result.outcome, *sorted(operators)[:_NAMING_WORDS]]).lower()


def files(findings: Sequence[Finding], suite: str, **totals: object) -> Files:
    """`suite` is `graphs` or `kernels`."""
    entries = [
        {
            "name": finding.name,
            "outcome": finding.results[0].outcome,
            **finding.parts,
            "known": finding.known,
            "cells": sorted({result.cell for result in finding.results}),
            suite: sorted({result.case for result in finding.results}),
            "message": finding.results[0].message,
        }
        for finding in findings
    ]
    index = json.dumps({"format": FORMAT, **totals, "findings": entries}, indent=2) + "\n"
    own = {f"{FOLDER}/{each.name}/{name}": data for each in findings for name, data in each.files.items()}
    return own | {INDEX: index.encode()}
