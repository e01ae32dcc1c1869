"""list, build, lock and exec: the commands about cells themselves."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from matrix import catalog, cells
from matrix import config as configuration
from matrix.errors import BrokenError, UsageError
from matrix.options import Selection
from matrix.site import EngineName, Site


def list_(selection: Selection = Selection(), *, cases: bool = False) -> None:
    """
    Parameters
    ----------
    cases
        Show the selected cases with their operators. This freezes them, if that is still to do.
    """
    config = configuration.load(selection.config)
    if cases or selection.suite or selection.case or selection.k:
        for case in catalog.Catalog(Site(config, selection.engine)).select(
            selection.suite, selection.case, selection.k
        ):
            print(case.id, " ".join(case.operators), sep="\t")
        return
    default = cells.select(config, selection.cell)
    for cell in default if selection.cell else cells.declared(config):
        stack = cell.stack
        pins = f"{stack.tvm[0]}, torch {stack.torch}, onnx {stack.onnx}, ONNX Runtime {stack.onnxruntime}"
        print(f"{cell.id:22} {pins}{'' if cell in default else ' (on request)'}")
    print(f"\nSuites: {', '.join(catalog.suite_names(config))}, quick, all")
    print(f"Default: {', '.join(config.default_suites)}")


def build(*, cell: list[str] | None = None, engine: EngineName = "auto", config: Path | None = None) -> None:
    site = Site(configuration.load(config), engine)
    selected = site.runnable(cells.select(site.config, cell or []), cell or [])
    if problems := site.build(selected):
        raise BrokenError("\n".join(f"{item.id}: {problem}" for item, problem in problems.items()))
    site.progress.say(f"Built: {', '.join(item.id for item in selected)}.")


def lock(*stack: str, missing: bool = False, config: Path | None = None) -> None:
    """
    Parameters
    ----------
    stack
        The stacks to lock again. By default, all of them.
    missing
        Only write the locks that are missing or stale.
    """
    from matrix import locking

    for path in locking.refresh(configuration.load(config), stack, only_missing=missing):
        print(f"Wrote {path}", flush=True)


def exec_(
    cell: str, /, *arguments: Annotated[str, Parameter(allow_leading_hyphen=True)], config: Path | None = None
) -> int:
    """Runs in the current folder, so on the local engine: tvm-matrix exec CELL -- script.py"""
    site = Site(configuration.load(config), "local")
    selected = site.runnable(cells.select(site.config, [cell]), [cell])
    if len(selected) > 1:
        raise UsageError(f"{cell!r} matches {len(selected)} cells. Name one.")
    from matrix.engines.local import LocalEngine  # not above: Windows cannot import it

    engine = LocalEngine(site.config, site.store)
    engine.check_space(selected)
    engine.build(selected[0])
    with tempfile.TemporaryDirectory() as tmp:
        command = engine.launch(selected[0], tmp)
        environment = {name: value for name, value in command.environment.items() if name != "PYTHONSAFEPATH"}
        code = subprocess.call([*command.python, *arguments], env=environment)
    return code if code >= 0 else 128 - code
