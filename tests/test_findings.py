"""docs/findings.md stays in step with the expectations."""

import re

import pytest

from harness.results import Outcome
from harness.suites import ON_REQUEST
from matrix import config
from matrix.cells import selection as cells
from matrix.expectations import rules as expectations

CONFIG = config.load()
KNOWN = expectations.load(CONFIG)
HUNTED = expectations.BUILT_IN / "hunted.toml"
SCHEDULED = expectations.BUILT_IN / "schedules.toml"
KERNELS = expectations.BUILT_IN / "kernels.toml"
RULES = [  # less those of the reports suite, which shows known faults in other forms
    rule
    for path in sorted(set(expectations.BUILT_IN.glob("*.toml")) - {HUNTED, SCHEDULED, KERNELS})
    for rule in expectations.read(path)
    if any(not case.startswith("reports/") for _, cases in rule.scopes() for case in cases)
]
PAGE = (config.PACKAGE.parent / "docs/findings.md").read_text()
NEWEST = list(CONFIG.stacks)[-1]
CELLS = [cell.id for cell in cells.select(CONFIG, [])]


def entries(heading):
    """Each entry's reason, the stacks or cells that it names, and its command's cell and case."""
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    form = r"^- \*\*(.*)\*\* In (.*?)\.(?: .*)?\n(?:  [^`].*\n)*"
    form += r"  `tvm-matrix run --cell '?([^ ']+)'? --suite \S+ -k '?([^ ']+)'?`$"
    found = re.findall(form, section, re.MULTILINE)
    assert len(found) == section.count("\n- ")
    return [
        (re.sub(r"\\(.)", r"\1", reason), where.split(", "), cell, case)
        for reason, where, cell, case in found
    ]


def cells_of(patterns):
    return [cell for cell in CELLS if any(expectations.matches(pattern, cell) for pattern in patterns)]


def is_on_request(rule):
    return all(case.partition("/")[0] in ON_REQUEST for _, cases in rule.scopes() for case in cases)


@pytest.mark.parametrize(
    ("heading", "on_request"),
    [
        ("Wrong answers and crashes in the newest TVM", False),
        ("Wrong answers through Paddle and TFLite", True),
    ],
)
def test_the_page_has_every_wrong_answer_and_crash_and_no_other(heading, on_request):
    stacks = {}
    for rule in (rule for rule in RULES if is_on_request(rule) == on_request):
        if any(Outcome(word).wrong or word == "crash" for word in rule.outcomes):
            where = {cell.split("-")[0] for patterns, _ in rule.scopes() for cell in cells_of(patterns)}
            stacks.setdefault(rule.reason, set()).update(where)
    listed = entries(heading)
    assert {reason: where for reason, where, _, _ in listed} == {
        reason: sorted(where) for reason, where in stacks.items() if on_request or NEWEST in where
    }
    for reason, _, cell, case in listed:
        assert reason in [rule.reason for rule in KNOWN.rules_for(case, cell)]


def test_the_page_has_every_failure_that_one_architecture_has_alone():
    alone = {}
    for rule in RULES:
        for patterns, _ in rule.scopes():
            where = cells_of(patterns)
            single = [
                cell for cell in where if sum(c.split("-")[0] == cell.split("-")[0] for c in where) == 1
            ]
            alone.setdefault(rule.reason, set()).update(single)
    listed = entries("Differences between the architectures")
    assert {reason: where for reason, where, _, _ in listed} == {
        reason: sorted(where) for reason, where in alone.items() if where
    }
    for reason, where, _, case in listed:
        assert any(rule.reason == reason for cell in where for rule in KNOWN.rules_for(case, cell))


def test_the_page_has_every_fault_of_the_schedules_suite_and_of_the_newest_tvms_hunted_kernels():
    reasons = {rule.reason for rule in expectations.read(SCHEDULED) if not rule.build_fault}
    reasons |= {
        rule.reason
        for rule in expectations.read(KERNELS)
        if any(pattern.startswith(NEWEST) for patterns, _ in rule.scopes() for pattern in patterns)
    }
    listed = entries("Faults in kernels and their schedules")
    assert {reason for reason, _, _, _ in listed} == reasons
    for reason, _, cell, case in listed:
        assert reason in [rule.reason for rule in KNOWN.rules_for(case, cell)]


def test_the_page_has_every_hunted_fault_of_the_newest_tvm():
    reasons = {
        rule.reason
        for rule in expectations.read(HUNTED)
        for patterns, cases in rule.scopes()
        if f"{NEWEST}-x86_64" in cells_of(patterns) and any(case.startswith("hunted/") for case in cases)
    }
    listed = entries("Faults that need several operators")
    assert {reason for reason, _, _, _ in listed} == reasons
    for reason, _, cell, case in listed:
        assert reason in [rule.reason for rule in KNOWN.rules_for(case, cell)]
