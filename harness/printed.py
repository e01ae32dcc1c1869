"""What a script printed, in a form that can be kept and compared. Standard library only."""

from __future__ import annotations

import hashlib
import re

_HEAD, _TAIL = 10_000, 4_000  # characters
_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_UNIT = r"(?:[nuµm]?s|m?secs?|(?:milli|micro|nano)?seconds?|min(?:utes?)?)\b"
_TIME_WORD = r"(?<![a-z])(?:time|timestamp|elapsed|took|latency|duration|pid)(?![a-z])"
_UNSTEADY = [
    (re.compile(pattern, re.IGNORECASE), mask)
    for pattern, mask in [
        (r"\b0x[0-9a-f]{9,12}\b|(?<=at )0x[0-9a-f]+|(?<=\w\()0x[0-9a-f]+(?=\))", "<address>"),
        (r"(?<![\w)\].])(?:/[\w.+@-]*[a-z][\w.+@-]*)(?:/[\w.+@-]+)+", "<path>"),
        (r"(?<!\w)(?-i:TMP|CACHE|~)(?:/[\w.+@-]+)+", "<path>"),  # what `local_paths` leaves of one
        (r"\b\d{4}-\d\d-\d\dT?|(?<![\d:])\d\d:\d\d:\d\d(?:[.,]\d+)?", "<time>"),
        (rf"(?<![\w.]){_NUMBER} ?{_UNIT}", "<time>"),
        (rf"({_TIME_WORD}[^\d\n,;\[]{{0,20}}){_NUMBER}", r"\1<time>"),
        (r"(mean \(ms\) .*\n).*", r"\1<time>"),  # the table of TVM's benchmark()
    ]
]


def steady(text: str) -> list[str]:
    """Its lines, less the addresses, times and paths, which differ from run to run."""
    for pattern, mask in _UNSTEADY:
        text = pattern.sub(mask, text)
    return [line.rstrip() for line in text.rstrip().splitlines()]


def shortened(text: str) -> str:
    """Both ends. A hash stands for the middle, so that a difference there still shows."""
    if len(text) <= _HEAD + _TAIL:
        return text
    digest = hashlib.sha256("\n".join(steady(text)).encode()).hexdigest()[:12]
    head, tail = _by_length(text.splitlines(), _HEAD), _by_length(text.splitlines()[::-1], _TAIL)[::-1]
    return "\n".join([*head, f"[a part is left out here; the hash of the whole is {digest}]", *tail])


def _by_length(lines: list[str], room: int) -> list[str]:
    """Measured without what is unsteady, so that equal outputs are cut at the same line."""
    kept = []
    for line in lines:
        kept.append(line[:room])
        room -= len("".join(steady(line[:room]))) + 1
        if room <= 0:
            break
    return kept
