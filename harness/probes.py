"""The smallest cases of each kind: a cell proves itself on one, and warms up on both."""

from __future__ import annotations

import numpy as np
import onnx.parser

from harness.cases import Frozen
from harness.freezing import onnx_case

_ONNX = """<ir_version: 8, opset_import: ["": 17]>
probe (float[2, 3] a, float[2, 3] b) => (float[2, 3] sum) { sum = Add(a, b) }"""

_TORCH = """import torch
class Model(torch.nn.Module):
    def forward(self, a, b):
        return a + b
"""


def of_kind(kind: str) -> Frozen:
    a, b = np.arange(12, dtype=np.float32).reshape(2, 2, 3)
    if kind == "onnx":
        return onnx_case.freeze(onnx.parser.parse_model(_ONNX), [{"a": a, "b": b}], [[a + b]])
    from harness.freezing import torch_case

    return torch_case.freeze(_TORCH, [a, b], ["add"])
