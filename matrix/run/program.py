"""Runs a program of the user's with a cell's Python, in the current folder."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from matrix.cells import extra_packages
from matrix.cells.cell import Cell
from matrix.errors import UsageError
from matrix.sources.tree.placing import Trees
from matrix.verify.change import patched_cells
from matrix.workspace import Workspace


def cell_for(workspace: Workspace, pattern: str, trees: Sequence[Path], patch: Path | None) -> Cell:
    """The program calls TVM itself, so a tree must be of the cell's own architecture."""
    named = workspace.one_cell(pattern)
    if trees and named.arch not in Trees.read(trees).by_arch:
        raise UsageError(f"no tree is built for {named.arch}. Give --tree one that is, or name another cell.")
    (selected,) = patched_cells.select(workspace, [named.id], trees, patch)
    return selected


def run(
    workspace: Workspace,
    selected: Cell,
    arguments: Sequence[str],
    variables: Mapping[str, str],
    packages: Sequence[str],
) -> int:
    """`packages` are further requirements or wheels. Returns the exit code, as a shell gives it."""
    from matrix.engines.local import LocalEngine  # not above: Windows cannot import it

    engine = LocalEngine(workspace.config, workspace.store)
    engine.check_space([selected])
    further = [extra_packages.layer(workspace.config, selected, engine.arch, packages)] if packages else []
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
        return _call([*command.python, "-P", *arguments], {**environment, **variables, "PYTHONPATH": path})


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
