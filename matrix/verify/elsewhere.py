"""halves.json: a verification's results, so that another machine can take them into its own verdict.

One machine may have the native x86-64 cells, and another the native AArch64 ones.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness import local_paths
from matrix.errors import UsageError
from matrix.verify.verdict import Drift, Verification
from reports import records
from reports.outfolder import HALVES
from reports.run import CellRun

FORMAT = 1


@dataclass(frozen=True)
class Stored:
    format: int
    change_sha256: str
    named: tuple[str, ...]
    optional: tuple[str, ...]
    drift: tuple[Drift, ...]
    before: tuple[CellRun, ...]
    after: tuple[CellRun, ...]

    @property
    def cells(self) -> list[str]:
        return [run.cell.id for run in self.after]


def pack(verification: Verification, change_sha256: str) -> bytes:
    named, optional = tuple(sorted(verification.named)), tuple(sorted(verification.optional))
    before, after = tuple(verification.before), tuple(verification.after)
    return records.dump(
        local_paths.remove(Stored(FORMAT, change_sha256, named, optional, verification.drift, before, after))
    ).encode()


def read(folder: Path) -> Stored:
    try:
        stored = records.parse((folder / HALVES).read_text(), Stored)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"{folder} holds no finished verification ({error}). Give --include the output folder of one."
        ) from None
    if stored.format > FORMAT:
        raise UsageError(f"the verification in {folder} is of a later release. Upgrade tvm-matrix.")
    return stored


def check(stored: Stored, change_sha256: str, named: Sequence[str], folder: Path) -> None:
    """Tests may differ between architectures, so only the same change is asked of them."""
    if stored.change_sha256 != change_sha256:
        raise UsageError(f"{folder} verifies another change. Verify this one there, or drop --include.")
    if missing := sorted(set(named) - set(stored.named)):
        raise UsageError(
            f"{folder} does not verify {missing[0]}. Name the same cases there, or drop --include."
        )


def join(here: Verification, stored: Stored) -> Verification:
    return replace(
        here,
        before=[*here.before, *stored.before],
        after=[*here.after, *stored.after],
        named={*here.named, *stored.named},
        optional={*here.optional, *stored.optional},
        drift=(*here.drift, *stored.drift),
    )
