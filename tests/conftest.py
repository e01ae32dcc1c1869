import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests import costs, forked_commands

_SCRATCH = pytest.StashKey[str]()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Each group of tests has one process, and so shares its fixtures."""
    for item in items:
        costs.mark(item)
    groups = {item: _group_of(item) for item in items}
    for item, group in groups.items():
        item.add_marker(pytest.mark.xdist_group(group))
    if hasattr(config, "workerinput"):  # the longest first, so that the processes end together
        slow = {group for item, group in groups.items() if "cells" in costs.of(item)}
        items.sort(key=lambda item: (groups[item] != "daemon", groups[item] not in slow))


def _group_of(item):
    """Its file, unless it uses a slow fixture that several files share."""
    if "daemon" in costs.of(item):
        return "daemon"
    return "frozen-suites" if "facts" in item.fixturenames else item.nodeid.split("::")[0]


def pytest_collection_finish(session):
    if any({"cli", "new_cli"} & set(item.fixturenames) for item in session.items):
        forked_commands.SERVER.start()


def pytest_configure(config):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of commands compiles the project
    scratch = tempfile.TemporaryDirectory(prefix="tvm-matrix-tests-", ignore_cleanup_errors=True)
    config.stash[_SCRATCH] = scratch.name
    config.add_cleanup(scratch.cleanup)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """A hook, since the fixtures that outlive a test are set up before any of its own."""
    costs.ALLOWANCE.begin(item, Path(tempfile.mkdtemp(dir=item.config.stash[_SCRATCH])))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    finally:
        costs.ALLOWANCE.check()


@dataclass
class Finished:
    code: int
    text: str  # standard output and error
    out: Path

    @property
    def results(self):
        """By case and cell."""
        found = json.loads((self.out / "results.json").read_text())["results"]
        return {(result["case"], result["cell"]): result for result in found}


class Command:
    """tvm-matrix in a folder of its own, with no cached result."""

    def __init__(self, folder):
        self.folder = folder
        self.cache = costs.ALLOWANCE.new_cache(folder / "cache")
        self.environment = os.environ | {"TVM_MATRIX_CACHE": str(self.cache), "COLUMNS": "200"}

    def start(self, *arguments):
        """In a new Python, which a call spares itself."""
        return subprocess.Popen(
            [sys.executable, "-m", "matrix", *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="backslashreplace",
        )

    def finish(self, process):
        try:
            text = process.communicate()[0]
        finally:
            process.kill()  # if the test's time is up
        return self._finished(process.args, process.returncode, text)

    def __call__(self, *arguments):
        if not forked_commands.SERVER.serves(self.environment):
            return self.finish(self.start(*arguments))
        words = list(map(str, arguments))
        return self._finished(words, *forked_commands.SERVER.run(words, self.folder, self.environment))

    def _finished(self, words, code, text):
        out = words[words.index("--out") + 1] if "--out" in words else "out"
        return Finished(code, text, self.folder / out)


@pytest.fixture
def cli(tmp_path):
    return Command(tmp_path)


@pytest.fixture(scope="session")
def new_cli(tmp_path_factory):
    """Makes commands for fixtures that outlive a test."""
    return lambda: Command(tmp_path_factory.mktemp("command"))


@pytest.fixture(scope="session")
def program():
    """Finds a program on the path. Where it is missing the test is skipped, or fails in CI."""

    def find(name):
        path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
        if not path:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find
