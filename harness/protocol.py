"""What the host and a worker say to each other. Standard library only.

The host sends a request. The worker sends any number of `StageBegan`, and then the request's reply or an
`Ending`. Requests are pickled. Replies are JSON frames, since the host must not trust a cell.
"""

from __future__ import annotations

import pickle
import signal
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from harness import messages
from harness.cases import Bundle, Draft, Frozen
from harness.results import BuildName, NativePart, Result, Stage

Library = dict[str, Any]  # a compiled model, in a form that a frame can carry
# What a worker is asked to do of a case. `compile` is the role of an emulated cell's x86-64 twin, which also
# judges for it. One that observes leaves the judging to that twin, and one that executes the reference too.
Role = Literal["full", "compile", "run", "observe", "observe library", "execute"]
WARMED_FOR: dict[Role, frozenset[Stage]] = {
    "full": frozenset({Stage.COMPILE, Stage.REFERENCE, Stage.JUDGE}),
    "compile": frozenset({Stage.COMPILE}),
    "run": frozenset({Stage.REFERENCE, Stage.JUDGE}),
    "observe": frozenset({Stage.COMPILE, Stage.REFERENCE}),
    "observe library": frozenset({Stage.REFERENCE}),
    "execute": frozenset(),
}
Depth = Literal["legalise", "compile", "run"]  # how far a traced model is taken
_SIGNALS = {int(each): each.name for each in signal.Signals}


@dataclass(frozen=True)
class Settings:
    """The configuration of one worker: its role, target, pipeline and time limit."""

    role: Role
    target_arch: str
    mcpu: str = ""
    features: tuple[str, ...] = ()  # that the CPU must have to run the kernels
    pipeline: BuildName = field(default_factory=BuildName)
    examine_code: bool = False  # costs a second pass of LLVM's back end
    measure_accuracy: bool = False  # costs the arbiter, even where TVM agrees with the reference
    timeout: float = 120  # seconds for one stage


# Requests that the worker answers itself.


@dataclass(frozen=True)
class Hello:
    """The first request, for the worker's self-check. Answered by Facts or Refused."""

    settings: Settings
    files: tuple[str, ...] = ()  # of the tvm package, to be hashed


@dataclass(frozen=True)
class Load:
    """A request to import and warm up what a kind of case needs. Answered by Loaded."""

    kind: str
    role: Role = "full"  # a worker that has only run kernels can be asked to compile too


INTRINSICS = "tensor intrinsics"  # what Load names in place of a kind, for the cases that have a schedule


@dataclass(frozen=True)
class Hold:
    """A request to keep the blobs whose bytes follow it, in place of `HELD_BLOBS`. Answered by Loaded."""

    sizes: dict[str, int]  # by name


HELD_BLOBS: dict[str, bytes] = {}  # in a worker, whose forks all share this one copy


# Requests that it hands to a forked child.


@dataclass(frozen=True, kw_only=True)
class Task:
    """A request that a forked child serves."""

    group: str | None = ""  # tasks of one group may share a process. None: this one has a process to itself
    fresh: bool = False  # no earlier task may have run in the process
    bundle: Bundle = field(default_factory=Bundle)  # laid out in the process's own folder


@dataclass(frozen=True)
class CaseTask(Task):
    """A task about one frozen case."""

    case: bytes  # packed. The worker must hold its blobs

    def unpacked(self) -> Frozen:
        return Frozen.unpack(self.case, HELD_BLOBS.__getitem__)


@dataclass(frozen=True)
class Run(CaseTask):
    """A request to run and judge a case. Answered by Ran."""

    library: Library | None = None
    lost: dict[Stage, str] = field(default_factory=dict)
    schedule: str = ""  # the origin of the case's schedule, if it has one
    build: BuildName | None = None  # for such a case, the traces to apply in place of seeking them
    measure_accuracy: bool = False
    native_part: NativePart = NativePart.NONE  # which the host is to try first, with Observe and Judge


@dataclass(frozen=True)
class Observe(CaseTask):
    """A request to run a case, and leave the judging to another cell. Answered by Observed, or by Ran where
    TVM gets no further."""

    library: Library | None = None
    with_reference: bool = True  # without, it needs a library


@dataclass(frozen=True)
class Judge(CaseTask):
    """A request to judge what another cell has observed. Answered by Ran or Refused."""

    observation: bytes
    measure_accuracy: bool = False


@dataclass(frozen=True)
class Compile(CaseTask):
    """A request to cross-compile a case. Answered by Compiled, or by Ran where TVM gets no further."""

    build: BuildName | None = None  # as for Run


@dataclass(frozen=True)
class FindSchedule(CaseTask):
    """A request for a case's traces, on another cell's target. Answered by Scheduled, or by Ran."""


@dataclass(frozen=True)
class ListOpened(CaseTask):
    """A request for those of the bundle's files that the case opens as it runs. Answered by Names."""

    freezing: bool = False  # or as its inputs are made


@dataclass(frozen=True)
class Trace(CaseTask):
    """A request for the lines of TVM's Python that a case runs. Answered by Traced."""

    depth: Depth


@dataclass(frozen=True)
class TraceImports(Task):
    """A request for the lines that importing `tvm` and the loaded `modules` runs. Answered by Traced."""

    modules: tuple[str, ...]


@dataclass(frozen=True)
class Inspect(CaseTask):
    """A request for what `Kind.inspect` says of a case. Answered by Inspected or Refused."""

    what: str


@dataclass(frozen=True)
class Vary(CaseTask):
    """A request for up to `number` seeded variants of a case. Answered by Collected."""

    relatives: tuple[bytes, ...]  # packed cases of the same operator, without blobs
    seed: tuple[int, ...]
    number: int


@dataclass(frozen=True)
class Collect(Task):
    """A request to freeze the cases of a user's code. Answered by Collected or Refused."""

    draft: Draft
    lost: dict[Stage, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ListSuite(Task):
    """A request for the names of a suite's cases. Answered by Names or MissingModule."""

    module: str


@dataclass(frozen=True)
class Freeze(Task):
    """A request to freeze one case of a suite. Answered by Collected or MissingModule."""

    module: str
    name: str


Request = Hello | Load | Hold | Task


@dataclass(frozen=True)
class Facts:
    """What a cell says of itself."""

    arch: str
    cpu: str
    python: str
    versions: dict[str, str]  # of the installed packages
    tvm: str  # the version of the one that was imported
    llvm: str
    target: str
    hashes: dict[str, str | None]  # of the files that Hello named, or None for one that is not there
    probe: bytes  # a small ONNX case. Empty from a worker that only executes, and so has not loaded onnx
    ffi_misfit: str = ""  # the sign, if there is one, that its TVM was built for another tvm-ffi


@dataclass(frozen=True)
class Loaded:
    """The acknowledgement of Load or Hold."""


@dataclass(frozen=True)
class Ran:
    """The reply that holds a case's result."""

    result: Result
    keeps_process: bool = False  # even if the answer is wrong


@dataclass(frozen=True)
class Compiled:
    """The reply that holds a library for another cell to run."""

    library: Library | None  # None where only the other cell's own TVM can be trusted to compile it


@dataclass(frozen=True)
class Observed:
    """The reply that holds a case's outputs, for another cell to judge."""

    observation: bytes | None  # None where only this cell can judge it
    kept_in_bounds: bool = False  # the process's kernels have run under the memory guard, which saw no fault
    repeatable: bool = True  # nothing but the request went into it


@dataclass(frozen=True)
class Scheduled:
    """The reply that holds a case's traces."""

    build: BuildName


@dataclass(frozen=True)
class Traced:
    """The Python of the tvm package that ran."""

    lines: dict[str, list[int]]  # by path within the package
    functions: list[str]  # by their qualified names
    result: Result | None = None  # of a case that is not a model


@dataclass(frozen=True)
class Inspected:
    """The reply that holds what `Kind.inspect` returned."""

    data: bytes  # as `harness.tensors.encode` writes it


@dataclass(frozen=True)
class Collected:
    """The reply that holds frozen cases."""

    cases: dict[str, bytes]  # packed, by name
    repeatable: bool = True  # nothing but the request went into them


@dataclass(frozen=True)
class Names:
    """The reply that lists cases or files."""

    names: list[str]


@dataclass(frozen=True)
class MissingModule:
    """The reply of a suite that cannot import what it needs."""

    module: str  # which an optional layer would bring


@dataclass(frozen=True)
class Refused:
    """The reply to a request that the cell or the user's files rule out."""

    reason: str


@dataclass(frozen=True)
class StageBegan:
    """A notice of progress, by which the host knows whom to blame for a crash or a hang."""

    stage: Stage
    build: BuildName | None = None  # of a case's several builds, the one that begins here


@dataclass(frozen=True)
class Raised:
    """The harness's own exception."""

    traceback: str

    def __str__(self) -> str:
        return f"raised {self.traceback.strip().splitlines()[-1]}"


@dataclass(frozen=True)
class Died:
    """The ending of a process that exited or was killed before it replied."""

    code: int  # as subprocess has it: a signal's number is negative

    def __str__(self) -> str:
        if self.code >= 0:
            return f"exited with code {self.code}"
        name = _SIGNALS.get(-self.code, f"signal {-self.code}")
        return f"was killed by {name}" + (", as happens when memory runs out" if name == "SIGKILL" else "")

    @property
    def from_outside(self) -> bool:
        return -self.code in (signal.SIGKILL, signal.SIGTERM)


@dataclass(frozen=True)
class Stalled:
    """The ending of a process that ran out of time in one stage."""

    seconds: float

    def __str__(self) -> str:
        return f"gave no answer in {self.seconds:g} s"


Ending = Raised | Died | Stalled
Reply = (
    Facts
    | Loaded
    | Ran
    | Compiled
    | Observed
    | Scheduled
    | Inspected
    | Traced
    | Collected
    | Names
    | MissingModule
    | Refused
)
Message = Reply | Ending | StageBegan


def pack_request(request: Request) -> bytes:
    return messages.pack(pickle.dumps(request, protocol=5))


def receive_request(read: Callable[[int], bytes]) -> Request:
    request: Request = pickle.loads(messages.receive(read))
    return request


def pack_message(message: Message) -> bytes:
    return messages.pack([type(message).__name__, message])
