"""Lets an emulated Python start AArch64 programs: another Python, or what a test has compiled.

The kernel cannot run them without binfmt_misc, and QEMU can only take over every program, the native compiler
included. So the choice is made here. What a shell or another native program starts is beyond reach.
"""

# Every Python of a cell imports this, and pathlib is slow to import under QEMU.
# ruff: noqa: PTH113, PTH118, PTH123

from __future__ import annotations

import _posixsubprocess
import os
from collections.abc import Callable, Sequence
from typing import Any

VARIABLE = "TVM_MATRIX_EMULATOR"
_ELF, _AARCH64 = b"\x7fELF", (183).to_bytes(2, "little")


def start() -> None:
    """Called by `sitecustomize`, before `subprocess` takes these functions."""
    if VARIABLE not in os.environ:
        return
    # As options, since a child may be given an environment of its own.
    qemu = [os.environ[VARIABLE], "-L", os.environ["QEMU_LD_PREFIX"], "-cpu", os.environ["QEMU_CPU"]]
    fork_exec = _posixsubprocess.fork_exec

    def through_qemu(program: Any, arguments: Sequence[Any]) -> list[Any]:
        return [*qemu, "-0", arguments[0], program, *arguments[1:]]

    def emulating(execute: Callable[..., Any]) -> Callable[..., Any]:
        def call(program: Any, arguments: Sequence[Any], *rest: Any, **options: Any) -> Any:
            if _is_for_aarch64(program):
                program, arguments = qemu[0], through_qemu(program, arguments)
            return execute(program, arguments, *rest, **options)

        return call

    def emulating_fork_exec(
        arguments: Any, candidates: Any, close: Any, kept: Any, cwd: Any, *rest: Any
    ) -> int:
        folder = os.fsencode(cwd or "")
        found = next((path for path in candidates if os.access(os.path.join(folder, path), os.X_OK)), None)
        if found and _is_for_aarch64(os.path.join(folder, found)):
            arguments, candidates = through_qemu(found, arguments), [os.fsencode(qemu[0])]
        return fork_exec(arguments, candidates, close, kept, cwd, *rest)

    _posixsubprocess.fork_exec = emulating_fork_exec
    for name in ("execv", "execve", "posix_spawn"):
        setattr(os, name, emulating(getattr(os, name)))


def _is_for_aarch64(program: Any) -> bool:
    if isinstance(program, int) or not (os.path.isfile(program) and os.access(program, os.R_OK | os.X_OK)):
        return False
    with open(program, "rb") as file:
        header = file.read(20)
    return header.startswith(_ELF) and header[18:] == _AARCH64
