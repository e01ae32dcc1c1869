"""`tvm-matrix verify`, step by step."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators
from rich.console import Console

from harness.results import Mode
from matrix.cases.catalog import Catalog
from matrix.cells.cell import Cell
from matrix.engines.standby import Standby
from matrix.errors import UsageError
from matrix.expectations import rules as expectations
from matrix.options import RunOptions
from matrix.progress import Progress
from matrix.running.pool import RunnerPool
from matrix.running.scheduler import Policy
from matrix.verify import change, checkout, elsewhere, halves, proof, selection, watching
from matrix.verify.change import ProposedChange
from matrix.verify.findings import Findings
from matrix.verify.guard.built_in import BuiltInCases
from matrix.verify.guard.guarding import Guarding, Wanted
from matrix.verify.halves import CaseSet, Halves
from matrix.verify.own_tests import OwnTests, SelectedTests
from matrix.verify.trees import tree_change
from matrix.workspace import Workspace
from reports import output
from reports.outfolder import HALVES, REPORT, VERDICT, OutFolder


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class VerifyOptions:
    patch: Path | None = None
    """The change as a diff of TVM's repository."""
    checkout: Path | None = None
    """The change as a clone of TVM, uncommitted work included. The tests that it adds or alters are named."""
    base: str | None = None
    """With --checkout: the branch or commit that the work started from. By default, upstream's main."""
    commit: str | None = None
    """With --checkout: one commit, or a range A..B, in place of the working tree."""
    no_tests: bool = False
    """With --checkout: leave the change's own tests out."""
    wheel: list[Path] = field(default_factory=list)
    """The change as your own build of TVM, one per architecture."""
    before: list[Path] = field(default_factory=list)
    """With --tree, for a change to C++: a built tree of the base, or a copy of its libraries."""
    stack: list[str] = field(default_factory=list)
    """The stack to verify on. By default, the one nearest to a checkout's base, or else the newest."""
    neighbours: Annotated[int | None, Parameter(validator=validators.Number(gte=0))] = None
    """How many cases guard the change, in every cell. By default, up to 200 natively and 12 emulated."""
    guard_suite: list[str] = field(default_factory=list)
    """Choose the guard from this suite alone, which spares indexing the others. May be repeated."""
    default_suites: bool = False
    """Run the default suites beside the named cases too."""
    include: Path | None = None
    """The output folder of this verification on another machine. Its cells count, and are not run here."""
    watch: bool = False
    """Verify again whenever the change, a named case or a test is edited, until Ctrl-C."""


def verify(asked: VerifyOptions = VerifyOptions(), options: RunOptions = RunOptions()) -> int:
    with Standby() as standby:
        attempt = partial(_verify_once, asked, options, standby)
        if not asked.watch:
            return attempt()
        _check(asked, options)
        return watching.repeat(attempt, standby.refill, _inputs(asked, options), options.out)


def _inputs(asked: VerifyOptions, options: RunOptions) -> list[Path]:
    clones = [*filter(None, [asked.checkout]), *options.tree]
    return [
        *filter(None, [asked.patch, options.config]),
        *asked.wheel,
        *(part for clone in clones for part in watching.parts_of(clone)),
        *options.case,
        *(Path(test.partition("::")[0]) for test in options.tests),
    ]


def _verify_once(asked: VerifyOptions, options: RunOptions, standby: Standby) -> int:
    with OutFolder(options.out).claim([*REPORT, VERDICT, HALVES]) as out:
        _check(asked, options)
        workspace = options.workspace()
        workspace.standby = standby
        with RunnerPool(workspace) as pool, tempfile.TemporaryDirectory() as scratch:
            findings = _investigate(asked, options, pool, out, Path(scratch))
        proof.write(findings, options.out)
    proof.show(findings, Console())
    Progress().say(f"For the pull request: {options.out / 'summary.md'}")
    return findings.comparison.exit_code


def _investigate(
    asked: VerifyOptions, options: RunOptions, pool: RunnerPool, out: OutFolder, scratch: Path
) -> Findings:
    shard = options.shard_numbers()
    workspace, settings = pool.workspace, pool.workspace.config
    known = expectations.load(settings, options.expectations)
    built_in = BuiltInCases(pool, known, asked.guard_suite, options.jobs)
    included = elsewhere.read(asked.include) if asked.include else None
    given, own_tests = _read_change(asked, options, scratch)
    if (
        asked.checkout and options.case
    ):  # choosing its stack builds layers, which a bad case must not wait for
        Catalog(pool).select((), options.case)
    selected = _select_cells(asked, options, workspace, given)
    if included and (rest := [cell for cell in selected if cell.id not in included.cells]):
        selected = rest
    elif included:
        workspace.progress.say(f"{asked.include} has all of the selected cells. They are run again here.")
        included = None
    given.check(selected)
    out.reserve(output.cell_files([*(cell.id for cell in selected), *(included.cells if included else [])]))
    catalog = Catalog(pool, selected, use_cache=not options.no_cache)
    by_hand = catalog.with_passes(selection.named_cases(catalog, settings, options), options.passes)
    workspace.check_space(selected)
    cells = [given.halves(workspace, cell) for cell in selected]
    if included and asked.include:
        elsewhere.check_change(included, given.identity.sha256, asked.include)
    doubts = [doubt for cell in selected for doubt in given.doubts(workspace, cell)]
    for said in dict.fromkeys(str(doubt) for doubt in doubts if not doubt.only_on_failure):
        workspace.progress.say(f"This will be no proof: {said}")

    tests = _select_tests(options, own_tests, cells, pool)
    named = [*by_hand, *tests.named]
    if included and asked.include:
        elsewhere.check_cases(included, named, asked.include)
    suites = [] if options.k else list(options.suite)
    same_tvm = all(before == after for before, after in cells)
    if asked.default_suites or not (named or suites or same_tvm):
        suites = list(dict.fromkeys([*suites, *settings.default_suites]))
    wanted = Wanted(asked.neighbours, suites, shard, asked.guard_suite)
    guard = Guarding(pool, built_in, cells, given.identity.files, named, own_tests, wanted)
    out.reserve(output.cell_files(cell.id for cell, _ in guard.added))
    cells += guard.added

    by_id = {case.id: guard.confined(case) for case in [*guard.cases, *tests.beside, *named]}
    cases = list(by_id.values())
    earlier = guard.earlier | tests.earlier
    case_set = CaseSet(cases, {case.id for case in named}, earlier)
    verification = halves.run(pool, cells, case_set, known, _policy(options, cells, workspace))
    verification = replace(
        verification,
        optional=set(case_set.named) - set(options.named(named, workspace)),
        doubts_of_setup=tuple(doubts),
        traced=guard.traced,
        added_cells=[cell.id for cell, _ in guard.added],
    )
    record = guard.record(cases, trace=not any(run.cell.problem for run in verification.after))
    if included:
        verification = elsewhere.join(verification, included)
    return Findings(given.identity, record, verification, tuple(given.caveats()))


def _check(asked: VerifyOptions, options: RunOptions) -> None:
    forms = sum(map(bool, (asked.patch, asked.checkout, asked.wheel)))
    if forms > 1 or not (forms or options.tree):
        raise UsageError(
            "give the change in exactly one form: --patch FILE, --checkout DIR, --wheel FILE or --tree DIR."
        )
    if options.tree and asked.wheel:
        raise UsageError("--tree and --wheel each give a build of TVM. Drop one of the two.")
    if asked.before and not options.tree:
        raise UsageError("--before is what a built tree is held against. Give it with --tree.")
    from_clone = asked.checkout or not forms
    if asked.base is not None and not from_clone:
        raise UsageError("--base says where a working tree's change begins. Give it with --checkout.")
    if asked.commit is not None and not from_clone:
        raise UsageError("--commit names commits of a clone. Give it with --checkout.")
    if options.plan:
        raise UsageError("verify chooses its own cases. Drop --plan.")
    if options.passes and not (options.case or options.k):
        raise UsageError("--passes applies to the named cases. Name them with --case or -k.")
    if options.no_confirm:
        raise UsageError("a verdict rests on repeated results. Drop --no-confirm.")


def _read_change(
    asked: VerifyOptions, options: RunOptions, scratch: Path
) -> tuple[ProposedChange, OwnTests | None]:
    if options.tree:
        return tree_change.read(
            options.tree,
            asked.before,
            patch=asked.patch,
            clone=asked.checkout,
            base=asked.base,
            commit=asked.commit,
            scratch=None if asked.no_tests else scratch,
        )
    if asked.patch:
        return change.from_patch(asked.patch), None
    if not asked.checkout:
        return change.WheelChange(asked.wheel), None
    difference = checkout.read(asked.checkout, asked.base, asked.commit)
    own_tests = None if asked.no_tests else OwnTests(difference, scratch)
    return change.CheckoutChange(difference, own_tests.files if own_tests else []), own_tests


def _select_cells(
    asked: VerifyOptions, options: RunOptions, workspace: Workspace, given: ProposedChange
) -> list[Cell]:
    stacks = asked.stack if asked.stack or options.cell else [given.stack(workspace)]
    return given.usable(
        workspace, selection.select_cells(workspace.config, stacks, options.cell), options.cell
    )


def _select_tests(
    options: RunOptions, own: OwnTests | None, cells: Halves, pool: RunnerPool
) -> SelectedTests:
    """Those of --tests run from the same files on both sides, and may be collected on only one."""
    use_cache = not options.no_cache
    tests = own.select(pool, cells, use_cache=use_cache) if own else SelectedTests()
    both = list(dict.fromkeys(cell for pair in cells for cell in pair))
    taken = {case.id for case in tests.named}
    by_hand = selection.named_tests(Catalog(pool, both, use_cache=use_cache), options)
    tests.named += [case for case in by_hand if case.id not in taken]
    return tests


def _policy(options: RunOptions, cells: Halves, workspace: Workspace) -> Policy:
    if options.mode is Mode.CROSS and not all(cell.tvm.for_compiling() for pair in cells for cell in pair):
        workspace.progress.say(
            "Full mode is used: cross mode would never call your build's AArch64 compiler."
        )
        return replace(options.policy(), mode=Mode.FULL)
    return options.policy()
