"""Respells TVMScript for the installed TVM, where that has only renamed a keyword or an attribute."""

from __future__ import annotations

import inspect
import re
from typing import Any

import tvm

from harness.kinds.renamed import KEYWORDS

_KEY = r"(?:tirx?\.\w+|relax\.\w+|op_pattern|num_input|Primitive)"
_BOXED = rf"""(["']{_KEY}["']\s*:\s*)\w+\.(?:bool|int32|int64)\((\w+)\)"""


def respell(source: str, relax: Any, tir: Any) -> tuple[str, list[str]]:
    """The source with the same lines, and a note on each change. `relax` and `tir` are `R` and `T`."""
    pairs = list(KEYWORDS.items())
    if "out_ty" not in inspect.signature(relax.call_tir).parameters:
        pairs = [(new, old) for old, new in pairs]
    changes = [(rf"\b{old}(?=\s*=)", new, f"{old} is read as {new}") for old, new in pairs]
    if "s_tir" not in inspect.signature(tir.prim_func).parameters:
        changes += [
            (r"\bs_tir\s*=\s*True,?", "", "s_tir=True is left out"),
            (r"\.sblock(?=(_attr)?\()", ".block", "sblock is read as block"),
            (r"\.sblock_alloc_buffer\b", ".alloc_buffer", "sblock_alloc_buffer is read as alloc_buffer"),
            (r"""(?<=["'])tirx\.(?=\w+["']\s*:)""", "tir.", "tirx.* attributes are read as tir.*"),
        ]
    elif "s_tir=" not in source and (re.search(r"\.s?block\(", source) or "tirx" not in source):
        changes += [
            (r"(?m)(@[\w.]*prim_func)[ \t]*(?=$|#)", r"\1()", ""),
            (r"(@[\w.]*prim_func\()", r"\1s_tir=True, ", "prim_func is given s_tir=True"),
            (r"\.alloc_buffer\b", ".sblock_alloc_buffer", "alloc_buffer is read as sblock_alloc_buffer"),
            (r"""(?<=["'])tir\.(?=\w+["']\s*:)""", "tirx.", "tir.* attributes are read as tirx.*"),
        ]
    if hasattr(
        tvm.runtime, "tensor"
    ):  # whose attributes are plain values, where earlier ones printed them boxed
        changes += [(_BOXED, r"\1\2", "attributes such as T.bool(True) are read as plain values")]
    notes = []
    for pattern, replacement, note in changes:
        source, count = re.subn(pattern, replacement, source)
        notes += [f"{note}, as this TVM spells it"] if count and note else []
    return source, notes
