"""What keeps a verification from being a proof."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Doubt:
    """Something known that may make the results misleading. Any that applies gives exit code 3."""

    cause: str
    remedy: str = ""
    cell: str = ""  # where it arose, if in one cell
    only_on_failure: bool = False  # it could explain a failure in that cell, but not a fix

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()
