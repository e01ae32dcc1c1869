"""`python -m tests.line_coverage COMMAND...` runs a command, and reports the lines that it did not reach."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import coverage

from matrix.config import cache_folder
from tests.line_coverage.measurement import Measurement

ROOT = Path(__file__).parents[2]


def cache_without_cases(folder):
    """The code that freezes a case runs only if the cache lacks that case."""
    (cache_folder() / "layers").mkdir(parents=True, exist_ok=True)
    (folder / "layers").symlink_to(cache_folder() / "layers")
    return str(folder)


def main():
    report = coverage.Coverage()
    report.erase()
    with tempfile.TemporaryDirectory() as probes, tempfile.TemporaryDirectory() as cache:
        measurement = Measurement(ROOT, Path(probes))
        variables = {"PYTHONPATH": probes, "TVM_MATRIX_CACHE": cache_without_cases(Path(cache))}
        code = subprocess.call(sys.argv[1:], env=os.environ | variables)
        report.get_data().add_lines(measurement.reached_lines())
    report.report()
    report.html_report()
    return code


sys.exit(main())
