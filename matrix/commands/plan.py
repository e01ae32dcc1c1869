"""`tvm-matrix plan`."""

from __future__ import annotations

import msgspec

from matrix.options import Selection
from matrix.run.options import PlanOptions
from matrix.run.plan import write


def plan(selection: Selection = Selection(), options: PlanOptions = PlanOptions()) -> None:
    """Prints the jobs as one line of JSON, in the form of GitHub's `strategy.matrix`."""
    print(msgspec.json.encode({"include": write(selection, options)}).decode())
