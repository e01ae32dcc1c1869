"""One adapter for each of TVM's APIs: it compiles, runs, saves and restores. The kinds do the importing."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from harness.cases import Api
from harness.protocol import Library, Settings
from harness.tensors import Array

Runner = Callable[[Mapping[str, Array]], Any]  # from inputs, by name and in order, to nested arrays


class Compiler(Protocol):
    """A way to build a module, and to make what it built callable."""

    def compile(self, module: Any) -> Any: ...

    def runner(self, compiled: Any) -> Runner: ...


class Adapter(Compiler, Protocol):
    """The compiler of one of TVM's APIs, which can also carry a build to another cell."""

    api: Api
    folds_constants: bool  # whether compiling computes the constant parts of a module
    guards_memory: bool  # whether its kernels run on guarded copies of their tensors

    def save(self, compiled: Any) -> Library: ...

    def restore(self, library: Library) -> Runner: ...

    def open(self, path: Path, inputs: Sequence[str]) -> Runner:
        """A library that the user has exported, of a model with these inputs."""


def load(settings: Settings) -> Adapter:
    # TVM imports torch if it can, which takes longer than all the rest.
    torch = sys.modules.get("torch")
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        if importlib.util.find_spec("tvm.relay"):
            from harness.adapters.relay import Relay

            return Relay(settings)
        from harness.adapters.relax import Relax

        return Relax(settings)
    finally:
        del sys.modules["torch"]
        if torch:
            sys.modules["torch"] = torch
