"""index.html: one file that works offline."""

from __future__ import annotations

import html
from collections.abc import Sequence

from reports.differences import Change
from reports.report import Report


def render(report: Report, changes: Sequence[Change] | None, summary: str) -> str:
    return f'<!doctype html><meta charset="utf-8"><title>tvm-matrix</title><pre>{html.escape(summary)}</pre>'
