"""Tells a case.py from a script. The host never runs either."""

from __future__ import annotations

import re
from pathlib import Path

from harness.casefiles import limits, python_files
from harness.casefiles.folders import Folder, head_text, is_python

_DEFINES = r"^[^\w\n]*((def|class)\s+{0}\b|{0}\s*=)"
_IMPORTS = r"^from\s+(?!tvm)[\w.]+\s+import\b.*\b{0}\b"


def claims(file: Path, folder: Folder | None) -> bool:
    """One that lacks Model or get_inputs is claimed so that it can be told so, unless it calls TVM itself."""
    if not is_python(file):
        return False
    source = head_text(file, limits.SOURCE_BYTES)

    def has(name: str, *forms: str) -> bool:
        return any(re.search(form.format(name), source, re.MULTILINE) for form in forms)

    inputs, model = has("get_inputs", _DEFINES), has("Model", _DEFINES)
    if (inputs and has("Model", _DEFINES, _IMPORTS)) or (model and has("get_inputs", _IMPORTS)):
        return True
    exports = bool(folder and folder.models)
    imported = folder is None and has("get_inputs", _IMPORTS)
    if file.name.lower() == "case.py" or inputs or imported or (model and not exports):
        return not python_files.uses_tvm(file)
    return False
