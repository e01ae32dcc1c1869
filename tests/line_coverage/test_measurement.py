import subprocess
import sys

from tests.line_coverage.measurement import Measurement

SOURCE = '''\
"""Still the docstring."""
from __future__ import annotations
import os, sys
assert __doc__ == "Still the docstring."
sys.settrace(None)
def uncalled():
    return 1
try:
    if os.fork() == 0:
        os.kill(os.getpid(), 9)
        print("never")
except OSError:
    raise
os.wait()
"A statement, though a string."
'''


def test_a_killed_fork_of_a_copy_marks_the_lines_of_the_original(tmp_path):
    original, copy, shared = (tmp_path / name for name in ("original", "copy", "shared"))
    for root in (original, copy):
        (root / "harness").mkdir(parents=True)
        (root / "harness/__init__.py").write_text(SOURCE)
    shared.mkdir()
    measurement = Measurement(original, shared)
    subprocess.run([sys.executable, "-c", "import harness"], cwd=copy, env={"PYTHONPATH": shared}, check=True)
    assert measurement.reached_lines() == {
        str(original / "harness/__init__.py"): [2, 3, 4, 5, 6, 8, 9, 10, 14, 15]
    }
