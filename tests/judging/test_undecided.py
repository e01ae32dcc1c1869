"""A judgement that could not be finished is not hidden by what else a case has to show."""

import numpy as np
import pytest

from benchmarks.judge import Computation
from harness.cases import ExhaustedError
from harness.kinds.onnx import ONNX, onnx_case
from harness.kinds.script import script_case
from harness.results import Evidence, Outcome, Result, ScriptRun, Stage, undecided_result
from matrix.running import node_by_node

UNDECIDED = undecided_result("ran out of memory", "memory-gb")


@pytest.mark.parametrize(("own", "outcome"), [("pass", "no-reference"), ("failed", "failed")])
def test_a_script_that_passes_does_not_speak_for_its_model(own, outcome):
    script = Result(Outcome(own), script=ScriptRun(Outcome(own), ""))
    result = script_case.combine(script, UNDECIDED, 0, 1)
    assert (result.outcome, result.undecided) == (outcome, own == "pass")


class HostInspector:
    def inspect(self, case, what):
        return ONNX.inspect(case, what, None)


class StallingInspector:
    def inspect(self, case, what):
        raise ExhaustedError("its process gave no answer in 9 s")


@pytest.mark.parametrize(
    ("cell", "apart"),
    [
        (HostInspector(), UNDECIDED),
        (HostInspector(), Result(Outcome.TIMEOUT, "", Stage.COMPILE, transient=True)),
        (StallingInspector(), Result(Outcome.PASS)),
    ],
)
def test_rounding_does_not_stand_while_the_nodes_are_unjudged(cell, apart):
    inputs = {"x": np.ones(4, "float16")}
    case = onnx_case.freeze(Computation("e = Exp(x) y = Tanh(e)", inputs).model, [inputs])
    whole = Result(Outcome.ROUNDING, evidence=Evidence("y", "float16", (4,), 4, 1))
    result = node_by_node.look_again(case, whole, cell, lambda _: apart)
    assert result.undecided
    assert "`memory-gb`" in result.message
