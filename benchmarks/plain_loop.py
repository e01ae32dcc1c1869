"""What someone without this tool would write: one process that compiles, runs and compares each case.

It runs in a cell, on the frozen case files that its arguments name. Before each it prints its CPU time.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tvm
from tvm.relax.frontend.onnx import from_onnx

from harness import tensors
from harness.cases import Frozen


def run(module: Any, inputs: list[Any]) -> list[Any]:
    compiled = tvm.compile(tvm.relax.transform.DecomposeOpsForInference()(module), "llvm")
    returned = tvm.relax.VirtualMachine(compiled, tvm.cpu())["main"](*map(tvm.runtime.tensor, inputs))
    return [item.numpy() for item in ([returned] if hasattr(returned, "numpy") else returned)]


def check(case: Frozen) -> None:
    inputs = tensors.decode(case.data_sets[0].inputs)
    if case.kind == "onnx":
        actual = run(from_onnx(onnx.ModelProto.FromString(case.model)), list(inputs.values()))
        expected = onnxruntime.InferenceSession(case.model).run(None, inputs)
    else:
        import torch
        from tvm.relax.frontend.torch import from_exported_program

        from harness.kinds.torch import torch_case

        model, arguments = torch_case.thaw(case), tuple(torch_case.to_torch(inputs))
        actual = run(from_exported_program(torch.export.export(model, arguments)), inputs)
        expected = tensors.flatten(torch_case.to_numpy(model(*arguments)))
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def load(file: Path) -> Frozen:
    return Frozen.unpack(file.read_bytes(), lambda blob: file.with_name(blob).read_bytes())


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print("\nbegins at", sum(os.times()[:4]), flush=True)
        with suppress(Exception):
            check(load(Path(name)))
