"""The user's own builds of TVM, and the stack that each of them needs.

A portable wheel is installed. One that needs the machine that built it is taken as a tree.

torch, onnx and ONNX Runtime stay as they are, and so does every other pin that fits. The change's hash is the
SHA-256 of the wheel, or for several that of their sorted hashes.
"""

from __future__ import annotations

import hashlib
import importlib.metadata
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version

from matrix.cells import layers
from matrix.cells.cell import Cell
from matrix.cells.locks import GLIBC
from matrix.config import ARCHES, FFI, Arch, Config
from matrix.errors import UsageError
from matrix.sources import Tree, TvmSource, Wheels
from matrix.sources.tree import layout, snapshot
from matrix.workspace import Workspace


@dataclass(frozen=True)
class Wheel:
    """One file that --wheel names."""

    path: Path
    name: str
    arches: tuple[Arch, ...]
    holds_tvm: bool  # else it is something that the build needs, such as the user's own tvm-ffi
    sha256: str
    tags: frozenset[Tag]

    def is_portable_to(self, cell: Cell) -> bool:
        """Whether its name promises that it needs only the cell's glibc, and takes the cell's Python."""
        python = f"cp{cell.stack.python.replace('.', '')}"
        return any(
            _is_portable(tag.platform) and (tag.abi == "none" or tag.interpreter == python)
            for tag in self.tags
        )


def read(path: Path) -> Wheel:
    try:
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        name, _, _, tags = parse_wheel_filename(path.name)
        with zipfile.ZipFile(path) as archive:
            holds_tvm = "tvm/__init__.py" in archive.namelist()
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Give --wheel a .whl file.") from None
    except InvalidWheelFilename as error:
        raise UsageError(f"{path}: {error}. Keep the name that the build gave the wheel.") from None
    except zipfile.BadZipFile:
        raise UsageError(f"{path}: it is truncated, or is not a wheel. Build or download it again.") from None
    arches = tuple(arch for arch in ARCHES if any(_runs_on(tag.platform, arch) for tag in tags))
    if not arches:
        raise UsageError(
            f"{path}: it is built for {', '.join(sorted({tag.platform for tag in tags}))}. Cells are Linux "
            "with glibc, on x86-64 or AArch64, so build it for one of those."
        )
    return Wheel(path.absolute(), name, arches, holds_tvm, sha256, tags)


def for_cell(wheels: Sequence[Wheel], cell: Cell) -> list[Wheel]:
    """The wheels of a cell's architecture, TVM's first."""
    fitting = sorted(
        (wheel for wheel in wheels if cell.arch in wheel.arches), key=lambda wheel: not wheel.holds_tvm
    )
    if not any(wheel.holds_tvm for wheel in fitting):
        raise UsageError(
            f"no wheel holds the tvm package for {cell.id}. Add a --wheel for {cell.arch}, "
            "or leave that cell out with --cell."
        )
    for index, wheel in enumerate(fitting):
        for other in fitting[:index]:
            if wheel.name == other.name or wheel.holds_tvm:
                raise UsageError(f"{other.path} and {wheel.path} are both for {cell.arch}. Give one of them.")
    return fitting


def source(workspace: Workspace, cell: Cell, wheels: Sequence[Wheel], scratch: Path) -> TvmSource:
    """The TVM that a cell's wheels make. `scratch` must last until its layers are built."""
    of_tvm = [wheel for wheel in wheels if wheel.holds_tvm or wheel.name == FFI]
    if all(wheel.is_portable_to(cell) for wheel in of_tvm):
        return _resolve(workspace.config, cell, wheels)
    root = scratch / "-".join(wheel.sha256[:16] for wheel in of_tvm)
    tree = _as_a_tree(workspace, cell, of_tvm, root)
    unpacked = importlib.metadata.distributions(path=[str(root / "python")])
    needed = [text for each in unpacked for text in each.requires or () if _name_in(text) != FFI]
    others = [wheel for wheel in wheels if wheel not in of_tvm]
    return replace(tree, packages=_resolve(workspace.config, cell, others, [*cell.stack.tvm, *needed]))


def _as_a_tree(workspace: Workspace, cell: Cell, wheels: Sequence[Wheel], root: Path) -> Tree:
    """With the libraries of this machine that they link, such as libLLVM and its glibc."""
    if not root.exists():
        for wheel in wheels:
            try:
                with zipfile.ZipFile(wheel.path) as archive:
                    archive.extractall(root / "python")
            except (zipfile.BadZipFile, zlib.error) as error:
                raise UsageError(f"{wheel.path}: {error}. Build or download it again.") from None
    try:
        return replace(snapshot.take(workspace, layout.read(root), cell), title="the user's own wheel")
    except UsageError as error:
        raise UsageError(f"{wheels[0].path}: {str(error).replace(f'{root}/python/', '')}") from None


def _resolve(config: Config, cell: Cell, wheels: Sequence[Wheel], needed: Sequence[str] = ()) -> Wheels:
    """The references stay as they are, and so does every other pin that the wheels can live with."""
    from matrix.cells.installers import wheels as uv  # slow to import

    own = {wheel.name: wheel for wheel in wheels}
    tvm, *companions = map(_name_in, cell.stack.tvm)
    requirements = [*cell.stack.references, *needed]
    files = tuple(str(wheel.path) for wheel in own.values())
    if tvm in own:  # another build of the same package needs what that one fails to declare
        requirements += [name for name in companions if name not in own]
    locked = [pin for pin in layers.stack_pins(config, cell) if pin.name not in own]
    try:
        pins = uv.resolve(requirements, cell.arch, cell.stack.python, prefer=locked, own_files=files)
    except UsageError as error:
        raise UsageError(
            f"what your wheel needs cannot be installed in {cell.id}, which has Python {cell.stack.python}. "
            f"If it needs a package of your own, give that with another --wheel.\n{error}"
        ) from None
    # The lock's own entries keep the layer of torch the same, and so shared.
    same = {(pin.name, pin.version): pin for pin in locked}
    return Wheels(
        tuple(str(wheel.path) for wheel in wheels),
        tuple(same.get((pin.name, pin.version), pin) for pin in pins),
    )


def _name_in(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def _runs_on(platform: str, arch: Arch) -> bool:
    return platform == "any" or (platform.startswith(("linux", "manylinux")) and platform.endswith(arch))


def _is_portable(platform: str) -> bool:
    """Names such as manylinux2014 are older than any that holds a version of glibc."""
    if found := re.match(r"manylinux_(\d+)_(\d+)_", platform):
        return Version(f"{found[1]}.{found[2]}") <= Version(GLIBC)
    return not platform.startswith("linux")
