"""Prints the cases below a folder that the last commit adds or changes, as paths for --case.

The folder's other cases belong to earlier fixes. The stack's TVM may not have those yet, and they would be
held against this one.
"""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from harness.casefiles import discovery, file_names
from harness.cases import CaseError
from harness.kinds import KINDS
from matrix.errors import UsageError


def changed_cases(folder: Path) -> list[Path]:
    if not folder.exists():
        raise UsageError(f"{folder}: no such folder. Give `cases` a path from the repository's root.")
    diff = ["git", "--literal-pathspecs", "diff", "--name-only", "-z", "HEAD^1", "HEAD", "--", str(folder)]
    changed = [Path(os.fsdecode(name)) for name in subprocess.check_output(diff).split(b"\0") if name]
    cases = discovery.discover(folder, KINDS) if changed else []
    touched = {case for file in changed for case in _owners(file, cases)}
    return [case.path for case in cases if case in touched]


def _owners(file: Path, cases: list[discovery.CaseFile]) -> list[discovery.CaseFile]:
    """The case that holds a file; else the one of its name, as x.onnx is for x.npz; else, for data, all
    those of the nearest folder above it that has any."""
    homes = {case.file.parent for case in cases}
    home = next((folder for folder in file.parents if folder in homes), None)
    beside = [case for case in cases if case.file.parent == home]
    return (
        [case for case in cases if file.is_relative_to(case.path)]
        or [case for case in beside if file.stem == discovery.stem(case.file)]
        or (beside if file.suffix.lower() in file_names.ARRAY_SUFFIXES else [])
    )


if __name__ == "__main__":
    try:
        print(*changed_cases(Path(sys.argv[1])), sep="\n")
    except (CaseError, UsageError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(UsageError.exit_code)
