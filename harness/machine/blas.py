"""Gets NumPy past a CPU that its OpenBLAS mistakes. Standard library only.

A virtual machine on Apple's M4 has SME without SVE, and hides the vendor. NumPy 2.4.6's OpenBLAS then picks
kernels that need SVE, and dies of SIGILL on import.
"""

from __future__ import annotations

import os
import signal

from harness.machine import cpu


def make_importable() -> str:
    """Returns what is wrong, if NumPy still cannot be imported."""
    if "sme" not in cpu.features() or "sve" in cpu.features():
        return ""
    os.environ["OPENBLAS_CORETYPE"] = "ARMV8"
    if not _importing_kills():
        return ""
    return (
        "its CPU has SME without SVE, and there NumPy's OpenBLAS dies of an illegal instruction on import. "
        "Pin another NumPy in the stack's packages, or use a virtual machine that hides SME."
    )


def _importing_kills() -> bool:
    if (pid := os.fork()) == 0:
        try:
            import numpy  # noqa: F401
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGILL
