"""Rules that say which outcomes are known, and why."""

from __future__ import annotations

import fnmatch
import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness import suites
from harness.case_schedule import unscheduled_id
from harness.machine import local_paths
from harness.results import Mode, Outcome, Result, Stage
from matrix.config import PACKAGE, Config, Table
from matrix.config import load as load_config
from matrix.errors import UsageError, unknown
from matrix.host import tomlfiles

FORMAT = 1
BUILT_IN = PACKAGE / "known"
UNCOMPARED = Path(__file__).with_name("uncompared.toml")
FINDINGS = "hunt"  # a rule for the case hunt/NAME makes the finding NAME known
_SIGNATURE_WORDS = 4

Patterns = str | tuple[str, ...]


class Rule(Table, frozen=True):
    """One expectation: the outcomes that some cases are known to have in some cells, and why."""

    cases: Patterns | dict[str, tuple[str, ...]]  # as a table: by cell patterns, with spaces between them
    outcome: str | tuple[str, ...]
    reason: str
    cells: Patterns = "*"
    stage: Stage | None = None
    message: str = ""  # words that the result's message must hold
    issue: str = ""
    build_fault: bool = False  # of how the cells' TVM was built, so a version without it has fixed nothing

    @property
    def outcomes(self) -> tuple[str, ...]:
        return _listed(self.outcome)

    def scopes(self) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
        """Pairs of cell patterns and case patterns."""
        if isinstance(self.cases, dict):
            yield from ((tuple(cells.split()), cases) for cells, cases in self.cases.items())
        else:
            yield _listed(self.cells), _listed(self.cases)

    def allows(self, result: Result) -> bool:
        if not set(self.outcomes) >= {result.outcome, *result.seen}:
            return False
        return result.outcome.accepted or (
            self.stage in (None, result.stage) and local_paths.remove(self.message) in result.message
        )


class _File(Table, frozen=True):
    rule: tuple[Rule, ...] = ()


@dataclass(frozen=True, eq=False)
class _Scope:
    rule: Rule
    cells: tuple[str, ...]
    where: str
    built_in: bool

    def covers(self, cell: str) -> bool:
        return any(matches(pattern, cell) for pattern in self.cells)


class _Index:
    """The rules of some files, by the cases that they name."""

    def __init__(self, files: Sequence[Path]) -> None:
        # Patterns are filed under the text before their first wildcard, so a case meets only a few.
        self._by_start: dict[str, list[tuple[str, _Scope]]] = defaultdict(list)
        for path in files:
            for number, rule in enumerate(read(path), 1):
                for cells, cases in rule.scopes():
                    scope = _Scope(rule, cells, f"{path}, rule #{number}", path.parent == BUILT_IN)
                    for pattern in map(_with_stray_bytes, cases):
                        self._by_start[re.split(r"[*?]", pattern)[0]].append((pattern, scope))
        self.matching = functools.cache(self._find)

    def __iter__(self) -> Iterator[tuple[str, _Scope]]:
        return (pair for pairs in self._by_start.values() for pair in pairs)

    def _find(self, case: str) -> list[tuple[str, _Scope]]:
        filed = (pair for end in range(len(case) + 1) for pair in self._by_start.get(case[:end], ()))
        return [(pattern, scope) for pattern, scope in filed if matches(pattern, case)]


class Expectations:
    """All the rules in force, which say whether a result is expected."""

    def __init__(self, files: Sequence[Path], config: Config | None = None) -> None:
        shipped = load_config()
        config = config or shipped
        self._rules = _Index(files)
        self._build_faults = {s for _, s in self._rules if s.rule.build_fault and s.rule.message}
        self._uncompared = _Index([UNCOMPARED])
        self._alike = [(f"{name}-", f"{stack.like}-") for name, stack in config.stacks.items() if stack.like]
        self._built_in_suites = set(suites.BUILT_IN) - set(config.suites)
        self._own_stacks = [
            name for name, stack in config.stacks.items() if stack != shipped.stacks.get(name)
        ]

    def rules_for(self, case: str, cell: str) -> list[Rule]:
        """The user's rules for a case in a cell, or else the built-in ones."""
        names = [cell, *(like + cell.removeprefix(own) for own, like in self._alike if cell.startswith(own))]
        scopes = [scope for _, scope in self._rules.matching(case) if any(map(scope.covers, names))]
        return [scope.rule for scope in [s for s in scopes if not s.built_in] or scopes]

    def apply(self, result: Result) -> Result:
        rules, inherited = self._rules_of(result)
        result = replace(result, build_fault=self._is_build_fault(result, rules))
        if result.outcome is Outcome.BROKEN:
            return replace(result, expected=False, reason="A fault of the cell or the harness.", issue="")
        if (result.outcome, result.stage, result.mode) == (Outcome.SKIPPED, Stage.COMPILE, Mode.CROSS):
            # The cell has no compiler for it, so what is known of TVM does not come into it.
            return replace(result, expected=True, reason="", issue="")
        for rule in (*rules, *inherited):
            if rule.allows(result):
                return replace(result, expected=True, reason=rule.reason, issue=rule.issue)
        if rules:
            rule = rules[0]
            wanted = " or ".join(rule.outcomes) + (f" at {rule.stage}" if rule.stage else "")
            wanted += f' with "{rule.message}"' if rule.message else ""
            return replace(
                result, expected=False, reason=f"Expected {wanted}: {rule.reason}", issue=rule.issue
            )
        if result.foreseen and not result.flaky:
            return replace(result, expected=True, reason=result.foreseen, issue="")
        if self._lost_coverage(result):
            reason = "Lost coverage: this built-in case is there to be compared, and was not."
            return replace(result, expected=False, reason=reason, issue="")
        fine = not (result.outcome.against_tvm or result.flaky)
        return replace(result, expected=fine, reason="" if fine else "No rule expects this.", issue="")

    def _rules_of(self, result: Result) -> tuple[list[Rule], list[Rule]]:
        """Those that demand an outcome, and those that only allow one: a case's known fault may show in
        its schedules, but it excuses none that is right without the schedule."""
        rules = self.rules_for(result.case, result.cell)
        if (case := unscheduled_id(result.case)) == result.case:
            return rules, []
        of_the_case = self.rules_for(case, result.cell)
        own = [rule for rule in rules if rule not in of_the_case]
        return own, of_the_case if result.unscheduled is result.outcome else []

    def rule_by_message(self, result: Result) -> Rule | None:
        """A rule of its cell, for whatever case, that knows the failure by a message of several words."""
        rules = (scope.rule for _, scope in self._rules if scope.covers(result.cell))
        return next(
            (r for r in rules if len(r.message.split()) >= _SIGNATURE_WORDS and r.allows(result)), None
        )

    def idle(self, cases: Collection[str], cells: Collection[str], unread: Collection[str]) -> list[str]:
        """What matches nothing. Of the suites that this run left `unread`, nothing can be said."""
        used = {found for case in cases for found in self._rules.matching(case)}
        found: dict[str, None] = {}
        for pattern, scope in self._rules:
            for wanted in scope.cells:
                if not any(matches(wanted, cell) for cell in cells):
                    found[f"{scope.where}: no cell matches {wanted!r}."] = None
            suite = pattern.partition("/")[0]
            replaced = scope.built_in and suite not in self._built_in_suites  # by one of the user's own
            # A case's schedules are known only once it is selected.
            of_case = unscheduled_id(pattern)
            is_used = (pattern, scope) in used or (
                of_case != pattern and any(matches(of_case, case) for case in cases)
            )
            if not (is_used or replaced or suite in (*unread, FINDINGS)):
                found[f"{scope.where}: no case matches {pattern!r}."] = None
        return list(found)

    def _is_build_fault(self, result: Result, rules: Sequence[Rule]) -> bool:
        """A build's fault that has a message is known by it in any case, such as the user's own."""
        if not result.outcome.against_tvm:
            return False
        by_message = (scope.rule for scope in self._build_faults if scope.covers(result.cell))
        return any(rule.build_fault and rule.allows(result) for rule in (*rules, *by_message))

    def _lost_coverage(self, result: Result) -> bool:
        """A case with no stage was frozen as one that no cell can feed. Of the user's own stack nothing is
        known, so it may lack what any built-in one lacks."""
        if result.outcome.judged or result.stage is None or result.suite not in self._built_in_suites:
            return False
        if unscheduled_id(result.case) != result.case:  # not every case has something to schedule
            return False
        own_stack = any(result.cell.startswith(f"{name}-") for name in self._own_stacks)
        return not any(
            scope.rule.allows(result) and (own_stack or scope.covers(result.cell))
            for _, scope in self._uncompared.matching(result.case)
        )


def load(config: Config, more: Sequence[Path] = ()) -> Expectations:
    files: list[Path] = []
    for path in [
        *([BUILT_IN] if config.builtin_expectations else []),
        *map(Path, config.expectations),
        *more,
    ]:
        files += sorted(path.glob("*.toml")) if path.is_dir() else [path]
    return Expectations(files, config)


def read(path: Path) -> tuple[Rule, ...]:
    rules = tomlfiles.convert(tomlfiles.read(path, FORMAT), _File, path).rule
    for number, rule in enumerate(rules, 1):
        where = f"{path}, rule #{number}"
        for word in rule.outcomes:
            if word == Outcome.BROKEN:
                raise UsageError(
                    f"{where}: 'broken' is a fault of the cell or the harness, and is never expected."
                )
            if word not in _EXPECTABLE:
                raise unknown("outcome", word, _EXPECTABLE, where)
        if not rule.reason.strip():
            raise UsageError(f"{where} gives no reason. Look at the fault, and say what it is.")
        if not (rule.outcomes and rule.cases and all(cells and cases for cells, cases in rule.scopes())):
            raise UsageError(f"{where} has an empty list. Give it at least one outcome, case and cell.")
        if isinstance(rule.cases, dict) and rule.cells != "*":
            raise UsageError(
                f"{where} names cells both in `cells` and in its table of cases. Remove `cells`."
            )
    return rules


_EXPECTABLE = [outcome.value for outcome in Outcome if outcome is not Outcome.BROKEN]


def matches(pattern: str, name: str) -> bool:
    """Only * and ? are wildcards, so a file's name with brackets in it can be written as it is."""
    start, star, rest = pattern.partition("*")
    if not rest and "?" not in start:
        return name.startswith(start) if star else name == start
    return _compiled(pattern).fullmatch(name) is not None


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]")))


def _with_stray_bytes(pattern: str) -> str:
    r"""TOML cannot hold a file name's byte that is not UTF-8, so it is spelled as reports do: `\udce9`."""
    return re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda found: chr(int(found[1], 16)), pattern)


def _listed(value: Patterns) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value
