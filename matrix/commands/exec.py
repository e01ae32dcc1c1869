"""`tvm-matrix exec`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from matrix.cells import layers
from matrix.errors import UsageError
from matrix.run import program
from matrix.workspace import Workspace


def exec_(
    cell: str,
    /,
    *arguments: Annotated[str, Parameter(allow_leading_hyphen=True)],
    layer: list[str] | None = None,
    tree: list[Path] | None = None,
    patch: Path | None = None,
    env: list[str] | None = None,
    with_: Annotated[list[str] | None, Parameter(name="--with")] = None,
    config: Path | None = None,
) -> int:
    """Runs in the current folder, so on the local engine: tvm-matrix exec CELL -- script.py

    Parameters
    ----------
    layer
        The optional layers that the cell has, or 'none'. By default, torch.
    tree
        Your built TVM tree, in place of the stack's TVM.
    patch
        A diff of TVM's Python, to lay over the cell's TVM.
    env
        NAME=VALUE, or NAME to pass your own value on. The cell gets no other variable of yours.
    with_
        A further package: a requirement, or a wheel.
    """
    variables = dict(map(_variable, env or ()))
    workspace = Workspace.open(config, "local")
    optional_layers = layers.asked_for(layer)
    selected = program.cell_for(workspace, cell, tree or (), patch).with_layers(optional_layers)
    return program.run(workspace, selected, arguments, variables, with_ or ())


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not (equals or name in os.environ):
        raise UsageError(f"--env {text!r} names no variable that is set. Write it as NAME=VALUE.")
    return name, value if equals else os.environ[name]
