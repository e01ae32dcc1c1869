"""What is left of a failing case, as a folder that `--case` takes and a record."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, replace
from pathlib import PurePath

from harness.case_settings import CaseSettings
from harness.casefiles import settings_file
from harness.cases import Files, Frozen
from harness.kinds import KINDS
from harness.kinds.graph import Graph
from harness.results import Location, Result
from reports.text.wording import listing

FORMAT = 1
RECORD = "reduction.json"


@dataclass(frozen=True)
class Reduction:
    """A reduced case, with its files and its result."""

    case: Frozen
    files: Files
    result: Result
    nodes_before: int | None  # None where the case has no nodes that could be counted
    nodes_after: int | None
    location: Location | None = None  # in the model as it was given
    location_within: Location | None = None  # the same, in what is left

    @staticmethod
    def to(graph: Graph, result: Result, nodes_before: int, location: Location | None) -> Reduction:
        case = graph.freeze()
        assert case  # it has been evaluated
        left = [node.position + 1 for node in graph.nodes]
        within = None
        if location and location.position in (0, *left):
            within = replace(location, nodes=len(left), position=[0, *left].index(location.position))
        files = _with_settings(graph.form.files(graph) or KINDS[case.kind].files(case), case)
        return Reduction(case, files, result, nodes_before, len(left), location, within)

    @staticmethod
    def none(case: Frozen, bundle: Files, result: Result, nodes: int | None) -> Reduction:
        """The case as it was."""
        files = _with_settings(KINDS[case.kind].files(case), case)
        return Reduction(case, bundle | files, result, nodes, nodes)

    def summary(self) -> str:
        if self.nodes_before is None:
            return ""
        return f"Nodes left: {self.nodes_after} of {self.nodes_before} ({listing(self.case.operators)})."

    def record(self, **more: object) -> bytes:
        fields = {
            "format": FORMAT,
            "outcome": self.result.outcome,
            "nodes_before": self.nodes_before,
            "nodes_after": self.nodes_after,
            "operators": self.case.operators,
            "first_wrong": (self.location and self.location.operator) or None,
            "location": self.location and asdict(self.location),
            "message": self.result.message,
        }
        return (json.dumps(fields | more, indent=2) + "\n").encode()


def _with_settings(files: Files, case: Frozen) -> Files:
    """The first of the files is the model."""
    settings = CaseSettings.of(case)
    if not settings.given:
        return files
    name = PurePath(next(iter(files))).stem + settings_file.SUFFIX
    return files | {name: settings_file.text_of(settings).encode()}
