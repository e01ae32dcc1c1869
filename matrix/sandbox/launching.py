"""The host's side of the sandbox: how to start a supervisor, and whether this machine can have one."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import landlockpy

from harness import messages
from matrix.sandbox.policy import SandboxPolicy
from matrix.sandbox.restrictions import OLDEST_ABI

_PROJECT = Path(__file__).parents[2]


def supervisor_command(reports: int) -> list[str]:
    """`reports` is a descriptor that it must inherit. Its order goes to its standard input."""
    return [sys.executable, "-SP", "-m", "matrix.sandbox.supervisor", str(reports)]


def supervisor_environment() -> dict[str, str]:
    """It imports from where we do. None of this reaches the command."""
    folders = (str(Path(folder).absolute()) for folder in (*sys.path, str(_PROJECT)))
    return {**os.environ, "PYTHONPATH": os.pathsep.join(folders)}


def order(policy: SandboxPolicy, command: Sequence[str], environment: Mapping[str, str]) -> bytes:
    return messages.pack([policy, command, environment])


@functools.cache
def obstacle() -> str:
    """Why this machine cannot confine, if it cannot. A container or a security module may forbid what the
    kernel has, so a shell is started in the sandbox to find out."""
    try:
        abi = landlockpy.abi_version()
    except OSError as error:
        return f"Landlock is forbidden ({error.strerror})"
    if not abi:
        return "the kernel has no Landlock, or has it turned off"
    if abi < OLDEST_ABI:
        return "the kernel's Landlock is older than that of Linux 5.19"
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as reports:
        trial = subprocess.run(
            supervisor_command(reports.fileno()),
            input=order(SandboxPolicy(scratch), ["/bin/sh", "-c", ": > trial"], {}),
            env=supervisor_environment(),
            cwd=scratch,
            pass_fds=[reports.fileno()],
            capture_output=True,
        )
    said = trial.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return f"a trial of the sandbox failed ({said or trial.returncode})" if trial.returncode else ""
