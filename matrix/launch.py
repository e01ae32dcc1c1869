"""The command and environment that start a cell's Python. Both engines use the same, in other folders."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath, PurePosixPath

from matrix.cells import Cell
from matrix.config import Arch
from matrix.layers import Layer

_LOADERS: dict[Arch, str] = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}
_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TVM_NUM_THREADS")


@dataclass(frozen=True)
class Launch:
    python: tuple[str, ...]
    environment: dict[str, str]


def of_cell(
    cell: Cell, host: Arch, layers: Sequence[Layer], place: Callable[[Layer], PurePath], tmp: str
) -> Launch:
    root = {layer.kind: place(layer) for layer in layers}
    environment = {
        "PATH": str(root["tools"] / "bin"),
        "CXX": str(root["tools"] / "bin" / f"{cell.arch}-conda-linux-gnu-g++"),
        "PYTHONPATH": ":".join(str(root[kind]) for kind in ("harness", "stack", "torch")),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONNOUSERSITE": "1",
        "PYTHONSAFEPATH": "1",
        "PYTHONUTF8": "1",
        "HOME": tmp,
        "TMPDIR": tmp,
        "USER": "tvm-matrix",
        "TOPHUB_LOCATION": "NONE",  # or Relay tries to download tuning logs at each build
        **dict.fromkeys(_THREADS, "1"),  # one order of summation, and a process that can fork
    }
    if "patch" in root:
        environment["TVM_MATRIX_PATCH"] = str(root["patch"])
    python = python_command(root["python"], cell.stack.python, cell.arch)
    if cell.arch == host:
        return Launch(python, environment)
    environment |= {
        "QEMU_LD_PREFIX": str(root["python"] / sysroot(cell.arch)),
        "QEMU_CPU": cell.profile.qemu_cpu,
        "QEMU_TB_SIZE": "1024",  # LLVM overflows the default buffer, and is then translated for every case
    }
    qemu = root["tools"] / "bin" / f"qemu-execve-{cell.arch}"
    return Launch((str(qemu), *python), environment)


def python_command(root: PurePath, version: str, arch: Arch) -> tuple[str, ...]:
    """Started through the layer's own loader, so that libm and libstdc++ are the pinned ones everywhere."""
    glibc = root / sysroot(arch) / "lib64"
    libraries = f"{glibc}:{root / 'lib'}"
    return str(glibc / _LOADERS[arch]), "--library-path", libraries, str(root / "bin" / f"python{version}")


def sysroot(arch: Arch) -> str:
    return f"{arch}-conda-linux-gnu/sysroot"


def in_image(layer: Layer) -> PurePosixPath:
    return PurePosixPath("/" if layer.kind == "os" else f"/opt/tvm-matrix/{layer.kind}")
