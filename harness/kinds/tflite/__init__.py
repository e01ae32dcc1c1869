"""TFLite models, against LiteRT's reference kernels."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.casefiles.discovery import CaseFile, Folder
from harness.cases import Api, Files, Frozen
from harness.kinds.graph import Graph, Inspector
from harness.kinds.kind import Context
from harness.kinds.reproducer import ModelSteps, Reproducer
from harness.kinds.static_shapes import StaticShapesKind, data_files
from harness.results import Result

if TYPE_CHECKING:
    from harness.subject import Subject

_REPRODUCER = """
from harness.kinds.tflite import importers, runtime

def to_tvm(inputs):
    return importers.to_{api}((HERE / "model.tflite").read_bytes(), inputs)

def reference(inputs):
    return runtime.run((HERE / "model.tflite").read_bytes(), inputs.values())
"""


class TfliteKind(StaticShapesKind):
    """The kind of TFLite models."""

    name = "tflite"
    forms = "a .tflite model"
    frontend = r"rela[xy]/frontend/tflite"
    layers: tuple[str, ...] = ("tflite",)

    def claims(self, file: Path, folder: Folder | None) -> bool:
        # GitHub takes no .tflite attachment, so people add .txt to the name.
        return file.name.lower().endswith((".tflite", ".tflite.txt", ".lite"))

    def read(self, case: CaseFile) -> Frozen:
        from harness.kinds.tflite import tflite_files

        return tflite_files.read(case)

    def graph(self, case: Frozen, cell: Inspector) -> Graph:
        from harness.kinds.tflite import tflite_form

        return tflite_form.graph_of(case, cell)

    def files(self, case: Frozen) -> Files:
        return {"model.tflite": case.model} | data_files(case)

    def reproducer(self, case: Frozen, result: Result, api: Api) -> Reproducer:
        return ModelSteps("TFLite", _REPRODUCER.format(api=api), {"model.tflite": case.model})

    def inspect(self, case: Frozen, what: str, context: Context) -> Any:
        """For `part`, a model of some of its operators: only a cell has the schema to write one."""
        from harness.kinds.tflite import writer

        return writer.write_part(case) if what == "part" else super().inspect(case, what, context)

    def subject(self, case: Frozen) -> Subject:
        from harness.kinds.tflite.subject import TfliteSubject

        return TfliteSubject(case)

    def probe(self) -> Frozen:
        import numpy as np

        from harness.kinds.tflite import writer

        graph = writer.GraphWriter()
        a, b = map(graph.input, np.arange(12, dtype=np.float32).reshape(2, 2, 3))
        return graph.freeze(graph.apply("ADD", [a, b], "AddOptions"))


TFLITE = TfliteKind()
