"""What no cell reads, and is taken out of a layer once it is installed."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from pathlib import Path

OF_CONDA = (
    "conda-meta",
    "share/doc",
    "share/man",
    "share/info",
    "share/locale",
    "libexec/gcc/*/*/cc1obj*",
    "libexec/gcc/*/*/lto1",
    "lib/gcc/*/*/libstdc++*.a",
    "lib/gcc/*/*/lib*san.*",
    "lib/lib*san.*",
    "*/sysroot/usr/lib64/locale",
    "*/sysroot/usr/share",
)

OF_CONDA_TORCH = (
    "include",
    "share",
    "lib/*.a",
    "lib/cmake",
    "lib/libarcher*",
    "lib/libompd*",
    "lib/libprotoc.*",
    "lib/python*/site-packages/torch/include",
    "lib/python*/site-packages/torch/test",
    # MKL for clusters, for 64-bit indices, and for threading libraries that torch does not use.
    "lib/libmkl_blacs*",
    "lib/libmkl_cdft*",
    "lib/libmkl_scalapack*",
    "lib/libmkl_*ilp64*",
    "lib/libmkl_pgi*",
    "lib/libmkl_tbb*",
)

OF_WHEELS = (
    "bin",
    ".lock",
    # For building against CUDA or torch, and for TVM's GPU back ends.
    "torch/include",
    "torch/test",
    "nvidia/*/include",
    "nvidia/*/lib/*.a",
    "tvm/3rdparty/cutlass*",
    "tvm/3rdparty/flashinfer",
    "llvm/bin",  # TVM links the library beside it
    "onnxruntime/capi/libonnxruntime.so*",  # the C API: the Python module has its own copy
    "networkx/**/tests",
    "scipy/**/tests",
    "sympy/**/tests",
)


def remove(root: Path, patterns: Iterable[str]) -> None:
    for pattern in patterns:
        for path in list(root.glob(pattern)):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path, ignore_errors=True)  # one match may lie within another
            else:
                path.unlink()
