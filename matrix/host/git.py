"""Calls git."""

from __future__ import annotations

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from matrix.errors import UsageError

# A hook or an alias that calls us has these set, for its own repository.
_OF_THE_CALLER = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_DIFF_OPTS")
SUBMODULE_MODE = "160000"


@dataclass(frozen=True)
class Entry:
    """What git's tree holds at a path: a mode, and the id of a blob or of a submodule's commit."""

    mode: str
    id: str


def entries(root: Path, commit: str, *paths: str) -> dict[str, Entry]:
    """What a commit holds at or below these paths, or everywhere. With no commit, what the index does."""
    listing = ("ls-tree", "-rz", commit) if commit else ("ls-files", "-z", "--stage")
    found = {}
    for line in filter(None, git(root, *listing, "--", *paths).split(b"\0")):
        described, _, path = line.partition(b"\t")
        fields = described.decode().split()
        found[os.fsdecode(path)] = Entry(fields[0], fields[2 if commit else 1])
    return found


def commit_named(root: Path, name: str) -> str:
    """Nothing if there is none."""
    return ask(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")


def ask(root: Path, *arguments: str) -> str:
    """git's answer, or nothing if it has none."""
    return git(root, *arguments, check=False).decode(errors="replace").strip()


def git(folder: Path, *arguments: str, check: bool = True, given: bytes = b"") -> bytes:
    done = call(folder, *arguments, given=given)
    if check and done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise UsageError(f"{folder}: git cannot read it: {said}\nGive --checkout a clone of TVM.")
    return b"" if done.returncode else done.stdout


def call(
    folder: Path, *arguments: str, given: bytes = b"", index: Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    """`index` is a file to use in place of the repository's index."""
    variables = environment() | ({"GIT_INDEX_FILE": str(index)} if index else {})
    command = ["git", "--literal-pathspecs", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, env=variables, input=given, capture_output=True)
    except FileNotFoundError:
        raise UsageError(
            "--checkout needs git, which is not installed. Install it, or use --patch."
        ) from None


def environment() -> dict[str, str]:
    """Ours, less what would aim git at another repository than that of the current folder."""
    return {name: value for name, value in os.environ.items() if name not in _OF_THE_CALLER}
