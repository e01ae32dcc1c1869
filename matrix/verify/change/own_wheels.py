"""The user's own builds of TVM, and the stack that each of them needs."""

from __future__ import annotations

import hashlib
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from matrix.cells import layers
from matrix.cells.cell import Cell
from matrix.cells.locks import GLIBC
from matrix.config import ARCHES, Arch, Config
from matrix.errors import UsageError
from matrix.sources import Wheels


@dataclass(frozen=True)
class Wheel:
    path: Path
    name: str
    arches: tuple[Arch, ...]
    holds_tvm: bool  # else it is something that the build needs, such as the user's own tvm-ffi
    sha256: str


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
            f"on x86-64 or AArch64 with glibc {GLIBC}, so build it for manylinux_{GLIBC.replace('.', '_')}."
        )
    return Wheel(path.absolute(), name, arches, holds_tvm, sha256)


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


def resolve(config: Config, cell: Cell, wheels: Sequence[Wheel]) -> Wheels:
    """The references stay as they are, and so does every other pin that the wheels can live with."""
    from matrix.cells.installers import wheels as uv  # slow to import

    own = {wheel.name: wheel for wheel in wheels}
    tvm, *companions = (canonicalize_name(Requirement(text).name) for text in cell.stack.tvm)
    requirements = [
        *cell.stack.references,
        *(f"{name} @ {wheel.path.as_uri()}" for name, wheel in own.items()),
    ]
    if tvm in own:  # another build of the same package needs what that one fails to declare
        requirements += [name for name in companions if name not in own]
    locked = [pin for pin in layers.stack_pins(config, cell) if pin.name not in own]
    try:
        pins = uv.resolve(requirements, cell.arch, cell.stack.python, prefer=locked)
    except UsageError as error:
        raise UsageError(
            f"{wheels[0].path}: it cannot be installed in {cell.id}, which has Python {cell.stack.python}. "
            f"If it needs a package of your own, give that with another --wheel.\n{error}"
        ) from None
    # The lock's own entries keep the layer of torch the same, and so shared.
    same = {(pin.name, pin.version): pin for pin in locked}
    return Wheels(
        tuple(str(wheel.path) for wheel in wheels),
        tuple(same.get((pin.name, pin.version), pin) for pin in pins),
    )


def _runs_on(platform: str, arch: Arch) -> bool:
    found = re.fullmatch(rf"(?:many)?linux(?:_(\d+)_(\d+)|\d*)_{arch}", platform)
    glibc = tuple(map(int, GLIBC.split(".")))
    return platform == "any" or (found is not None and (int(found[1] or 0), int(found[2] or 0)) <= glibc)
