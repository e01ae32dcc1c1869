"""`tvm-matrix repro`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from harness.cases import Frozen
from harness.results import Outcome, Result
from matrix import cells, expectations
from matrix import config as configuration
from matrix.catalog import Catalog
from matrix.errors import BrokenError, UsageError
from matrix.reproducer import folder
from matrix.reproducer.failure import Failure
from matrix.scheduler import Policy, Scheduler, Work
from matrix.site import EngineName, Site
from reports.escaping import shell
from reports.wording import listing


def repro(
    *,
    cell: str,
    out: Path,
    case: Path | None = None,
    suite: str | None = None,
    k: Annotated[str | None, Parameter(name="-k")] = None,
    config: Path | None = None,
    engine: EngineName = "auto",
) -> None:
    """
    Parameters
    ----------
    cell
        The cell in which the case fails.
    out
        A new or empty folder for the reproducer.
    case
        Your own case: a model, a case.py, or a folder.
    suite
        The suite that holds the case.
    k
        The case's id, or a part of it that no other has.
    config
        Your configuration, laid over the built-in one.
    engine
        What runs the cell, unless the result cache has the answer.
    """
    if not (case or k):
        raise UsageError("name the case: --case PATH, or --suite NAME -k ID.")
    folder.require_unused(out)
    settings = configuration.load(config)
    known = expectations.load(settings)
    site = Site(settings, engine)
    selected = site.runnable(cells.select(settings, [cell]), [cell])
    if len(selected) > 1:
        raise UsageError(f"{cell!r} matches {len(selected)} cells. Name one.")
    catalog = Catalog(site, before_slow_work=lambda: site.check_space([*selected, site.preparer()]))
    cases = catalog.select([suite] if suite else [], [case] if case else [], [k] if k else [])
    if len(cases) > 1:
        names = listing([each.id for each in cases], limit=3)
        raise UsageError(f"a reproducer is for one case, and this selects {names}. Give -k a whole id.")

    (work,) = Scheduler(site, known.apply, Policy()).run(selected, cases)
    result = _failing(work, cases[0].id)
    frozen = Frozen.unpack(site.frozen.read(cases[0]))
    folder.write(Failure(frozen, result, work.cell, work.info, settings), out)
    site.progress.say(
        f"{result.case} in {result.cell}: {result.outcome}. {result.message}\n"
        f"Bug report: {out / folder.REPORT}\n"
        f"To run it: tvm-matrix exec {f'--config {shell(str(config))} ' if config else ''}"
        f"{result.cell} -- {shell(str(out / folder.SCRIPT))}"
    )


def _failing(work: Work, case: str) -> Result:
    result = work.results.get(case)
    if result is None or result.outcome is Outcome.BROKEN:
        why = result.message if result else work.info.problem
        raise BrokenError(f"{case} has no result in {work.cell.id}, so nothing was written. {why}")
    if not result.outcome.against_tvm:
        raise UsageError(
            f"{case} does not fail in {work.cell.id}, so nothing was written. "
            + f"Its outcome is {result.outcome}. {result.message}".rstrip()
            + "\nChoose a case and a cell that a report shows as failing."
        )
    return result
