"""What each layer of a cell holds. A layer is named by that content, and never changes once built."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import harness
from matrix import locks
from matrix.cells import Cell
from matrix.config import Arch, Config
from matrix.files import key_of, read_tree
from matrix.locks import Pin

RECIPE = 1  # raise it when the same pins come to give other files
Kind = Literal["os", "tools", "python", "torch", "stack", "harness", "patch"]


@dataclass(frozen=True)
class Layer:
    kind: Kind
    label: str
    arch: Arch | None = None
    pins: tuple[Pin, ...] = ()
    files: tuple[tuple[str, bytes], ...] = ()
    python: str = ""  # the version that its bytecode is for
    only_from: str = ""  # the index of a CPU-only torch
    own_files: tuple[str, ...] = ()

    @functools.cached_property
    def name(self) -> str:
        """Where the files came from is no part of it: the hashes say what they are."""
        pins = [(pin.name, pin.version, pin.sha256) for pin in self.pins]
        return f"{self.kind}-{key_of(RECIPE, self.kind, self.arch, self.python, pins, self.files)}"

    @property
    def estimated_size(self) -> int:
        """Bytes on disk. Programs and bytecode unpack to more than CUDA's libraries do."""
        download = sum(pin.size or 50_000_000 for pin in self.pins)
        return int(download * (1.7 if download > 2e9 else 3.8))


def of_cell(config: Config, cell: Cell, host: Arch) -> tuple[Layer, ...]:
    """From the bottom up, the most widely shared first. `host` is the machine that will run them."""
    stack = cell.stack
    heavy, rest = _split(cell.wheels.pins if cell.wheels else stack_pins(config, cell))
    index = config.torch_index if cell.arch == "x86_64" else ""
    if index:
        heavy = locks.pins(config, locks.need_cpu_torch(stack))
    own = cell.wheels.files if cell.wheels else ()
    torch_label = f"torch {stack.torch}{' (CPU only)' if index else ''} for {cell.arch}"
    stack_label = f"{cell.stack_name}{' with your wheel' if own else ''} for {cell.arch}"
    layers = [
        Layer("os", f"glibc for {host}", host, locks.pins(config, locks.need_os(host))),
        Layer("tools", f"tools for {host}", host, locks.pins(config, locks.need_tools(host))),
        python_layer(config, stack.python, cell.arch),
        Layer("torch", torch_label, cell.arch, heavy, python=stack.python, only_from=index),
        Layer("stack", stack_label, cell.arch, rest, python=stack.python, own_files=own),
        _harness_layer(stack.python),
    ]
    if cell.patch:
        changed = tuple((f"changed/{path}", data) for path, data in cell.patch if data is not None)
        deleted = tuple((f"deleted/{path}", b"") for path, data in cell.patch if data is None)
        layers.append(Layer("patch", "your patch", files=changed + deleted))
    return tuple(layers)


def stack_pins(config: Config, cell: Cell) -> tuple[Pin, ...]:
    return locks.pins(config, locks.need_stack(cell.stack_name, cell.stack, cell.arch))


def python_layer(config: Config, version: str, arch: Arch) -> Layer:
    pins = locks.pins(config, locks.need_python(version, arch))
    return Layer("python", f"Python {version} for {arch}", arch, pins, python=version)


@functools.cache
def harness_sources() -> dict[str, bytes]:
    """Read once, so that an edit during a run cannot split it between two harnesses."""
    files = read_tree(Path(harness.__file__).parent)
    return {
        path: data
        for path, data in files.items()
        if path.endswith(".py") and not path.startswith("suites/regressions/")
    }


@functools.cache
def _harness_layer(python: str) -> Layer:
    files = tuple((f"harness/{path}", data) for path, data in harness_sources().items())
    return Layer("harness", "the harness", files=files, python=python)


def _split(pins: tuple[Pin, ...]) -> tuple[tuple[Pin, ...], tuple[Pin, ...]]:
    """torch with the libraries that it links, all of which it pins itself, and the rest.

    triton and the CUDA bindings serve GPU kernels alone, and are left out.
    """
    heavy = tuple(
        pin for pin in pins if pin.name in ("torch", "torchvision") or pin.name.startswith("nvidia-")
    )
    rest = tuple(pin for pin in pins if pin not in heavy and not pin.name.startswith(("triton", "cuda-")))
    return heavy, rest
