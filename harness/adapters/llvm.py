"""What Relay and Relax share: the llvm target, and carrying a compiled library to another cell."""

from __future__ import annotations

import functools
import os
import platform
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import tvm

from harness.protocol import Settings


def target(settings: Settings) -> Any:
    """Plain `llvm`, as users write it, unless a profile names a CPU or the kernel is for another machine."""
    fields = {"kind": "llvm"}
    if settings.target_arch != platform.machine():
        fields["mtriple"] = f"{settings.target_arch}-unknown-linux-gnu"
    if settings.mcpu:
        # TVM only logs an unknown CPU, and then compiles for the generic one.
        known = tvm.target.codegen.llvm_get_cpu_archlist(tvm.target.Target(fields))
        if settings.mcpu not in map(str, known):
            raise ValueError(f"LLVM knows no {settings.target_arch} CPU named {settings.mcpu!r}")
        fields["mcpu"] = settings.mcpu
    return tvm.target.Target(fields)


def save(module: Any, arch: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "library.so")
        module.export_library(str(path), fcompile=functools.partial(_link, arch), workspace_dir=folder)
        return path.read_bytes()


def restore(data: bytes) -> Any:
    with tempfile.NamedTemporaryFile(suffix=".so") as file:  # a new name each time: dlopen remembers names
        file.write(data)
        file.flush()
        return tvm.runtime.load_module(file.name)


class LinkError(Exception):
    """Our linker failed, which is not TVM's fault."""


def _link(arch: str, output: str, files: list[str], options: tuple[str, ...] = ()) -> None:
    """Objects go straight to ld, which takes a tenth of the compiler driver's time."""
    prefix = f"{Path(os.environ['CXX']).parent}/{arch}-conda-linux-gnu-"
    if all(name.endswith(".o") for name in files):
        command = [prefix + "ld", "-shared", "-o", output, *files, _libgcc(prefix)]
    else:
        command = [prefix + "g++", "-shared", "-fPIC", "-o", output, *files, *options]
    linked = subprocess.run(command, capture_output=True, text=True, check=False)
    if linked.returncode:
        raise LinkError(linked.stderr)


@functools.cache
def _libgcc(prefix: str) -> str:
    return subprocess.check_output([prefix + "g++", "-print-libgcc-file-name"], text=True).strip()
