"""Reads an ONNX case: the model, and the inputs that came with it."""

from __future__ import annotations

import numpy as np
import onnx

from harness.cases import Frozen
from harness.freezing import onnx_case
from matrix.casefiles.discovery import CaseFile, entries, is_data_set


def read(case: CaseFile) -> Frozen:
    model = onnx.load(case.file)
    weights = {tensor.name for tensor in model.graph.initializer}
    wanted = [value for value in model.graph.input if value.name not in weights]
    feeds = [
        {
            value.name: onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"input_{index}.pb"))
            for index, value in enumerate(wanted)
        }
        for folder in entries(case.file.parent)
        if is_data_set(folder)
    ]
    if feeds:
        return onnx_case.freeze(model, feeds)
    random = np.random.RandomState(0)
    feed = {}
    for value in wanted:
        kind = value.type.tensor_type
        shape = [dim.dim_value if dim.HasField("dim_value") else 2 for dim in kind.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
        feed[value.name] = np.asarray(random.uniform(0, 2, shape)).astype(dtype)
    return onnx_case.freeze(model, [feed], notes=["inputs were made up, with seed 0"])
