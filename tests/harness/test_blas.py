"""No such CPU is to be had, and QEMU has no SME without SVE. So its features and its NumPy are made up."""

import subprocess
import sys

import pytest

from matrix import config

DYING = "import os, signal\nif {}:\n    os.kill(os.getpid(), signal.SIGILL)\n"
CHECK = """
import sys
from harness.machine import blas, cpu
sys.path.insert(0, sys.argv[1])
cpu.features = lambda: frozenset(sys.argv[2:])
print(blas.make_importable())
"""


@pytest.mark.parametrize(
    ("features", "dies", "named"),
    [
        (["sme"], "True", True),
        (["sme"], "os.environ.get('OPENBLAS_CORETYPE') != 'ARMV8'", False),
        (["sme", "sve"], "True", False),
    ],
)
def test_a_numpy_that_dies_of_sme_without_sve_is_steered_or_named(tmp_path, features, dies, named):
    (tmp_path / "numpy.py").write_text(DYING.format(dies))
    command = [sys.executable, "-c", CHECK, tmp_path, *features]
    said = subprocess.check_output(command, cwd=config.PACKAGE.parent, text=True)
    assert ("SME without SVE" in said) is named
