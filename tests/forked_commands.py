"""Runs tvm-matrix in a fork of a server that has imported it, since most of a short command is its imports.

The fork is a process of its own, with the command's folder, environment and output.
"""

import multiprocessing
import multiprocessing.forkserver
import os
import sys
import tempfile

from matrix import cli

_PRELOADED = [
    __name__,
    "matrix.commands.run",
    "matrix.commands.verify",
    "matrix.engines.docker",
    "matrix.engines.local",
    "harness.kinds.onnx.reading.onnx_files",
    "jinja2",
]
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_")  # how the names of such variables begin
_CONTEXT = multiprocessing.get_context("forkserver")


def _read_at_start(environment):
    return {name: value for name, value in environment.items() if name.startswith(_READ_AT_START)}


class ForkServer:
    def __init__(self):
        self._variables = None

    def start(self):
        """Comes before any test, so that none leaves its environment in the server."""
        self._variables = _read_at_start(os.environ)
        _CONTEXT.set_forkserver_preload(_PRELOADED)
        multiprocessing.forkserver.ensure_running()

    def serves(self, environment):
        return _read_at_start(environment) == self._variables

    def run(self, arguments, folder, environment):
        """Returns the exit code, and the standard output and error as one text."""
        with tempfile.NamedTemporaryFile("r", errors="backslashreplace") as output:
            process = _CONTEXT.Process(target=_become, args=(arguments, folder, environment, output.name))
            process.start()
            try:
                process.join()
            finally:
                process.kill()  # if the test's time is up
            return process.exitcode, output.read()


def _become(arguments, folder, environment, output):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    file = os.open(output, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(file, stream.fileno())
    sys.argv = ["tvm-matrix", *arguments]
    cli.main()


SERVER = ForkServer()
