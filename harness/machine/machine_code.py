"""Which vector instructions a compiled kernel really holds."""

from __future__ import annotations

import re

# Widest first. Scalar floating point uses the same registers, so only packed forms count. Plain moves and
# bitwise instructions do not: they copy structures and clear registers in scalar code too.
_KINDS = {
    "x86_64": {
        "avx512": r"%zmm\d",
        "avx": r"^\s*v(?!mov|xor|pxor|zero|broadcast)\w+\s.*%ymm\d",
        "sse": r"^\s*v?((add|sub|mul|div|min|max|sqrt|round|cmp\w*|fn?m\w+)p[sd]|"
        r"p(add|sub|mul|min|max)\w+)\s",
    },
    "aarch64": {
        "sve": r"\bz\d+\.[bhsdq]\b",
        "neon": r"^\s*(?!mov|dup|bi[tfc]|bsl|ld|st)\w+\s+v\d+\.(16b|8b|8h|4h|4s|2s|2d), v\d",
    },
}


def widest_vectors(assembly: str, arch: str) -> str:
    return next(
        (kind for kind, form in _KINDS[arch].items() if re.search(form, assembly, re.MULTILINE)), "none"
    )
