"""What happened to a case in a cell. Standard library only: the host and every cell import it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from harness.schedule_trace import ScheduleTrace


class Outcome(StrEnum):
    """What happened to a case in a cell, in order from best to worst."""

    PASS = "pass"
    ROUNDING = "rounding"
    DISPUTED = "disputed"
    SKIPPED = "skipped"
    NO_REFERENCE = "no-reference"
    UNSUPPORTED = "unsupported"
    ERROR = "error"
    FAILED = "failed"
    TIMEOUT = "timeout"
    CRASH = "crash"
    WRONG_DTYPE = "wrong-dtype"
    WRONG_SHAPE = "wrong-shape"
    WRONG_VALUE = "wrong-value"
    BROKEN = "broken"

    @property
    def severity(self) -> int:
        return _SEVERITY[self]

    @property
    def wrong(self) -> bool:
        """A silent wrong answer."""
        return self in (Outcome.WRONG_VALUE, Outcome.WRONG_SHAPE, Outcome.WRONG_DTYPE)

    @property
    def judged(self) -> bool:
        return self not in (Outcome.SKIPPED, Outcome.NO_REFERENCE, Outcome.BROKEN)

    @property
    def accepted(self) -> bool:
        """Compared, and not held against TVM."""
        return self in (Outcome.PASS, Outcome.ROUNDING, Outcome.DISPUTED)

    @property
    def against_tvm(self) -> bool:
        return self.judged and not self.accepted


_SEVERITY = {outcome: rank for rank, outcome in enumerate(Outcome)}


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    return max(outcomes, key=_SEVERITY.__getitem__)


class Stage(StrEnum):
    """The steps of one case. Only import, compile and run are TVM's."""

    LOAD = "load"
    TRACE = "trace"
    IMPORT = "import"
    COMPILE = "compile"
    REFERENCE = "reference"
    RUN = "run"
    JUDGE = "judge"
    ARBITER = "arbiter"

    @property
    def is_tvm(self) -> bool:
        return self in (Stage.IMPORT, Stage.COMPILE, Stage.RUN)


class Mode(StrEnum):
    """Where a case is compiled. Full: by the cell's own TVM. Cross: by the x86-64 TVM of its stack."""

    FULL = "full"
    CROSS = "cross"


class NativePart(StrEnum):
    """What the x86-64 cell of a stack does for an emulated one, apart from any compiling."""

    NONE = ""
    JUDGE = "judge"
    REFERENCE_AND_JUDGE = "reference and judge"


@dataclass(frozen=True)
class Element:
    """One element's three values, as text: JSON has no NaN, and no float holds every int64."""

    index: tuple[int, ...]
    tvm: str
    reference: str
    arbiter: str | None = None


@dataclass(frozen=True)
class ErrorMap:
    """Where in a tensor the error lies: its last two axes, pooled to a small grid.

    `levels` has one digit per grid square, row by row: 0 where nothing differs, 1 to 9 for the square's
    largest error as a share of the tensor's largest.
    """

    rows: int
    columns: int
    levels: str


@dataclass(frozen=True)
class Evidence:
    """The figures of the output that decided a comparison. Floats are finite or None."""

    output: str
    dtype: str
    shape: tuple[int, ...]
    elements: int
    differing: int  # outside the direct tolerance
    wrong: int = 0  # of those, held against TVM
    nan_mismatches: int = 0
    inf_mismatches: int = 0
    max_error: float | None = None  # largest finite |TVM - reference|
    tvm_ulp: float | None = None  # from the arbiter where one ran, else from the reference
    reference_ulp: float | None = None  # from the arbiter
    arbiter: str | None = None  # what arbitrated, if anything could
    worst: tuple[Element, ...] = ()  # worst first
    error_map: ErrorMap | None = None


@dataclass(frozen=True)
class Accuracy:
    """How far one output is from float64. The figures are None for integers, or where no arbiter ran."""

    output: str
    bits: str  # a hash
    excess: float | None = None  # the largest error, as a multiple of what rounding explains there
    overall: float | None = None  # the norm of the errors over that of the values, in epsilons
    # These need an arbiter that is more precise than the output, and so many elements that luck has no part.
    worst_ulp: float | None = None
    third_worst_ulp: float | None = None


class LocationKind(StrEnum):
    """What came of looking for a model's first wrong node."""

    ALONE = "alone"  # it fails by itself, given right inputs
    TOGETHER = "together"  # none does, but in the whole model this one's result is the first to be wrong
    CONVERTING = "converting"  # the frontend raised at this node. It was not seen to fail by itself
    HIDDEN = "hidden"  # with every value exposed, all are right
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Location:
    """The first wrong or failing node of a model, as far as the search for it got."""

    finding: LocationKind
    nodes: int = 0  # in the model
    position: int = 0  # of the node, from 1
    operator: str = ""
    name: str = ""  # ONNX: the node's, or its output's. torch: the submodule or the line that calls it
    why: str = ""  # the finding is unknown


@dataclass(frozen=True)
class CpuNeed:
    """The CPU that a script's target is for, where a cell does not have it."""

    arch: str
    features: tuple[str, ...] = ()  # as /proc/cpuinfo names them

    def __str__(self) -> str:
        return f"a CPU for {self.arch}" + (f" with {', '.join(self.features)}" if self.features else "")


# Where a script's exception is from: a check of its own, TVMScript's parser, the rest of TVM, or other code.
FailureSource = Literal["", "check", "parser", "tvm", "other"]


@dataclass(frozen=True)
class LayerError:
    """How far one node's result is from the reference's, when TVM runs the whole model."""

    position: int  # of the node, from 1
    operator: str
    name: str
    error: float  # the largest, as a share of the reference's largest value


@dataclass(frozen=True)
class ScriptRun:
    """A script's own part in a result, and the judge's opinion of its outputs or of its captured model."""

    outcome: Outcome
    message: str
    code: str = ""  # the line at which it stopped
    printed: str = ""  # on standard output
    bridged: tuple[str, ...] = ()  # a note on each name that this TVM calls otherwise
    judged: Outcome | None = None
    opinion: str = ""
    model: int | None = 0  # the captured model that goes the same way when this cell builds it, if any
    stand_in_from: str = ""  # where `Result.by_stand_in`, the stack in which the model was captured
    needs: CpuNeed | None = None  # where that is why it is skipped
    failed_by: FailureSource = ""

    @property
    def blames_its_model(self) -> bool:
        return self.model is not None and self.judged is not None and self.judged.against_tvm


# The kind's own reference, the arbiter in its place, or the outputs that came with the case.
ReferenceSource = Literal["own", "arbiter", "stored"]
Lowering = Literal["plainest", "default", "fusing"]  # TVM's own pipelines


@dataclass(frozen=True)
class BuildName:
    """A pipeline: any passes, and then one of TVM's own. A case, a profile or a kind may give one."""

    pipeline: Lowering = "default"
    passes: tuple[str, ...] = ()  # applied first, each as a call such as `FuseOps(2)`
    traces: tuple[ScheduleTrace, ...] = ()  # applied to the TIR functions, once the pipeline has made them

    def __str__(self) -> str:
        title = "the plainest build" if self.pipeline == "plainest" else f"the {self.pipeline} pipeline"
        title += " with a schedule" if self.traces else ""
        after = ", ".join(call.removesuffix("()") for call in self.passes)
        return f"{title} after {after}" if after else title


@dataclass(frozen=True)
class Result:
    """The outcome of one case in one cell, with its evidence and how it was obtained."""

    outcome: Outcome
    message: str = ""  # the judge's sentence, TVM's message, or why nothing was compared
    stage: Stage | None = None  # where it stopped, if it did not reach a verdict
    detail: str = ""  # a traceback, or the end of what a dying worker printed
    evidence: Evidence | None = None
    with_arbiter: bool = False  # disputed only: TVM is on the arbiter's side in every element
    reference: str = ""  # what TVM was compared with
    tvm_hash: str = ""  # of TVM's outputs
    reference_hash: str = ""
    vector: str | None = None  # widest vector code emitted ("none", "neon", "sve", ...); None if not examined
    notes: tuple[str, ...] = ()  # how the case was run: bound inputs, sizes given to symbolic dimensions
    seconds: float = 0.0
    data_set: int | None = None  # the one that decided, where the case has several
    foreseen: str = ""  # why the case itself expects this failure, as a test that is marked xfail does
    transient: bool = False  # memory ran out, or a process was killed or stalled: another try may differ
    script: ScriptRun | None = None
    build: BuildName | None = None  # the one that decided, where the case has several
    output: int | None = None  # the position of the one that decided
    reference_source: ReferenceSource = "own"
    reference_build: BuildName | None = None  # where the reference is another of TVM's builds
    unscheduled: Outcome | None = None  # of the same build without its schedule, where that was tried
    raised_at: str = ""  # the file and line of TVM's exception
    wrong_elements: int = 0  # in all outputs of all data sets, where `evidence` has one output's
    collected: str = ""  # a test's: `hash_of_ids` of all the tests that its file has in this cell
    accuracy: tuple[Accuracy, ...] = ()  # of each output of each data set, if that was asked for

    # The host adds the rest.
    case: str = ""
    cell: str = ""
    suite: str = ""  # empty for a case given by path
    kind: str = ""  # of case. Empty in another tool's result, and in older files
    operators: tuple[str, ...] = ()
    # A test's. Older files have it as the only operator, as another tool's have its class.
    test_file: str = ""
    digest: str = ""  # of the frozen case
    mode: Mode = Mode.FULL  # how this result was made
    native_part: NativePart = NativePart.NONE
    cross_outcome: Outcome | None = None  # what cross mode said, where full mode then had the last word
    seen: tuple[Outcome, ...] = ()  # the outcome of every try, where there were several
    cached: bool = False
    library_hash: str = ""  # in cross mode, of the case and the library that it was compiled to
    same_library: bool = False  # it did not run: the result is that of another TVM's equal library
    reached_outside: bool = False  # it used or was denied something beyond its cell, and so is never cached
    expected: bool = True
    reason: str = ""  # the expectation's reason, or why the result is unexpected
    issue: str = ""  # the expectation's upstream issue, as apache/tvm#123 or a link
    build_fault: bool = False  # an expectation puts it down to how this TVM was built, and not to TVM
    rerun: tuple[str, ...] = ()  # options of `run` that select this case alone, --cell aside
    varies: bool = False  # its tries gave different outputs
    made_up: bool = False  # its inputs were made up
    users_library: bool = False  # the cell only ran a library that the user had built
    reduced: str = ""  # in a hunt, the smallest graph or kernel of its finding, as text
    location: Location | None = None  # a run seeks it only for an unexpected failure
    layer_errors: tuple[LayerError, ...] | None = None  # of a model that is only rounding. None: not measured

    @property
    def flaky(self) -> bool:
        return len(set(self.seen)) > 1

    @property
    def modes_disagree(self) -> bool:
        return self.cross_outcome not in (None, self.outcome)

    @property
    def unexpected(self) -> bool:
        """A broken result is never expected."""
        return not self.expected or self.outcome is Outcome.BROKEN

    @property
    def hit_limit(self) -> bool:
        """It ran out of time or memory, which a faster or larger machine may not."""
        stopped = self.outcome.against_tvm and not self.outcome.wrong
        return self.outcome is Outcome.TIMEOUT or (stopped and self.transient)

    @property
    def undecided(self) -> bool:
        """The outputs differ and the judge could not finish. That is neither against TVM nor green."""
        return self.outcome is Outcome.NO_REFERENCE and self.stage is Stage.ARBITER

    @property
    def by_stand_in(self) -> bool:
        """The script could not run in this cell, and the outcome is that of a model captured in another."""
        return bool(self.script and self.script.outcome is Outcome.SKIPPED and self.outcome.judged)

    @property
    def unfinished(self) -> bool:
        """At some try, time or memory ran out before it was judged. So it may be wrong."""
        tries = {self.outcome, *self.seen} - {Outcome.BROKEN}
        return self.undecided or (self.transient and not all(outcome.judged for outcome in tries))

    @property
    def right(self) -> bool:
        """Compared, and not found wrong."""
        return self.outcome.accepted and (self.outcome is not Outcome.DISPUTED or self.with_arbiter)


def undecided_result(ending: str, setting: str) -> Result:
    """The result of a case whose arbiter could not finish. `setting` is the limit that it may have met."""
    message = (
        f"The outputs differ, and the judge could not tell rounding from a fault: its arbiter {ending}. "
        f"Raise `{setting}` in the configuration."
    )
    return Result(Outcome.NO_REFERENCE, message, Stage.ARBITER, transient=True)


def hash_of_ids(ids: Iterable[str]) -> str:
    """A short name for a set of cases."""
    return hashlib.sha256(ascii(sorted(ids)).encode()).hexdigest()[:16]
