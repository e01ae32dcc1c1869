"""Saves the models that a script gives to TVM as cases of their own."""

from __future__ import annotations

from pathlib import Path

from harness.cases import Family
from harness.kinds import KINDS
from matrix.cases.catalog import Catalog
from matrix.errors import UsageError
from matrix.reproducer import folder
from matrix.running.pool import RunnerPool
from matrix.workspace import Workspace
from reports.text.wording import count, listing


def save(workspace: Workspace, case: Path, out: Path) -> bool:
    """Whether the script gave TVM any."""
    with RunnerPool(workspace) as pool:
        cases = Catalog(pool).select(paths=[case])
    if [KINDS[each.kind].family for each in cases] != [Family.SCRIPTS]:
        found = listing([f"{each.id} ({each.kind})" for each in cases], limit=3)
        raise UsageError(f"capture takes one script, and {case} is {found}. Give the script's file.")
    script = workspace.frozen.load(cases[0])
    models = KINDS[script.kind].models(script)
    for note in dict.fromkeys(note for each in (script, *models) for note in each.notes):
        workspace.progress.say(f"note: {note}")
    if not models:
        workspace.progress.say(
            f"{case} gave no ONNX or torch model to TVM in a cell where it can run, so nothing was written. "
            "`tvm-matrix run` shows how far it gets."
        )
        return False
    places = [f"model-{number}/" for number in range(1, len(models) + 1)] if len(models) > 1 else [""]
    files = {
        place + name: data
        for place, model in zip(places, models, strict=True)
        for name, data in KINDS[model.kind].files(model).items()
    }
    folder.write_files(files, out)
    workspace.progress.say(f"Saved {count(len(models), 'model')} in {out}, which --case takes.")
    return True
