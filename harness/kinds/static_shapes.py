"""For the kinds whose importer is told the inputs' shapes. Standard library only."""

from __future__ import annotations

import io
from dataclasses import replace

from harness.blame import StoppedError
from harness.cases import Files, Frozen
from harness.kinds.kind import Context
from harness.kinds.model import ModelKind
from harness.protocol import Library
from harness.results import Outcome, Result


class StaticShapesKind(ModelKind):
    """A kind whose importer takes fixed shapes, so data sets of different shapes are compiled apart."""

    def compile(self, case: Frozen, context: Context) -> Library | None:
        return None if _has_several_shapes(case) else super().compile(case, context)

    def run(self, case: Frozen, context: Context) -> Result:
        if not _has_several_shapes(case):
            return super().run(case, context)
        results = []
        for index, data_set in enumerate(case.data_sets):
            try:
                result = super().run(replace(case, data_sets=(data_set,)), context)
            except StoppedError as stopped:
                result = stopped.result
            if result.outcome is not Outcome.PASS:
                result = replace(result, message=f"Data set {index}: {result.message}", data_set=index)
            results.append(result)
        return max(results, key=lambda result: result.outcome.severity)


def data_files(case: Frozen) -> Files:
    """The inputs and stored outputs of each data set, as test-data folders."""
    import numpy as np

    from harness import tensors

    files = {}
    for number, data_set in enumerate(case.data_sets):
        stored = tensors.decode(data_set.outputs) if data_set.outputs else []
        for role, arrays in (("input", tensors.decode(data_set.inputs).values()), ("output", stored)):
            for position, array in enumerate(arrays):
                np.save(buffer := io.BytesIO(), array)
                files[f"test_data_set_{number}/{role}_{position}.npy"] = buffer.getvalue()
    return files


def _has_several_shapes(case: Frozen) -> bool:
    from harness import tensors

    feeds = (tensors.decode(data_set.inputs) for data_set in case.data_sets)
    return len({tuple(array.shape for array in feed.values()) for feed in feeds}) > 1
