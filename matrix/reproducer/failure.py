"""One case that fails in one cell, with all that is known about it."""

from __future__ import annotations

import re
from dataclasses import dataclass

from harness.cases import DataSet, Frozen
from harness.results import Result
from matrix.cells import Cell
from matrix.config import Config
from reports.differences import tvm_version
from reports.run import CellInfo

_FIRST_WITHOUT_RELAY = (0, 20)


@dataclass(frozen=True)
class Failure:
    case: Frozen
    result: Result
    cell: Cell
    info: CellInfo
    config: Config

    @property
    def relay(self) -> bool:
        return tvm_version(self.info).release < _FIRST_WITHOUT_RELAY

    @property
    def exports(self) -> bool:
        """Whether TVM makes the ONNX model, rather than reads it."""
        return self.relay and bool(self.case.relay)

    @property
    def data_sets(self) -> dict[int, DataSet]:
        """The one that a wrong answer names. An error or a crash may come from any."""
        numbered = dict(enumerate(self.case.data_sets))
        named = re.match(r"Data set (\d+): ", self.result.message) if self.result.outcome.wrong else None
        return {int(named[1]): numbered[int(named[1])]} if named else numbered
