"""The command and environment that start a cell's Python. Both engines use the same, in other folders."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import PurePath, PurePosixPath

from harness.machine import emulation
from matrix.cells.cell import Cell
from matrix.cells.interpreter import Interpreter, Launch
from matrix.cells.layer import Layer
from matrix.config import Arch

LOADERS: dict[Arch, str] = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}
_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TVM_NUM_THREADS")


def of_cell(
    cell: Cell, host: Arch, layers: Sequence[Layer], place: Callable[[Layer], PurePath], tmp: str
) -> Launch:
    root = {layer.kind: place(layer) for layer in layers}
    optional = [layer for layer in layers if layer.kind in cell.optional]
    packages = ["harness", "stack", *(layer.kind for layer in optional if layer.python)]
    programs = ["compilers", *(layer.kind for layer in optional if not layer.python), "tools"]
    environment = {
        "PATH": ":".join(str(root[kind] / "bin") for kind in programs if kind in root),
        "CXX": str(root["tools"] / "bin" / f"{cell.arch}-conda-linux-gnu-g++"),
        "PYTHONPATH": ":".join(str(root[kind]) for kind in packages),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONNOUSERSITE": "1",
        "PYTHONSAFEPATH": "1",
        "PYTHONUTF8": "1",
        "HOME": tmp,
        "TMPDIR": tmp,
        "USER": "tvm-matrix",
        "TOPHUB_LOCATION": "NONE",  # or Relay tries to download tuning logs at each build
        # Or ONNX Runtime's import starts a thread, and QEMU then aborts when a forked child starts one.
        "ORT_DISABLE_TELEMETRY": "1",
        "ONEDNN_JIT_PROFILE": "0",  # or torch on AArch64 writes a map for perf into /tmp, outside its cell
        **dict.fromkeys(_THREADS, "1"),  # one order of summation, and a process that can fork
    }
    emulator: tuple[str, ...] = ()
    if cell.arch != host:
        emulator = (str(root["tools"] / "bin" / f"qemu-execve-{cell.arch}"),)
        environment |= {
            emulation.VARIABLE: emulator[0],
            "LD_LIBRARY_PATH": str(root["python"] / "lib"),  # libstdc++, for a program that a test compiles
            "QEMU_LD_PREFIX": str(root["python"] / sysroot(cell.arch)),
            "QEMU_CPU": cell.profile.qemu_cpu,
            "QEMU_TB_SIZE": "1024",  # LLVM overflows the default, and is then translated for every case
        }
    python = pinned_interpreter(root["python"], cell.stack.python, cell.arch)
    return cell.tvm.launch(Launch(python, environment, emulator), root)


def pinned_interpreter(root: PurePath, version: str, arch: Arch) -> Interpreter:
    """With the layer's own loader, so that libm and libstdc++ are the pinned ones everywhere."""
    loader = root / sysroot(arch) / "lib64" / LOADERS[arch]
    return Interpreter(str(root / "bin" / f"python{version}"), str(loader), (str(root / "lib"),))


def sysroot(arch: Arch) -> str:
    return f"{arch}-conda-linux-gnu/sysroot"


def in_image(layer: Layer) -> PurePosixPath:
    return PurePosixPath("/" if layer.kind == "os" else f"/opt/tvm-matrix/{layer.kind}")
