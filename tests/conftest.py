import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from matrix.config import cache_folder


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a process, and so its fixtures. All that need a Docker daemon share one."""
    for item in items:
        needs_daemon = item.path.name in ("test_blame.py", "test_docker.py", "test_faults.py")
        item.add_marker(pytest.mark.xdist_group("daemon" if needs_daemon else item.path.stem))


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
    """tvm-matrix in a folder of its own. Layers and frozen cases come from the real cache, and are added to
    it, so that they are built once; results do not."""

    def __init__(self, folder):
        self.folder = folder
        self.cache = folder / "cache"
        self.cache.mkdir(parents=True)
        for name in ("layers", "cases"):
            (cache_folder() / name).mkdir(parents=True, exist_ok=True)
            (self.cache / name).symlink_to(cache_folder() / name)
        self.environment = os.environ | {"TVM_MATRIX_CACHE": str(self.cache), "COLUMNS": "200"}

    def start(self, *arguments):
        return subprocess.Popen(
            [sys.executable, "-m", "matrix", *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def finish(self, process):
        text = process.communicate(timeout=1800)[0]
        words = process.args
        return Finished(
            process.returncode,
            text,
            self.folder / (words[words.index("--out") + 1] if "--out" in words else "out"),
        )

    def __call__(self, *arguments):
        return self.finish(self.start(*arguments))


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
