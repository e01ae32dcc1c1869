"""Notices when TVM's own tests are of another version than the TVM that they are about to run on."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import text
from harness.casefiles import test_files
from matrix.cells.cell import Cell
from matrix.sources import release
from matrix.workspace import Workspace


def mismatches(workspace: Workspace, specs: Sequence[str], cells: Sequence[Cell]) -> Iterator[str]:
    """A sentence for each stack whose release is not the one that the tests came with."""
    paths = [path for spec in specs if (path := Path(spec.partition("::")[0])).exists()]
    if not paths:
        return
    root = test_files.root_of(paths).folder
    package = root / "python" / "tvm"
    own = {path.relative_to(package).as_posix(): path.read_bytes() for path in package.rglob("*.py")}
    declared = _declared_version(root)
    for name, cell in {cell.stack_name: cell for cell in reversed(cells) if cell.tvm.is_release}.items():
        version = cell.stack.version
        how = ""
        if own:
            differing = release.differing(own, release.package(workspace.config, workspace.store, cell))
            how = f"whose python/tvm differs in {len(differing)} of {len(own)} files" if differing else ""
        elif declared not in ("", f"{version.major}.{version.minor}"):
            how = f"that says it is {declared}"
        if how:
            yield (
                f"{name} has TVM {version}, and the tests are of another version: they come from a checkout "
                f"{how}. They may fail for that alone. Check out that release's tag, or give --tree."
            )


def _declared_version(root: Path) -> str:
    """Of a copy of TVM's repository that lacks the package. It names the last version begun."""
    try:
        table = tomllib.loads(text.decode((root / "pyproject.toml").read_bytes()))
    except (OSError, ValueError):
        return ""
    project, from_git = table.get("project", {}), table.get("tool", {}).get("setuptools_scm", {})
    version = project.get("version") or from_git.get("fallback_version", "")
    return ".".join(str(version).split(".")[:2]) if project.get("name") in ("tvm", "apache-tvm") else ""
