"""The length of SVE's vectors, which Linux keeps for each thread. Standard library only."""

from __future__ import annotations

import ctypes

_SET_LENGTH = 50  # prctl's PR_SVE_SET_VL
_GET_LENGTH = 51  # and PR_SVE_GET_VL
_BYTES = 0xFFFF  # of their answers, the rest of which is flags


def lengths_up_to(bits: int) -> list[int]:
    """Those that the architecture allows, the longest first."""
    return [each for each in (2048, 1024, 512, 256, 128) if each <= bits]


def vector_bits() -> int:
    """Of the calling thread. It is 0 without SVE."""
    answer: int = ctypes.CDLL(None).prctl(_GET_LENGTH, 0, 0, 0, 0)
    return 8 * (answer & _BYTES) if answer > 0 else 0


def set_vector_bits(bits: int) -> bool:
    """For the calling thread, and those that it starts later. False if the CPU has no such length."""
    answer: int = ctypes.CDLL(None).prctl(_SET_LENGTH, ctypes.c_ulong(bits // 8), 0, 0, 0)
    return answer > 0 and 8 * (answer & _BYTES) == bits
