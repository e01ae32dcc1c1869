"""Which cells and cases a verification runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from harness.cases import Case, Frozen
from harness.results import Outcome
from matrix import cells
from matrix.catalog import Catalog
from matrix.cells import Cell
from matrix.config import Config, Stack
from matrix.errors import UsageError, unknown
from matrix.expectations import Expectations
from matrix.options import RunOptions
from matrix.site import Site
from matrix.verify import neighbourhood


@dataclass(frozen=True)
class Guard:
    """What ran beside the named cases."""

    operators: tuple[str, ...]
    budget: int
    neighbours_found: int
    neighbours_run: int
    suites: tuple[str, ...]
    shard: str = "1/1"


def select_cells(config: Config, stacks: Sequence[str], patterns: Sequence[str]) -> list[Cell]:
    for name in stacks:
        if name not in config.stacks:
            raise unknown("stack", name, config.stacks)
    if not (stacks or patterns):
        stacks = [max(reversed(config.stacks), key=lambda name: _tvm_version(config.stacks[name]))]
    selected = [
        cell for cell in cells.select(config, patterns or ["*"]) if not stacks or cell.stack_name in stacks
    ]
    for name in stacks:
        if not any(cell.stack_name == name for cell in selected):
            raise UsageError(f"--cell matches no cell of --stack {name}. Drop one of the two options.")
    for pattern in patterns:
        if not any(cells.matches(cell, pattern) for cell in selected):
            raise UsageError(
                f"--cell {pattern!r} matches no cell of --stack {stacks[0]}. Drop one of the two."
            )
    return selected


def named_cases(catalog: Catalog, config: Config, options: RunOptions) -> list[Case]:
    """-k narrows a --case in which it matches something. It never drops one without a word."""
    own = catalog.select((), options.case) if options.case else []
    if not options.k:
        return own
    within = all(any(word.lower() in case.id.lower() for case in own) for word in options.k)
    picked = catalog.select(
        options.suite or (() if within else config.default_suites), options.case, options.k
    )

    def of_path(path: Path, cases: list[Case]) -> list[Case]:
        return [case for case in cases if case.path and Path(case.path).is_relative_to(path)]

    untouched = [case for path in options.case if not of_path(path, picked) for case in of_path(path, own)]
    return list(dict.fromkeys(picked + untouched))


def neighbours(
    catalog: Catalog, site: Site, known: Expectations, selected: Sequence[Cell], named: Sequence[Case]
) -> list[Case]:
    """All that can guard the named cases, best first. `selected` are the cells with the change."""

    def expected(case: Case, cell: Cell) -> set[Outcome]:
        return {Outcome(word) for rule in known.rules_for(case.id, cell.id) for word in rule.outcomes}

    def failing(case: Case) -> bool:
        return all(any(not outcome.accepted for outcome in expected(case, cell)) for cell in selected)

    def passes_by_chance(case: Case) -> bool:
        """The change would get the blame for it."""
        allowed = (expected(case, cell) for cell in selected)
        return any(Outcome.PASS in each and any(outcome.against_tvm for outcome in each) for each in allowed)

    # Loading torch is half of an emulated worker's start, and in vain for a change to the ONNX frontend.
    kinds = neighbourhood.reachable({path for cell in selected for path, _ in cell.patch})
    ranked = neighbourhood.rank(
        named, [case for case in catalog.select(["all"]) if case.kind in kinds], failing
    )
    return [
        case for case in ranked if not (passes_by_chance(case) or Frozen.unpack(site.frozen.read(case)).skip)
    ]


def guarding_cases(
    catalog: Catalog,
    named: Sequence[Case],
    found: list[Case],
    budget: int,
    suites: Sequence[str],
    shard: tuple[int, int],
) -> tuple[list[Case], Guard]:
    """The best neighbours that the budget allows, and the whole of `suites`."""
    whole = catalog.select(suites) if suites else []
    share = [case for case in dict.fromkeys(found[:budget] + whole) if case not in named][
        shard[0] - 1 :: shard[1]
    ]
    ran = len(set(share) & set(found))
    operators = tuple(neighbourhood.families(named))
    return share, Guard(operators, budget, len(found), ran, tuple(suites), "{}/{}".format(*shard))


def _tvm_version(stack: Stack) -> Version:
    try:
        return max(Version(specifier.version) for specifier in Requirement(stack.tvm[0]).specifier)
    except (InvalidVersion, ValueError):
        return Version("0")
