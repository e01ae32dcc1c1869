"""Gets NumPy past a CPU that its OpenBLAS mistakes. Standard library only.

A virtual machine on Apple's M4 has SME without SVE, and hides the vendor. NumPy 2.4.6's OpenBLAS then picks
kernels that need SVE, and dies of SIGILL on import.
"""

from __future__ import annotations

import importlib
import os
import signal

from harness.machine import cpu, process_tree


def make_importable() -> str:
    """Returns what is wrong, if NumPy still cannot be imported."""
    if "sme" not in cpu.features() or "sve" in cpu.features():
        return ""
    os.environ["OPENBLAS_CORETYPE"] = "ARMV8"
    if process_tree.exit_code_in_fork(lambda: importlib.import_module("numpy")) != -signal.SIGILL:
        return ""
    return (
        "its CPU has SME without SVE, and there NumPy's OpenBLAS dies of an illegal instruction on import. "
        "Pin another NumPy in the stack's packages, or use a virtual machine that hides SME."
    )
