"""`tvm-matrix capture`."""

from __future__ import annotations

from pathlib import Path

from matrix.options import ConfinedOptions, OutPath
from matrix.reproducer import captured_models, folder


def capture(*, case: Path, out: OutPath, options: ConfinedOptions = ConfinedOptions()) -> int:
    """
    Parameters
    ----------
    case
        A script, a saved issue, or an archive of one.
    out
        A new or empty folder. It becomes the case, or holds one for each model.
    options.engine
        What runs the script. auto takes Docker where a daemon answers.
    options.verbose
        Show all that the script prints.
    """
    folder.require_unused(out)
    return 0 if captured_models.save(options.workspace(), case, out) else 1
