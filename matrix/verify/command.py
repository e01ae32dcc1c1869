"""`tvm-matrix verify`, step by step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators
from rich.console import Console

from harness.results import Mode
from matrix import config, expectations, outfolder, pipeline
from matrix.catalog import Catalog
from matrix.cells import Cell
from matrix.errors import UsageError
from matrix.options import RunOptions
from matrix.progress import Progress
from matrix.site import Site
from matrix.verify import change, halves, proof, selection
from matrix.verify.findings import Findings
from reports import merge, output


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class VerifyOptions:
    patch: Path | None = None
    """The change as a diff of TVM's repository."""
    checkout: Path | None = None
    """The change as a TVM working tree, uncommitted work included."""
    base: str | None = None
    """With --checkout: the branch or commit that the work started from. By default, upstream's main."""
    wheel: list[Path] = field(default_factory=list)
    """The change as your own build of TVM, one per architecture."""
    stack: list[str] = field(default_factory=list)
    """The stack to verify on. By default, the newest."""
    neighbours: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 16
    """How many cases that use the named cases' operators to run beside them."""
    default_suites: bool = False
    """Run the default suites beside the named cases too."""


def verify(asked: VerifyOptions = VerifyOptions(), options: RunOptions = RunOptions()) -> int:
    with outfolder.claim(options.out):
        # Even a refused change must not leave an earlier attempt's proof behind.
        outfolder.withdraw_report(options.out)
        findings = _investigate(asked, options)
        before, after = merge.merge(findings.comparison.before), merge.merge(findings.comparison.after)
        output.write(after, options.out, against=before)  # the proof then replaces its summary.md
        proof.write(findings, options.out)
    proof.show(findings, Console())
    Progress().say(f"For the pull request: {options.out / 'summary.md'}")
    return findings.comparison.exit_code


def _investigate(asked: VerifyOptions, options: RunOptions) -> Findings:
    _check(asked, options)
    shard = options.shard_numbers()
    settings = config.load(options.config)
    known = expectations.load(settings, options.expectations)
    site = Site(settings, options.engine)
    selected = site.runnable(selection.select_cells(settings, asked.stack, options.cell), options.cell)
    given = _read_change(asked, selected)
    catalog = Catalog(site, before_slow_work=lambda: site.check_space([*selected, site.preparer()]))
    named = selection.named_cases(catalog, settings, options)
    site.check_space(selected)
    changed = {cell: given.applied(site, cell) for cell in selected}

    suites = [] if options.k else list(options.suite)
    if asked.default_suites or not (named or suites):
        suites = list(dict.fromkeys([*suites, *settings.default_suites]))
    found = (
        selection.neighbours(catalog, site, known, [*changed.values()], named)
        if named and asked.neighbours
        else []
    )
    others, guard = selection.guarding_cases(catalog, named, found, asked.neighbours, suites, shard)
    policy = pipeline.policy(options)
    if asked.wheel and policy.mode is Mode.CROSS:
        site.progress.say("Full mode is used: cross mode would never call the compiler in an AArch64 wheel.")
        policy = replace(policy, mode=Mode.FULL)
    comparison = halves.run(site, changed, [*named, *others], {case.id for case in named}, known, policy)
    return Findings(given.identity, guard, comparison)


def _check(asked: VerifyOptions, options: RunOptions) -> None:
    if sum(map(bool, (asked.patch, asked.checkout, asked.wheel))) != 1:
        raise UsageError("give the change in exactly one form: --patch FILE, --checkout DIR or --wheel FILE.")
    if asked.base is not None and not asked.checkout:
        raise UsageError("--base says where a working tree's change begins. Give it with --checkout.")
    if options.plan:
        raise UsageError("verify chooses its own cases. Drop --plan.")
    if options.no_confirm:
        raise UsageError("a verdict rests on repeated results. Drop --no-confirm.")


def _read_change(asked: VerifyOptions, selected: Sequence[Cell]) -> change.Change:
    if asked.patch:
        return change.from_patch(asked.patch)
    if asked.checkout:
        return change.from_checkout(asked.checkout, asked.base)
    return change.WheelChange(asked.wheel, selected)
