"""Answers what the host asks about a model in order to cut it up or to make one. None of it compiles."""

from __future__ import annotations

from dataclasses import replace

from harness import tensors
from harness.cases import CaseError
from harness.kinds import KINDS
from harness.kinds.kind import Context
from harness.protocol import Inspect, Inspected, Refused


def inspect(request: Inspect, context: Context) -> Inspected | Refused:
    case = replace(request.unpacked(), options={})
    try:
        return Inspected(tensors.encode(KINDS[case.kind].inspect(case, request.what, context)))
    except CaseError as error:
        return Refused(str(error))
