"""Finds test files as pytest would, and reads each with what it needs. The host runs none of them."""

from __future__ import annotations

import configparser
import os
import shlex
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from harness import text
from harness.casefiles import companions, limits
from harness.casefiles.folders import normalised
from harness.cases import CaseError, Files

# In pytest's order, with the section that makes each a configuration. The first four need none.
CONFIGURATIONS = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
_DEFAULTS = {
    "python_files": "test_*.py *_test.py",
    "norecursedirs": "*.egg .* _darcs build CVS dist node_modules venv {arch}",
    "pythonpath": "",
}


@dataclass(frozen=True)
class Root:
    """pytest's root folder, from which the tests' ids count."""

    folder: Path
    ini: str = ""  # the name of its configuration file
    settings: dict[str, Any] = field(default_factory=dict, compare=False)

    def setting(self, name: str) -> list[str]:
        value = self.settings.get(name, _DEFAULTS[name])
        return shlex.split(value) if isinstance(value, str) else list(value)

    def is_test_file(self, file: Path) -> bool:
        return any(fnmatch(file.name, pattern) for pattern in self.setting("python_files"))


def absolute(path: Path) -> Path:
    return normalised(path.absolute())


def root_at(folder: Path) -> Root:
    for name in CONFIGURATIONS:
        if (settings := _settings(folder / name)) is not None:
            return Root(folder, name, settings)
    return Root(folder)


def root_of(paths: Sequence[Path]) -> Root:
    common = Path(
        os.path.commonpath([path if path.is_dir() else path.parent for path in map(absolute, paths)])
    )
    above = [common, *common.parents]
    for folder in above:
        if (root := root_at(folder)).ini:
            return root
    for name in ("pyproject.toml", "setup.py"):
        if project := next((folder for folder in above if (folder / name).is_file()), None):
            return Root(project)
    with_ours = Path(os.path.commonpath([common, Path.cwd()]))
    # The ids are posted, so they must not spell the name of the user's home.
    spells_home = Path.home().resolve() in (folder.resolve() for folder in above[: above.index(with_ours)])
    return Root(common if with_ours == with_ours.parent or spells_home else with_ours)


def find(path: Path, root: Root) -> list[Path]:
    """A file is taken whatever its name."""
    if not path.is_dir():
        if not os.path.lexists(path):
            raise CaseError(f"{path}: no such file or folder. Give --tests a test file, or a folder of them.")
        if path.suffix != ".py":
            raise CaseError(f"{path}: this is not Python. Give --tests a test file, or a folder of them.")
        return [path]
    found: list[Path] = []
    for folder, folders, names in os.walk(path):
        skipped = [*root.setting("norecursedirs"), "__pycache__"]
        folders[:] = [name for name in folders if not any(fnmatch(name, pattern) for pattern in skipped)]
        found += filter(root.is_test_file, (Path(folder, name) for name in names if name.endswith(".py")))
    if not found:
        names_like = " or ".join(root.setting("python_files"))
        raise CaseError(
            f"{path}: the folder holds no file named like {names_like}. Give --tests the file itself."
        )
    return sorted(found)


def needed_by(file: Path, root: Root) -> Files:
    """A test file with all that it needs, by their paths from the root."""
    file = absolute(file)
    folders = [folder for folder in file.parents if folder.is_relative_to(root.folder)]
    implied = [folder / name for folder in folders for name in ("conftest.py", "__init__.py")]
    # A checkout's own tvm package must not displace the cell's.
    search = [root.folder / name for name in root.setting("pythonpath")]
    search = [folder for folder in (*folders, *search) if not (folder / "tvm").is_dir()]
    with limits.reading(file):
        sources = {path: path.read_bytes() for path in [file, *filter(Path.is_file, implied)]}
        found = companions.gather(sources, search, root.folder)
        if root.ini:
            found[root.folder / root.ini] = (root.folder / root.ini).read_bytes()
    for path in found:  # a pull request's link could otherwise hand any file of the user's to its test
        if not path.resolve().is_relative_to(root.folder.resolve()):
            raise CaseError(
                f"{path}: it is a link that leads out of {root.folder}, and a test may read only its own "
                "files. If you trust it, put a copy of the file in the link's place."
            )
    return {path.relative_to(root.folder).as_posix(): data for path, data in found.items()}


def _settings(file: Path) -> dict[str, Any] | None:
    """None unless the file configures pytest."""
    if not file.is_file():
        return None
    section = CONFIGURATIONS[file.name]
    try:
        content = text.decode(file.read_bytes())
        if file.suffix == ".toml":
            table: Any = tomllib.loads(content)
            for key in section.split("."):
                table = (table or {}).get(key)
            settings = None if table is None else dict(table.get("ini_options", table))
        else:
            parser = configparser.RawConfigParser(strict=False)
            parser.read_string(content)
            settings = dict(parser[section]) if parser.has_section(section) else None
    except (ValueError, configparser.Error) as error:
        raise CaseError(f"{file}: pytest's configuration cannot be read: {error}. Correct it.") from None
    return {} if settings is None and "pytest" in file.name else settings
