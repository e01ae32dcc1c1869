"""The parts of TVM's scheduling API that moved when `tir` was split into `tirx` and `s_tir`."""

from __future__ import annotations

import importlib
from typing import Any

import tvm


def scheduling_package() -> Any:
    """The one with `Schedule` and `tensor_intrin`."""
    return importlib.import_module("tvm.s_tir" if hasattr(tvm, "tirx") else "tvm.tir")


def script_namespace() -> Any:
    """The `T` of TVMScript, and of a trace."""
    return importlib.import_module("tvm.script.tirx" if hasattr(tvm, "tirx") else "tvm.script.tir")


def scheduler_package(name: str) -> Any:
    """`meta_schedule` or `dlight`."""
    return importlib.import_module(f"tvm.s_tir.{name}" if hasattr(tvm, "tirx") else f"tvm.{name}")


def respelled(step: str) -> str:
    """A step of any version's trace, as this TVM spells it."""
    old, new = "sch.get_block(", "sch.get_sblock("
    is_new = hasattr(scheduling_package().Schedule, "get_sblock")
    return step.replace(old, new) if is_new else step.replace(new, old)


def block_named(schedule: Any, name: str) -> Any:
    return (schedule.get_sblock if hasattr(schedule, "get_sblock") else schedule.get_block)(name)
