"""The CPU that this process runs on, real or emulated. Standard library only."""

from __future__ import annotations

import functools
from pathlib import Path

_ARM_PARTS = {"0xd0c": "Neoverse N1", "0xd49": "Neoverse N2", "0xd40": "Neoverse V1", "0xd4f": "Neoverse V2"}


def model() -> str:
    info = _first_processor()
    if part := info.get("CPU part"):
        known = _ARM_PARTS.get(part) if info.get("CPU implementer") == "0x41" else None
        return known or f"Arm implementer {info.get('CPU implementer')}, part {part}"
    return info.get("model name", "unknown")


def features() -> frozenset[str]:
    info = _first_processor()
    return frozenset((info.get("flags") or info.get("Features", "")).split())


@functools.cache
def _first_processor() -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
