"""`tvm-matrix exec`."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from matrix.cells import extra_packages, layers
from matrix.cells.cell import Cell
from matrix.errors import UsageError
from matrix.sources.tree import snapshot
from matrix.sources.tree.placing import Trees
from matrix.verify.change import forms
from matrix.verify.change.trees.edits import PatchEdit
from matrix.verify.change.trees.tree_change import TreeChange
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
    selected = workspace.one_cell(cell).with_layers(layers.asked_for(layer))
    if tree:
        selected = _with_tree(workspace, selected, Trees.read(tree), patch)
    elif patch:
        _, selected = forms.from_patch(patch).sides(workspace, selected)
    from matrix.engines.local import LocalEngine  # not above: Windows cannot import it

    engine = LocalEngine(workspace.config, workspace.store)
    engine.check_space([selected])
    further = [extra_packages.layer(workspace.config, selected, engine.arch, with_)] if with_ else []
    engine.build(selected)
    folders = [*(str(workspace.store.ensure(each)) for each in further), *_own_folders(arguments)]
    with tempfile.TemporaryDirectory() as tmp:
        command = engine.launch(selected, tmp)
        # The cell's packages come first, so that no file of the user's can stand in for one.
        path = ":".join(
            filter(None, [command.environment["PYTHONPATH"], *folders, variables.get("PYTHONPATH")])
        )
        # -P is for this Python alone: those that it starts find their scripts' neighbours as usual.
        environment = {name: value for name, value in command.environment.items() if name != "PYTHONSAFEPATH"}
        return _call([*command.python, "-P", *arguments], environment | variables | {"PYTHONPATH": path})


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not (equals or name in os.environ):
        raise UsageError(f"--env {text!r} names no variable that is set. Write it as NAME=VALUE.")
    return name, value if equals else os.environ[name]


def _with_tree(workspace: Workspace, cell: Cell, trees: Trees, patch: Path | None) -> Cell:
    if cell.arch not in trees.by_arch:
        raise UsageError(f"no tree is built for {cell.arch}. Give --tree one that is, or name another cell.")
    trees.announce(workspace, trees.fitting(workspace, [cell], ()))
    if patch:
        return TreeChange(trees, PatchEdit(patch), ()).sides(workspace, cell)[1]
    return cell.with_tvm(snapshot.take(workspace, trees.serving(cell), cell))


def _own_folders(arguments: Sequence[str]) -> list[str]:
    """The script's and the current one. They are relative, as a ':' above them would split the path."""
    scripts = [argument for argument in arguments if os.path.isfile(argument)][:1]  # noqa: PTH113 (-c's code may be too long for Path's)
    return [*(os.path.relpath(Path(script).resolve().parent) for script in scripts), "."]


def _call(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Ctrl-C is the program's to answer: a prompt or a debugger goes on after it."""
    with subprocess.Popen(command, env=environment) as child:

        def pass_on(number: int, _: object) -> None:
            if number != signal.SIGINT or not os.isatty(0):  # a terminal has sent that to the child too
                child.send_signal(number)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, pass_on)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode
