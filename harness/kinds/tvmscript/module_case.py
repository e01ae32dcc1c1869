"""What a frozen module holds, and its share of a reproducer. Standard library only."""

from __future__ import annotations

from harness.cases import Frozen
from harness.kinds.reproducer import ModelSteps, needs_guard
from harness.results import Result

KIND = "tvmscript"

# The keys of its options.
DATA = "data"  # its file's name, and for each data set in its bundle a title, the inputs and the outputs
UNPARSED = "unread"  # the TVM that froze it could not parse it, so a cell that can must make its inputs
BINDS = "binds"  # its entry takes more than a list of tensors
GENERATED = "generated"  # it is a hunt's kernel, which comes with its right outputs and their tolerances

OWN_REFERENCE = "reference()"
GENERATED_THREADS = 3  # that run a generated kernel's parallel loops

_CODE = """
from harness.adapters.builds import Build
from harness.kinds.tvmscript import calling, parsing

def load_case():
    return parsing.load((HERE / "case.py").read_text("utf-8"))

def to_tvm(inputs):
    return load_case()

{build}
def reference(inputs):
    case = load_case()
    return calling.ask_reference(case.reference, case.module[case.entry], inputs)
"""
_BUILD = """
def build(case, pipeline={pipeline!a}, passes=PASSES):
    return Build(TARGET, pipeline, passes, case.entry{bind}).load(case.module)
"""
_SCHEDULED_BUILD = """
def build(case, pipeline={pipeline!a}, passes=PASSES, schedules=SCHEDULES):
    return ScheduledBuild(TARGET, pipeline, passes, case.entry{bind}, schedules=schedules).load(case.module)
"""


def steps(case: Frozen, result: Result) -> ModelSteps:
    binds = ", calling.convention_of(case.module[case.entry], bool(case.reference)).bind"
    build = (_SCHEDULED_BUILD if result.build and result.build.traces else _BUILD).format(
        pipeline=result.build.pipeline if result.build else "default",
        bind=(binds if case.options.get(BINDS) else "") + (", guard=GUARD" if needs_guard(result) else ""),
    )
    code = _CODE.format(build=build)
    expected = "TVM parses, compiles and runs the module."
    if result.outcome.wrong:
        expected = f"Compiled for the CPU, the module gives the same outputs as {result.reference}."
    return ModelSteps("TVMScript", code, {"case.py": case.model}, expected=expected)
