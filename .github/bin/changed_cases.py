"""Prints the cases below a folder that the last commit adds or changes, as paths for --case.

The folder's other cases belong to earlier fixes. The stack's TVM may not have those yet, and they would be
held against this one.
"""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from matrix.casefiles import discovery
from matrix.errors import UsageError


def changed_cases(folder: Path) -> list[Path]:
    if not folder.exists():
        raise UsageError(f"{folder}: no such folder. Give `cases` a path from the repository's root.")
    diff = ["git", "--literal-pathspecs", "diff", "--name-only", "-z", "HEAD^1", "HEAD", "--", str(folder)]
    changed = [Path(os.fsdecode(name)) for name in subprocess.check_output(diff).split(b"\0") if name]
    cases = discovery.discover(folder) if changed else []
    touched = {case for file in changed for case in _owners(file, cases)}
    return [case.path for case in cases if case in touched]


def _owners(file: Path, cases: list[discovery.CaseFile]) -> list[discovery.CaseFile]:
    """The case that holds a file; else the one of its name, as x.onnx is for x.npz; else, for data, all
    those beside it."""
    beside = [case for case in cases if file.parent == case.file.parent]
    return (
        [case for case in cases if file.is_relative_to(case.path)]
        or [case for case in beside if file.stem == discovery.stem(case.file)]
        or (beside if file.suffix in (".npz", ".npy", ".pb") else [])
    )


if __name__ == "__main__":
    try:
        print(*changed_cases(Path(sys.argv[1])), sep="\n")
    except UsageError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
