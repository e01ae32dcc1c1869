"""Packages that a user wants beside a cell's own, as a layer that no lock pins."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from matrix.cells import layers
from matrix.cells.cell import Cell
from matrix.cells.layer import Layer
from matrix.config import Arch, Config
from matrix.errors import UsageError


def layer(config: Config, cell: Cell, host: Arch, wanted: Sequence[str]) -> Layer:
    """`wanted` are requirements, or wheels on disk. They cannot change a version that the cell has."""
    from matrix.cells.installers import wheels  # slow to import

    files = {text: _wheel(text) for text in wanted if text.endswith(".whl") and "://" not in text}
    stacked = (pin for each in layers.of_cell(config, cell, host) if each.of_wheels for pin in each.pins)
    own = {pin.name: pin for pin in (*stacked, *layers.stack_pins(config, cell))}
    requirements, own_files = [text for text in wanted if text not in files], tuple(files.values())
    pins = wheels.resolve(
        requirements, cell.arch, cell.stack.python, prefer=list(own.values()), own_files=own_files
    )
    for pin in pins:
        if pin.name in own and pin.version != own[pin.name].version:
            raise UsageError(
                f"--with needs {pin.name} {pin.version}, and {cell.id} has {own[pin.name].version}. "
                "Ask for a version that fits, or declare a stack of your own."
            )
    return Layer(
        "further",
        f"your packages for {cell.arch}",
        cell.arch,
        tuple(pin for pin in pins if pin.name not in own),
        python=cell.stack.python,
        own_files=own_files,
    )


def _wheel(text: str) -> str:
    path = Path(text).absolute()
    try:
        parse_wheel_filename(path.name)
        path.stat()
    except (InvalidWheelFilename, OSError) as error:
        raise UsageError(f"--with {text}: {error}. Name a wheel as it was built, or a requirement.") from None
    return str(path)
