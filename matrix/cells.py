"""Cells: a stack on an architecture, optionally with a CPU profile, and how they are selected."""

from __future__ import annotations

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from matrix.config import ARCHES, Arch, Config, Profile, Stack
from matrix.errors import UsageError, unknown
from matrix.locks import Pin


@dataclass(frozen=True)
class OwnWheels:
    """The user's build, in place of a stack's TVM."""

    files: tuple[str, ...]  # absolute paths
    pins: tuple[Pin, ...]  # the whole stack as resolved with these files, which are among them


@dataclass(frozen=True)
class Cell:
    stack_name: str
    stack: Stack
    arch: Arch
    profile_name: str = ""
    profile: Profile = Profile()
    patch: tuple[tuple[str, bytes | None], ...] = ()
    wheels: OwnWheels | None = None

    @property
    def id(self) -> str:
        return "-".join(filter(None, (self.stack_name, self.arch, self.profile_name)))

    def with_patch(self, files: Mapping[str, bytes | None]) -> Cell:
        """The cell with files of the tvm package, by relative path, replaced, added or (None) deleted."""
        return replace(self, patch=tuple(sorted(files.items())))

    def with_wheels(self, wheels: OwnWheels) -> Cell:
        return replace(self, wheels=wheels)

    def compiler(self) -> Cell:
        """The cell that compiles for this one in cross mode."""
        return Cell(self.stack_name, self.stack, "x86_64", patch=self.patch)


def declared(config: Config) -> list[Cell]:
    cells = []
    for name, stack in config.stacks.items():
        cells += [Cell(name, stack, arch) for arch in ARCHES]
        for profile_name, profile in config.profiles.items():
            if any(fnmatchcase(name, pattern) for pattern in profile.stacks):
                arches = [profile.arch] if profile.arch else ARCHES
                cells += [Cell(name, stack, arch, profile_name, profile) for arch in arches]
    return cells


def select(config: Config, patterns: Sequence[str]) -> list[Cell]:
    """The cells that any pattern matches, in the configuration's order."""
    cells = declared(config)
    patterns = patterns or config.default_cells
    for pattern in patterns:
        if not any(matches(cell, pattern) for cell in cells):
            if pattern in config.stacks:
                raise UsageError(f"{pattern!r} is a stack, not a cell. For its cells, use '{pattern}-*'.")
            raise unknown("cell", pattern, (cell.id for cell in cells))
    return [cell for cell in cells if any(matches(cell, pattern) for pattern in patterns)]


def matches(cell: Cell, pattern: str) -> bool:
    """A profile's cell has to be asked for: by a pattern that its plain cell does not match as well."""
    plain = f"{cell.stack_name}-{cell.arch}"
    return fnmatchcase(cell.id, pattern) and not (cell.profile_name and fnmatchcase(plain, pattern))


def arch_named(machine: str) -> Arch:
    """The architecture that `uname -m` or a Docker daemon reports."""
    if machine.lower() in ("x86_64", "amd64"):
        return "x86_64"
    if machine.lower() in ("aarch64", "arm64"):
        return "aarch64"
    raise UsageError(f"cells cannot run on a {machine} machine. Use an x86-64 or AArch64 one.")


def this_arch() -> Arch:
    return arch_named(platform.machine())
