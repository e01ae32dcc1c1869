"""TVM since Relay's removal."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tvm
import tvm_ffi

from harness.adapters import Runner, llvm, passes
from harness.adapters.memory_guard import GUARD
from harness.cases import Api
from harness.protocol import Library, Settings
from harness.results import BuildName


class Relax:
    """The adapter that builds with `tvm.compile` and runs on the Relax VM."""

    api = Api.RELAX
    guards_memory = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.folds_constants = settings.pipeline != BuildName()

    def compile(self, module: Any) -> Any:
        target, build = llvm.target(self._settings), self._settings.pipeline
        module, _ = passes.transform(module, build.passes, target)
        return compile_module(module, target, fused=build.pipeline == "fusing")

    def runner(self, compiled: Any) -> Runner:
        with GUARD.loading():
            return load(compiled, GUARD.watch)

    def save(self, compiled: Any) -> Library:
        return {"code": llvm.save(compiled.mod, self._settings.target_arch)}

    def restore(self, library: Library) -> Runner:
        with GUARD.loading():
            return load(llvm.restore(library["code"]), GUARD.watch)

    def open(self, path: Path, inputs: Sequence[str]) -> Runner:
        with GUARD.loading():
            return load(tvm.runtime.load_module(str(path)), GUARD.watch)


def compile_module(module: Any, target: Any, fused: bool) -> Any:
    pipeline = tvm.relax.get_default_pipeline(target) if fused else "default"
    return tvm.compile(module, target, relax_pipeline=pipeline)


def load(compiled: Any, watch: Callable[[Any], None] = lambda machine: None) -> Runner:
    # The default allocator's pool would hand a kernel the outputs of earlier runs.
    machine = tvm.relax.VirtualMachine(compiled, tvm.cpu(), memory_cfg="naive")
    watch(machine)
    main = machine["main"]
    return lambda inputs: _to_numpy(main(*map(tvm.runtime.tensor, inputs.values())))


def _to_numpy(value: Any) -> Any:
    if isinstance(value, tvm_ffi.Shape):
        return np.array(tuple(value), np.int64)
    if isinstance(value, tvm_ffi.Array | list | tuple):
        return [_to_numpy(item) for item in value]
    return value.numpy() if hasattr(value, "numpy") else value
