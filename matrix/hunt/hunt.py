"""What the hunts among graphs and among kernels share: their set-up, and the folder that they leave."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec
from rich.console import Console

from harness.results import Mode, Result
from matrix import config
from matrix.expectations import rules as expectations
from matrix.hunt import findings
from matrix.hunt.findings import Finding
from matrix.hunt.options import HuntOptions
from matrix.reduce.session import CASE
from matrix.reproducer import folder
from matrix.running.modes import ModeChoice
from matrix.running.queues import CellQueue
from matrix.workspace import Workspace
from reports import merge, output
from reports.folder import PAGE
from reports.run import CellRun, Plan
from reports.text import terminal, wording


class Hunt:
    """One hunt's workspace, expectations and numbered cases. `noun` is `graph` or `kernel`."""

    def __init__(self, options: HuntOptions, noun: str, count: int) -> None:
        self._options, self._noun, self.suite = options, noun, f"{noun}s"
        self.shard, self.shards = options.shard_numbers()
        folder.require_unused(options.out)
        settings = msgspec.structs.replace(config.load(options.config), timeout=options.timeout)
        self.workspace = Workspace(settings, options.engine, verbose=options.verbose)
        self.known = expectations.load(self.workspace.config, options.expectations)
        self.numbers = {f"{self.suite}/{options.seed}/{number:05}": number for number in range(count)}
        self.mode = Mode.FULL if options.mode is ModeChoice.FULL else Mode.CROSS  # generated cases are bulk

    def publish(
        self, plan: Plan, queues: Sequence[CellQueue], found: Sequence[Finding], **facts: object
    ) -> int:
        """Writes the findings and the report, shows them, and returns the exit code."""
        out, cases = self._options.out, plan.share(self.shard)
        found = sorted(found, key=lambda finding: (finding.known, finding.name))
        uncompared = {
            case
            for queue in queues
            for case in plan.share(self.shard, queue.cell.id)
            if not _is_compared(queue.results.get(case))
        }
        totals = {self.suite: len(cases), "compared": len(cases) - len(uncompared)}
        folder.write_files(findings.files(found, self.suite, seed=self._options.seed, **facts, **totals), out)
        filed, runs = self._as_filed(found), []
        for queue in queues:
            own = (filed.get((queue.cell.id, name), result) for name, result in sorted(queue.results.items()))
            runs.append(CellRun(queue.info, plan, tuple(own), self.shard))
        report = merge.merge(runs, shard=self.shard)
        output.write(report, out)
        terminal.show(report, Console())
        self.workspace.progress.say("\n".join(self._summary(found, totals["compared"], len(cases))))
        return report.exit_code

    def _as_filed(self, found: Sequence[Finding]) -> dict[tuple[str, str], Result]:
        """The failures by cell and case. Each is rerun by its finding's case."""
        options = self._options
        settings = ("--config", str(options.config)) if options.config else ()
        return {
            (result.cell, result.case): replace(
                result, rerun=(*settings, "--case", str(options.out / findings.FOLDER / finding.name / CASE))
            )
            for finding in found
            for result in finding.results
        }

    def _summary(self, found: Sequence[Finding], compared: int, cases: int) -> Iterator[str]:
        yield f"\nCompared in every cell: {compared} of {wording.count(cases, self._noun)}."
        for finding in found:
            shown_by = wording.count(len({result.case for result in finding.results}), self._noun)
            parts = ", ".join(part for parts in finding.parts.values() for part in parts)
            yield f"  {'known' if finding.known else 'NEW  '} {finding.name}: {parts} ({shown_by})"
        yield f"Findings: {self._options.out / findings.INDEX}"
        yield f"Report: {self._options.out / PAGE}"


def _is_compared(result: Result | None) -> bool:
    return result is not None and (result.outcome.accepted or result.outcome.wrong)
