"""docs/findings.md stays in step with the expectations."""

import re

from harness.results import Outcome
from matrix import cells, config, expectations

CONFIG = config.load()
KNOWN = expectations.load(CONFIG)
RULES = [rule for path in sorted(expectations.BUILT_IN.glob("*.toml")) for rule in expectations.read(path)]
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


def test_the_page_has_every_wrong_answer_and_crash_of_the_newest_tvm_and_no_other():
    stacks = {}
    for rule in RULES:
        if any(Outcome(word).wrong or word == "crash" for word in rule.outcomes):
            where = {cell.split("-")[0] for patterns, _ in rule.scopes() for cell in cells_of(patterns)}
            stacks.setdefault(rule.reason, set()).update(where)
    listed = entries("Wrong answers and crashes in the newest TVM")
    assert {reason: where for reason, where, _, _ in listed} == {
        reason: sorted(where) for reason, where in stacks.items() if NEWEST in where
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
