"""A host that can run no program of a cell. It is Linux all the same: macOS itself is not to be had."""

import json
import subprocess
import sys

import pytest

from tests.edits import write_diff
from tests.system.test_docker import NATIVE
from tests.verify.test_command import DIVISOR, DIVISOR_BUG

# The layers cannot be executed, and what only Linux has is gone.
FORBIDDING = 'mount --bind "$LAYERS" "$LAYERS"; mount -o remount,bind,noexec "$LAYERS"; exec "$@"'
AS_ON_MACOS = """
import ctypes.util, os, resource, sys  # Debian leaves out what ctypes would import on macOS
import docker, matrix.cli, matrix.commands.doctor, matrix.commands.verify

def refuse_proc(event, arguments):
    if event == "open" and str(arguments[0]).startswith(("/proc", "/sys")):
        raise FileNotFoundError(arguments[0])

sys.addaudithook(refuse_proc)
del os.sched_getaffinity, resource.prlimit
sys.platform = "darwin"
matrix.cli.main()
"""


@pytest.fixture
def elsewhere(cli, dockerd):
    def run(*arguments):
        variables = {"DOCKER_HOST": dockerd.host, "LAYERS": str((cli.cache / "layers").resolve())}
        command = ["unshare", "--mount", "sh", "-ec", FORBIDDING, "sh", sys.executable, "-c", AS_ON_MACOS]
        return subprocess.run(
            [*command, *arguments],
            cwd=cli.folder,
            env=cli.environment | variables,
            capture_output=True,
            text=True,
        )

    return run


def test_a_torch_case_is_frozen_and_its_fix_verified_through_docker_alone(elsewhere, cli):
    change = ("--patch", write_diff(cli.folder, "tvm27", DIVISOR))
    done = elsewhere(
        "verify", f"--cell={NATIVE}", *change, "--case", DIVISOR_BUG, "--no-cache", "--neighbours=0"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    [result] = json.loads((cli.folder / "out/verdict.json").read_text())["results"]
    assert (result["before"], result["after"]) == ("wrong-value", "pass")


def test_it_is_told_that_only_docker_will_do(elsewhere):
    refused, doctor = elsewhere("build", "--engine=local"), elsewhere("doctor")
    assert (refused.returncode, "cells need a Docker daemon here" in refused.stderr) == (2, True), (
        refused.stderr
    )
    assert (doctor.returncode, "cells run only in Docker" in doctor.stdout) == (0, True), doctor.stdout
