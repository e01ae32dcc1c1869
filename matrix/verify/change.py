"""A change to TVM in any of its forms, and the cells that have it."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from matrix import layers
from matrix.cells import Cell
from matrix.errors import UsageError
from matrix.site import Site
from matrix.verify import checkout, diffs, own_wheels, patches, scope
from matrix.verify.diffs import FileDiff

MAX_PATCH_BYTES = 64 << 20


@dataclass(frozen=True)
class Identity:
    """What the proof says of the change. It is made to be published, so it holds no local path."""

    kind: Literal["patch", "checkout", "wheel"]
    name: str
    sha256: str
    files: tuple[str, ...]
    left_out: tuple[str, ...] = ()


class Change(Protocol):
    identity: Identity

    def applied(self, site: Site, cell: Cell) -> Cell: ...


class SourceChange:
    def __init__(
        self,
        kind: Literal["patch", "checkout"],
        source: str,
        name: str,
        content: bytes,
        files: list[FileDiff],
    ) -> None:
        self._source = source
        self._files, left_out = scope.split(files, source)
        paths = dict.fromkeys(path for file in self._files for path in file.paths)
        self.identity = Identity(
            kind, name, hashlib.sha256(content).hexdigest(), tuple(paths), tuple(left_out)
        )

    def applied(self, site: Site, cell: Cell) -> Cell:
        stacked = layers.of_cell(site.config, cell, site.engine(cell.arch).arch)
        layer = next(layer for layer in stacked if layer.kind == "stack")
        package = site.store.ensure(layer) / "tvm"
        return cell.with_patch(patches.apply(self._files, package, self._source, f"{cell.stack_name}'s TVM"))


class WheelChange:
    def __init__(self, paths: Sequence[Path], cells: Sequence[Cell]) -> None:
        self._wheels = [own_wheels.read(path) for path in dict.fromkeys(paths)]
        used = dict.fromkeys(wheel for cell in cells for wheel in own_wheels.for_cell(self._wheels, cell))
        hashes = sorted(wheel.sha256 for wheel in used)
        self.identity = Identity(
            "wheel",
            ", ".join(wheel.path.name for wheel in used),
            hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest(),
            tuple(f"{wheel.sha256}  {wheel.path.name}" for wheel in used),
            tuple(wheel.path.name for wheel in self._wheels if wheel not in used),
        )

    def applied(self, site: Site, cell: Cell) -> Cell:
        with site.progress.step(f"Resolving what your wheel needs in {cell.id}"):
            return cell.with_wheels(
                own_wheels.resolve(site.config, cell, own_wheels.for_cell(self._wheels, cell))
            )


def from_patch(path: Path) -> Change:
    try:
        with path.open("rb") as file:  # it may be a pipe, as in --patch <(git diff)
            content = file.read(MAX_PATCH_BYTES + 1)
    except OSError as error:
        raise UsageError(
            f"{path}: {error.strerror}. Give --patch a diff, or --checkout a working tree."
        ) from None
    if len(content) > MAX_PATCH_BYTES:
        raise UsageError(f"{path}: a patch may have {MAX_PATCH_BYTES >> 20} MiB at most. Use --wheel.")
    return SourceChange("patch", str(path), path.name, content, diffs.parse(content, str(path)))


def from_checkout(folder: Path, base: str | None) -> Change:
    found = checkout.read(folder, base)
    source = f"{folder} ({found.description})"
    return SourceChange("checkout", source, found.description, found.content, found.files)
