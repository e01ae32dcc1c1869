"""torch's own operator samples, each as a plain case.py.

Choosing the samples takes minutes, so `selection` does it once and writes their names to `chosen`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from harness.cases import CaseError, Frozen, Recipe
from harness.suites.opinfo import chosen


def cases() -> Iterator[Recipe]:
    for name in chosen.NAMES.split():
        yield name, partial(_freeze, name)


def _freeze(name: str) -> Frozen:
    from harness.suites.opinfo import samples  # imports torch, which listing does not need

    try:
        return samples.freeze(samples.find(name))
    except samples.Unfit as error:
        raise CaseError(
            f"The OpInfo sample {name} does not suit this torch: {error}. "
            "Choose the samples again, as docs/suites.md says."
        ) from None
