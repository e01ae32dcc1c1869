"""TVM since Relay's removal."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tvm
import tvm_ffi

from harness.adapters import Library, Runner, llvm, trains
from harness.protocol import Settings
from harness.tensors import Array


class Relax:
    exports_onnx = False

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.folds_torch = settings.pipeline == "fused"

    def facts(self) -> dict[str, str]:
        return llvm.facts(self._settings)

    def load_frontend(self, kind: str) -> None:
        importlib.import_module(f"tvm.relax.frontend.{kind}")

    def import_onnx(self, model: Any) -> Any:
        from tvm.relax.frontend.onnx import from_onnx

        module = from_onnx(model)
        return module if trains(model) else tvm.relax.transform.DecomposeOpsForInference()(module)

    def export_onnx(self, source: str) -> tuple[Any, Any]:
        raise NotImplementedError("Relax has no exporter")

    def trace_torch(self, module: Any, tensors: Sequence[Any]) -> Any:
        import torch

        _list_operators_once()
        return torch.export.export(module, tuple(tensors))

    def import_torch(self, traced: Any, inputs: Mapping[str, Array]) -> Any:
        from tvm.relax.frontend.torch import from_exported_program

        return from_exported_program(traced)

    def compile(self, module: Any) -> Any:
        target = llvm.target(self._settings)
        pipeline = tvm.relax.get_default_pipeline(target) if self._settings.pipeline == "fused" else "default"
        return tvm.compile(module, target, relax_pipeline=pipeline)

    def assembly(self, compiled: Any) -> str:
        kernels = compiled.mod._collect_from_import_tree(lambda module: module.kind == "llvm")
        return "\n".join(module.inspect_source("asm") for module in kernels)

    def runner(self, compiled: Any) -> Runner:
        # The default allocator's pool would hand a kernel the outputs of earlier cases.
        main = tvm.relax.VirtualMachine(compiled, tvm.cpu(), memory_cfg="naive")["main"]
        return lambda inputs: _to_numpy(main(*map(tvm.runtime.tensor, inputs.values())))

    def save(self, compiled: Any) -> Library:
        return {"code": llvm.save(compiled.mod, self._settings.target_arch)}

    def restore(self, library: Library) -> Runner:
        return self.runner(llvm.restore(library["code"]))


def _list_operators_once() -> None:
    """To decompose a program, torch has its dispatcher fill in `torch.ops` some fifty times over, which
    takes longer than all of TVM's work. Once for each case has the same effect."""
    from torch._export import utils

    if fill := getattr(utils, "_materialize_cpp_cia_ops", None):
        utils._materialize_cpp_cia_ops = functools.cache(getattr(fill, "__wrapped__", fill))


def _to_numpy(value: Any) -> Any:
    if isinstance(value, tvm_ffi.Shape):
        return np.array(tuple(value), np.int64)
    if isinstance(value, tvm_ffi.Array | list | tuple):
        return [_to_numpy(item) for item in value]
    return value.numpy() if hasattr(value, "numpy") else value
