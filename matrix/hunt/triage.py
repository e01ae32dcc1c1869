"""Reduces a hunt's failures, and groups each with its duplicates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

import onnx.printer

from harness.cases import Case
from harness.kinds import KINDS
from harness.results import Outcome, Result
from matrix.cells.cell import Cell
from matrix.errors import MatrixError
from matrix.expectations.rules import Expectations
from matrix.hunt import findings
from matrix.hunt.findings import Finding
from matrix.reduce import symptom
from matrix.reduce.session import CASE, ReduceSession
from matrix.running.pool import RunnerPool


class Triage:
    """The grouping of failures into findings. After Ctrl-C none is reduced, but each is still filed."""

    def __init__(
        self,
        pool: RunnerPool,
        results: Mapping[Cell, Mapping[str, Result]],
        known: Expectations,
        *,
        interrupted: bool,
    ) -> None:
        self._pool, self._results, self._known = pool, results, known
        self.interrupted = interrupted
        self._found: dict[str, Finding] = {}

    def run(self, cases: Sequence[Case]) -> list[Finding]:
        """The smallest graph that shows a finding is the one that is reduced for it."""
        with self._pool.workspace.progress.step("Reducing the failures") as step:
            for done, case in enumerate(sorted(cases, key=lambda case: (len(case.operators), case.id))):
                step.show(f"{done} of {len(cases)} graphs looked at, {len(self._found)} findings")
                self._file(case)
            step.show(f"{len(self._found)} findings")
        return list(self._found.values())

    def _file(self, case: Case) -> None:
        """A graph that fails alike in several cells is reduced in the first."""
        filed: list[tuple[Result, Finding]] = []
        for cell, results in self._results.items():
            result = results.get(case.id)
            if result and result.outcome.against_tvm:
                finding = self._found.get(findings.name_by_message(result))
                alike = (found for other, found in filed if symptom.is_same(other, result))
                finding = finding or next(alike, None) or self._reduce(case, cell, result)
                self._found.setdefault(finding.name, finding).add(result, self._known)
                filed.append((result, finding))

    def _reduce(self, case: Case, cell: Cell, result: Result) -> Finding:
        workspace = self._pool.workspace
        files = KINDS[case.kind].files(workspace.frozen.load(case))
        operators, files = case.operators, {f"{CASE}/{name}": data for name, data in files.items()}
        if not (self.interrupted or result.outcome is Outcome.TIMEOUT):
            try:
                with ExitStack() as runners:
                    session = ReduceSession(self._pool, runners, cell, case, in_batch=True)
                    if symptom.is_same(result, session.result):
                        if twin := self._twin(cell):
                            session.use_control(twin, required=False)
                        session.reduce()
                        operators, files = session.best().case.operators, session.files()
            except KeyboardInterrupt:
                self.interrupted = True
                workspace.progress.say("Interrupted. The other failures are kept as they are.")
            except MatrixError as error:
                workspace.progress.say(f"warning: {case.id} is left as it is: {error}")
        name = findings.name_by_message(result) or findings.name_by_operators(result, operators)
        graph = onnx.ModelProto.FromString(files[f"{CASE}/model.onnx"]).graph
        return Finding(name, {"operators": operators}, files, onnx.printer.to_text(graph))

    def _twin(self, cell: Cell) -> Cell | None:
        """For an AArch64 cell, the same on x86-64, if the hunt has that too."""
        twin = replace(cell, arch="x86_64")
        return twin if twin != cell and twin in self._results else None
