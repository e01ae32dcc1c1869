"""One verification, from the user's options to its proof."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from rich.console import Console

from harness.cases import Case
from harness.results import Mode
from matrix.cases.catalog import Catalog
from matrix.cells.cell import Cell
from matrix.config import Arch
from matrix.engines.standby import Standby
from matrix.expectations import rules as expectations
from matrix.options import RunOptions
from matrix.running.connection import TvmDoesNotLoadError
from matrix.running.modes import ModeChoice
from matrix.running.pool import RunnerPool
from matrix.running.runner import info_before_start
from matrix.running.scheduler import Policy
from matrix.verify import (
    command_line,
    failed_build,
    failed_load,
    gate,
    included,
    proof_output,
    reading,
    selection,
    sides,
)
from matrix.verify.change import scope
from matrix.verify.change.built import Side, SideDoesNotBuildError
from matrix.verify.change.doubt import Doubt
from matrix.verify.change.forms import CellPair
from matrix.verify.guard.built_in import BuiltInCases
from matrix.verify.guard.guarding import Guard, GuardRequest
from matrix.verify.guard.record import GuardRecord
from matrix.verify.options import VerifyOptions
from matrix.verify.proof import Proof
from matrix.verify.sides import CaseSet
from matrix.verify.tests.own_tests import SelectedTests
from matrix.verify.verdict import Verification
from matrix.workspace import Workspace
from reports import output
from reports.folder import BOTH_SIDES, REPORT, VERDICT, OutFolder, build_log

_NO_GUARD = GuardRecord((), 0, 0, 0, ())


def verify(asked: VerifyOptions, options: RunOptions, standby: Standby) -> int:
    """Writes and shows the proof, and returns the exit code."""
    logs = [build_log(side, arch) for side in Side for arch in get_args(Arch)] if asked.build else []
    with OutFolder(options.out).claim([*REPORT, VERDICT, BOTH_SIDES, *logs]) as out:
        asked.check(options)
        workspace = options.workspace()
        workspace.standby = standby
        with tempfile.TemporaryDirectory() as scratch:
            proof = _proof(asked, options, workspace, out, Path(scratch))
        proof = replace(proof, command=proof.command or command_line.of(asked, options))
        proof_output.write(proof, options.out)
    proof_output.show(proof, Console())
    workspace.progress.say(f"For the pull request: {options.out / 'summary.md'}")
    return proof.verification.exit_code


def _proof(
    asked: VerifyOptions, options: RunOptions, workspace: Workspace, out: OutFolder, scratch: Path
) -> Proof:
    if asked.only_joins(options):
        return included.proof_of(included.read(asked.include), gate=asked.gate)
    if asked.gate:
        asked = gate.with_rereadable_patch(asked, scratch)
        if change := gate.inapplicable_change(asked, options):
            return Proof(change, _NO_GUARD, Verification((), (), (), gate=True, beside_tvm=True))
    with RunnerPool(workspace) as pool:
        return VerifySession(asked, options, pool, out, scratch).run()


class VerifySession:
    """Making one reads all that the user gave, so that bad input is refused before any slow work."""

    def __init__(
        self, asked: VerifyOptions, options: RunOptions, pool: RunnerPool, out: OutFolder, scratch: Path
    ) -> None:
        self._asked = asked
        self._options = options
        self._pool = pool
        self._workspace = pool.workspace
        self._out = out
        self._shard = options.shard_numbers()
        self._known = expectations.load(pool.workspace.config, options.expectations)
        self._built_in = BuiltInCases(pool, self._known, asked.guard_suite, options.jobs)
        self._included = included.read(asked.include)
        self._change, self._own_tests = reading.read_change(asked, options, scratch)
        identity = self._change.identity
        if identity.kind == "checkout" and not (identity.files or asked.gate):
            raise scope.nothing_to_verify(identity.name, identity.left_out)
        if asked.checkout and options.case:  # choosing a checkout's stack builds layers
            Catalog(pool).select((), options.case)

    def run(self) -> Proof:
        selected = self._select_cells()
        if selected:
            proof = self._run(selected)
        else:
            proof = Proof(self._change.identity, _NO_GUARD, Verification((), (), (), gate=self._asked.gate))
        return included.joined(proof, self._included)

    def _run(self, selected: Sequence[Cell]) -> Proof:
        given_cases = self._given_cases(selected)
        self._workspace.check_space(selected)
        try:
            cells = [self._change.sides(self._workspace, cell) for cell in selected]
        except SideDoesNotBuildError as failure:
            infos = [info_before_start(self._workspace, cell) for cell in selected]
            verification = failed_build.verification(failure, infos, gate=self._asked.gate)
            return Proof(self._change.identity, _NO_GUARD, verification, logs=self._change.logs())
        for _, changed in cells:  # before the guard's slow work
            self._workspace.require_confined_tvm(changed)
        doubts = self._doubts(selected, cells)
        try:
            record, verification = self._compare(cells, given_cases)
        except TvmDoesNotLoadError:  # while the change's tests were collected
            record, verification = _NO_GUARD, self._start(cells)
            if not failed_load.verification(verification):
                raise
        verification = replace(verification, doubts_of_setup=doubts, gate=self._asked.gate)
        if unloadable := failed_load.verification(verification):
            record, verification = _NO_GUARD, unloadable
        change = self._change
        return Proof(change.identity, record, verification, tuple(change.caveats()), logs=change.logs())

    def _compare(
        self, selected: Sequence[CellPair], given_cases: Sequence[Case]
    ) -> tuple[GuardRecord, Verification]:
        """Chooses the cases, and runs them on both sides."""
        tests = self._select_tests(selected)
        named = [*given_cases, *tests.named]
        for half in self._included:
            half.check_cases(named)
        guard = self._choose_guard(selected, named)
        cells = [*selected, *guard.added]

        cases = list(
            {case.id: guard.confined(case) for case in [*guard.cases, *tests.beside, *named]}.values()
        )
        smoke = self._smoke_cases(selected, cases)
        case_set = CaseSet(
            [*cases, *smoke], {case.id for case in named}, guard.earlier | tests.earlier, guard.dispensable
        )
        verification = replace(
            sides.run(
                self._pool, cells, case_set, self._known, self._policy(cells, can_cross=guard.can_cross)
            ),
            optional=set(case_set.named) - set(self._options.named(named, self._workspace)),
            traced=guard.traced,
            added_cells=[cell.id for cell, _ in guard.added],
            smoke=[case.id for case in smoke],
        )
        own, use_cache = self._own_tests, not self._options.no_cache
        if own and own.differ_under_emulation(self._pool, verification.after, use_cache=use_cache):
            return self._compare(selected, given_cases)
        guard.write_variants({pair.case for pair in verification.pairs if pair.worse}, self._out.path)
        return guard.record(cases, verification.after), verification

    def _start(self, cells: Sequence[CellPair]) -> Verification:
        """Runs one small case, to see which sides start at all."""
        befores = [before for before, _ in cells]
        cases = gate.smoke_cases(self._catalog(befores), tuple(cell.id for cell in befores))[:1]
        return sides.run(self._pool, cells, CaseSet(cases, ()), self._known, self._policy(cells))

    def _select_cells(self) -> list[Cell]:
        """Those that run on this machine."""
        workspace, patterns = self._workspace, self._options.cell
        matching = selection.select_cells(
            workspace.config, self._asked.stack, patterns, lambda: self._change.stack(workspace)
        )
        matching = [cell for cell in matching if self._asked.arch in (None, cell.arch)]
        selected = self._change.usable(workspace, matching, patterns) if matching else []
        included_cells = [cell for half in self._included for cell in half.cells]
        if rest := [cell for cell in selected if cell.id not in included_cells]:
            selected = rest
        elif selected:
            workspace.progress.say("--include has all of the selected cells. They are run again here.")
            self._included, included_cells = [], []
        self._change.check(selected)
        for half in self._included:
            half.check_change(self._change.identity.sha256)
        self._out.reserve(output.cell_files([*(cell.id for cell in selected), *included_cells]))
        return selected

    def _given_cases(self, selected: Sequence[Cell]) -> list[Case]:
        catalog = self._catalog(selected)
        cases = selection.named_cases(catalog, self._workspace.config, self._options)
        return catalog.with_passes(cases, self._options.passes)

    def _doubts(self, selected: Sequence[Cell], cells: Sequence[CellPair]) -> tuple[Doubt, ...]:
        doubts = tuple(doubt for cell in selected for doubt in self._change.doubts(self._workspace, cell))
        doubts += tuple(
            Doubt(side.tvm.doubt, cell=side.id) for pair in cells for side in pair if side.tvm.doubt
        )
        for said in dict.fromkeys(str(doubt) for doubt in doubts if not doubt.only_on_failure):
            self._workspace.progress.say(f"This will be no proof: {said}")
        return doubts

    def _select_tests(self, cells: Sequence[CellPair]) -> SelectedTests:
        """Those of --tests run from the same files on both sides, and may be collected on only one."""
        own, options = self._own_tests, self._options
        tests = own.select(self._pool, cells, use_cache=not options.no_cache) if own else SelectedTests()
        both_sides = list(dict.fromkeys(cell for pair in cells for cell in pair))
        taken = {case.id for case in tests.named}
        given = selection.named_tests(self._catalog(both_sides), options)
        tests.named += [case for case in given if case.id not in taken]
        return tests

    def _choose_guard(self, cells: Sequence[CellPair], named: Sequence[Case]) -> Guard:
        asked, options = self._asked, self._options
        suites = selection.whole_suites(options)
        same_tvm = all(before == after for before, after in cells)
        defaults = self._workspace.config.default_suites
        spare = () if named or suites or same_tvm else defaults
        suites += defaults if asked.default_suites else ()
        wanted = GuardRequest(
            asked.neighbours, suites, self._shard, asked.guard_suite, spare, options.policy()
        )
        paths = self._change.identity.files
        guard = Guard(
            self._pool,
            self._built_in,
            cells,
            paths,
            named,
            self._own_tests,
            wanted,
            self._change.file_diffs(),
        )
        self._out.reserve(output.cell_files(cell.id for cell, _ in guard.added))
        return guard

    def _smoke_cases(self, cells: Sequence[CellPair], chosen: Sequence[Case]) -> list[Case]:
        """The gate needs evidence from each cell, whatever comes to the change. They go with the guard."""
        if not self._asked.gate or self._asked.neighbours == 0:
            return []
        befores = [before for before, _ in cells]
        smoke = gate.smoke_cases(self._catalog(befores), tuple(cell.id for cell in befores))
        taken = {case.id for case in chosen}
        return [case for case in smoke if case.id not in taken]

    def _policy(self, cells: Sequence[CellPair], *, can_cross: bool = False) -> Policy:
        """The named cases run in full mode in any event."""
        policy = self._options.policy()
        if self._options.mode is ModeChoice.AUTO:
            return replace(policy, mode=Mode.CROSS) if can_cross else policy
        if policy.mode is Mode.CROSS and not all(cell.tvm.for_compiling() for pair in cells for cell in pair):
            self._workspace.progress.say(
                "Full mode is used: cross mode would never call your build's AArch64 compiler."
            )
            return replace(policy, mode=Mode.FULL)
        return policy

    def _catalog(self, cells: Sequence[Cell]) -> Catalog:
        return Catalog(self._pool, cells, use_cache=not self._options.no_cache)
