"""The warm workers of one cell, which take one case at a time."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from harness import schedule_trace
from harness.case_schedule import Origin, Schedule
from harness.case_settings import CaseSettings
from harness.cases import Case, CaseError, ExhaustedError, Frozen
from harness.kinds import KINDS, PROBING, vector_length_probe
from harness.machine import machine_code
from harness.protocol import (
    INTRINSICS,
    Compile,
    Compiled,
    Died,
    Ending,
    FindSchedule,
    Inspect,
    Inspected,
    Judge,
    ListOpened,
    Names,
    Observe,
    Observed,
    Ran,
    Refused,
    Role,
    Run,
    Scheduled,
    Stalled,
    Task,
)
from harness.results import BuildName, Mode, NativePart, Outcome, Result, Stage
from matrix.cells import layers
from matrix.cells.cell import Cell
from matrix.errors import BrokenError
from matrix.host.files import key_of
from matrix.running import blame, node_by_node, scheduled
from matrix.running.confirm import confirm, deciding_mode, native_part_to_confirm
from matrix.running.connection import Answer, WorkerConnection, WorkerLostError
from matrix.workspace import Workspace
from reports.run import CellInfo

T = TypeVar("T")

_RESTARTS = 2  # for one case
_SHOWN = ("tvm", "apache-tvm-ffi", "torch", "torchvision", "onnx", "onnxruntime", "numpy")


class CellRunner:
    """What runs cases in one built cell. Its workers start when they are first needed."""

    def __init__(self, workspace: Workspace, cell: Cell) -> None:
        self.cell = cell
        self._workspace = workspace
        self._workers: dict[bool, WorkerConnection] = {}  # by whether it only compiles
        self._self_checks: dict[Mode, Result] = {}
        self._recalled: dict[str, Result] = {}  # by `library_hash`
        self._interrupted = False
        self._lock = threading.Lock()

    def describe(self, mode: Mode) -> CellInfo:
        """Start the workers, and have the cell prove itself. Raises BrokenError."""
        cell, workspace = self.cell, self._workspace
        runner = self._worker("execute" if mode is Mode.CROSS else "full")
        compiler = self._worker("compile" if mode is Mode.CROSS else "full")
        facts = runner.facts()
        native_part = NativePart.REFERENCE_AND_JUDGE if mode is Mode.CROSS else NativePart.NONE
        self_check = self._self_check(mode, native_part)
        # The stack's torch is named whether or not this run needs its layer.
        torch = {pin.name: pin.version for pin in layers.torch_layer(workspace.config, cell).pins}
        versions = runner.versions() | {"torch": cell.stack.torch} | torch  # conda-forge calls it pytorch
        info = replace(
            info_before_start(workspace, cell),
            versions={name: versions[name] for name in _SHOWN if name in versions} | {"python": facts.python},
            llvm=compiler.facts().llvm,
            target=compiler.facts().target,
            notes=_notes(workspace, cell),
            failed_self_check=None if self_check.outcome is Outcome.PASS else self_check,
        )
        if cell.arch == workspace.engine(cell.arch).arch:
            return replace(info, cpu=facts.cpu, execution="native")
        info = replace(info, cpu=f"{cell.profile.qemu_cpu} (QEMU)")
        return replace(info, execution="cross-compiled" if mode is Mode.CROSS else "emulated")

    def evaluate(self, frozen: Frozen, mode: Mode = Mode.FULL, *, once: bool = False) -> Result:
        """A result that is confirmed if it is against TVM, and never cached: for reducers and generators."""
        bundle = self._workspace.frozen.bundle(frozen.bundle)
        group = group_of(frozen.kind, frozen.bundle, threads=CaseSettings.of(frozen).threads)
        schedule = Schedule.of(frozen)
        task = Run(frozen.pack(), schedule=schedule.origin if schedule else "", bundle=bundle, group=group)
        native_part = NativePart.REFERENCE_AND_JUDGE if mode is Mode.CROSS else NativePart.NONE
        result = self._judged(replace(task, native_part=native_part), frozen.kind, mode)
        if once or not result.outcome.against_tvm:
            return result
        deciding = deciding_mode(self.cell)
        again = replace(task, fresh=True, native_part=native_part_to_confirm(result, deciding))
        return confirm(result, lambda: self._judged(again, frozen.kind, deciding), deciding=deciding)

    def try_generated(self, frozen: Frozen, mode: Mode, *, fresh: bool = False) -> Result:
        """One bare try of a scheduled case whose code is ours, so that it may share a process."""
        return self._try(Run(frozen.pack(), schedule=Origin.GIVEN, fresh=fresh), frozen.kind, mode)

    def attempt(
        self,
        case: Case,
        mode: Mode,
        *,
        fresh: bool = False,
        measured: bool = False,
        native_part: NativePart = NativePart.NONE,
    ) -> Result:
        """One try of a stored case. The result of a `measured` one has the accuracy of each output.

        A `native_part` needs a cell that has been built for cross mode.
        """
        store = self._workspace.frozen
        group = group_of(case.kind, case.bundle, built_in=case.built_in, threads=case.threads)
        bundle = store.bundle(case.bundle)
        task = Run(store.read(case), schedule=case.schedule, bundle=bundle, group=group, fresh=fresh)
        task = replace(task, measure_accuracy=measured, native_part=native_part)
        return self._judged(task, case.kind, mode)

    def recall(self, result: Result) -> None:
        """Takes note of another TVM's result on the same runtime, so that an equal library need not run."""
        if result.library_hash and not (result.flaky or result.varies or result.transient):
            self._recalled[result.library_hash] = replace(result, same_library=True, cached=False, seen=())

    def inspect(self, case: Frozen, what: str, role: Role = "run") -> Any:
        """What `Kind.inspect` answers in the cell. Raises CaseError."""
        from harness import tensors  # here, so that a run which inspects nothing does not load NumPy

        bundle, group = self._workspace.frozen.bundle(case.bundle), group_of(case.kind, case.bundle)
        answer = self.ask(Inspect(case.pack(), what, bundle=bundle, group=group), case.kind, role).message
        if isinstance(answer, Inspected):
            return tensors.decode(answer.data)
        if isinstance(answer, Ending) and blame.is_transient(answer):
            raise ExhaustedError(f"its process {answer}")
        raise CaseError(answer.reason if isinstance(answer, Refused) else f"its process {answer}")

    def opened_files(self, case: Frozen, *, freezing: bool = False) -> list[str]:
        """Those of its bundle that the case opens as it runs and, with `freezing`, as its inputs are made."""
        if not case.bundle:
            return []
        task = ListOpened(
            case.pack(), freezing, bundle=self._workspace.frozen.bundle(case.bundle), group=None
        )
        answer = self.ask(task, case.kind).message
        if not isinstance(answer, Names):
            raise BrokenError(f"{self.cell.id} cannot tell which files the case opens: its process {answer}")
        return answer.names

    def ask(self, task: Task, kind: str, role: Role = "full") -> Answer:
        """For the tasks that make or trace cases. `kind` is the one whose libraries they need."""

        def once() -> Answer:
            worker = self._worker(role)
            worker.load(kind, role)
            return worker.ask(task)

        return self._restarting_lost_workers(once)

    def interrupt(self) -> None:
        with self._lock:
            self._interrupted = True
            for worker in self._workers.values():
                worker.interrupt()

    def close(self) -> None:
        with self._lock:
            workers, self._workers = self._workers, {}
        for worker in workers.values():
            worker.close()

    def _judged(self, task: Run, kind: str, mode: Mode) -> Result:
        result = self._try(task, kind, mode)
        if task.schedule:  # its nodes would get other schedules apart, so they are not judged one by one
            return scheduled.explained(
                result, lambda build: self._try(replace(task, build=build), kind, mode)
            )
        if not node_by_node.may_hide_a_fault(result):
            return result

        def evaluate(part: Frozen) -> Result:
            again = replace(task, case=part.pack(), native_part=result.native_part)
            return self._try(again, part.kind, result.mode)

        case = self._workspace.frozen.unpack(task.case)
        inspector = _NativeInspector(self) if result.native_part else self
        return node_by_node.look_again(case, result, inspector, evaluate)

    def _try(self, task: Run, kind: str, mode: Mode) -> Result:
        if KINDS[kind].isolation == "exec":  # each of its tries is in a fresh process as it is
            task = replace(task, fresh=False)
        return self._restarting_lost_workers(lambda: self._try_once(task, kind, mode))

    def _restarting_lost_workers(self, action: Callable[[], T]) -> T:
        """A worker that has gone is replaced. Raises BrokenError if its successors go too."""
        for _ in range(_RESTARTS):
            try:
                return action()
            except WorkerLostError as error:
                if self._interrupted:
                    raise
                self._workspace.progress.say(f"warning: {error}\nA new worker does the case in hand again.")
                self.close()
        return action()

    def _worker(self, role: Role) -> WorkerConnection:
        with self._lock:
            if self._interrupted:
                raise BrokenError("the run was interrupted")
            foreign = role == "compile"  # the cell's own worker serves both of the other roles
            if foreign not in self._workers:
                self._workers[foreign] = WorkerConnection(self._workspace, self.cell, role)
            return self._workers[foreign]

    def _self_check(self, mode: Mode, native_part: NativePart = NativePart.NONE) -> Result:
        """The self-check's result. Raises BrokenError for a failure, unless TVM is a changed one."""
        if mode not in self._self_checks:
            own = self._worker("full" if mode is Mode.FULL else "execute").facts().probe
            probe = Run(own or self._worker("compile").facts().probe, native_part=native_part)
            self._self_checks[mode] = self._run_self_check(probe, mode)
        return self._self_checks[mode]

    def _run_self_check(self, probe: Run, mode: Mode) -> Result:
        result = self._run(probe, PROBING.name, mode)
        if result.outcome is Outcome.PASS:
            return self._prove_vector_length(mode) or result
        if self.cell.tvm.may_be_faulty and result.outcome.against_tvm:
            return result
        raise BrokenError(
            f"{self.cell.id} failed its self-check: adding two tensors gave {result.outcome}. "
            f"{result.message}\n{result.detail}".strip()
        )

    def _prove_vector_length(self, mode: Mode) -> Result | None:
        """Its failure, if a changed TVM may be to blame. Raises BrokenError for any other."""
        if not (bits := self.cell.profile.sve_bits):
            return None
        probe = vector_length_probe(bits)
        result = self._run(Run(probe.pack(), schedule=Origin.GIVEN, build=BuildName()), probe.kind, mode)
        if result.outcome is Outcome.PASS:
            return None
        if self.cell.tvm.may_be_faulty and result.outcome.against_tvm and not result.outcome.wrong:
            return result
        if result.evidence and result.evidence.worst:
            problem = (
                f"a kernel sees vectors of {result.evidence.worst[0].tvm} bits, and not of {bits}. "
                "Correct sve-bits or qemu-cpu, or run it on x86-64, where QEMU emulates any length."
            )
        else:
            problem = f"asking for the length of its vectors gave {result.outcome}. {result.message}"
        raise BrokenError(f"{self.cell.id} failed its self-check: {problem}")

    def _try_once(self, task: Run, kind: str, mode: Mode) -> Result:
        if not (KINDS[kind].crosses or task.schedule):
            task, mode = replace(task, native_part=NativePart.NONE), Mode.FULL
        self._self_check(mode, task.native_part)
        return self._run(task, kind, mode)

    def _without_library(self, task: Run, kind: str) -> Result:
        """A case that cross mode cannot compile."""
        native_part = NativePart.JUDGE if task.native_part else NativePart.NONE
        return self._try_once(replace(task, native_part=native_part), kind, Mode.FULL)

    @property
    def _is_emulated(self) -> bool:
        return self.cell.arch != self._workspace.engine(self.cell.arch).arch

    def _build_compiler(self) -> None:
        """In full mode, an emulated cell needs it only if some case has a schedule to be found."""
        if True not in self._workers:
            self._workspace.engine(self.cell.arch).build(self.cell.compiler())

    def _needs_intrinsics(self, task: Run, role: Role) -> bool:
        """Whether the worker should load them for all its children, each of which would otherwise."""
        if role not in ("full", "compile") or not task.schedule:
            return False
        if task.build:
            return schedule_trace.tensorizes(task.build.traces)
        return role == "compile" or not self._is_emulated

    def _run(self, task: Run, kind: str, mode: Mode) -> Result:
        seconds = 0.0
        transient = False
        library_hash = ""

        def ask(role: Role, question: Task) -> Answer:
            nonlocal seconds
            worker = self._worker(role)
            worker.load(kind, role)
            if self._needs_intrinsics(task, role):
                worker.load(INTRINSICS, role)
            started = time.monotonic()
            answer = worker.ask(question)
            seconds += time.monotonic() - started
            return answer

        def finish(answer: Answer) -> Result:
            if isinstance(answer.message, Ran):
                result = answer.message.result
            else:
                assert isinstance(answer.message, Ending)
                result = blame.result_of(answer.message, answer.stage, answer.log)
                if answer.build and not task.schedule:
                    message = f"With {answer.build}: {result.message}"
                    result = replace(result, message=message, build=answer.build)
            if task.schedule:
                result = replace(result, build=answer.build or task.build)
            result = replace(result, transient=result.transient or transient, library_hash=library_hash)
            return replace(result, mode=mode, seconds=round(seconds, 3))

        if mode is Mode.CROSS:
            answer = ask("compile", Compile(task.case, task.build, **_placing(task)))
            if not isinstance(answer.message, Compiled):
                return finish(answer)
            if answer.message.library is None:
                return self._without_library(task, kind)
            library_hash = key_of(task.case, answer.message.library)
            if library_hash in self._recalled and not (task.fresh or task.measure_accuracy):
                return replace(self._recalled[library_hash], seconds=round(seconds, 3))
            task = replace(task, library=answer.message.library, build=answer.build)
        elif task.schedule not in ("", Origin.GIVEN) and not task.build and self._is_emulated:
            self._build_compiler()
            answer = ask("compile", FindSchedule(task.case, **_placing(task)))
            if not isinstance(answer.message, Scheduled):
                return finish(answer)
            task = replace(task, build=answer.message.build)
        if task.native_part and (judged := self._judge_natively(task, ask)):
            return finish(judged)
        while True:
            answer = ask("run" if mode is Mode.CROSS else "full", task)
            dispensable = answer.stage in (Stage.REFERENCE, Stage.ARBITER) and answer.stage not in task.lost
            if not (isinstance(answer.message, Died | Stalled) and dispensable):
                return finish(answer)
            transient |= blame.is_transient(answer.message)
            task = replace(task, lost=task.lost | {answer.stage: str(answer.message)})  # TVM runs without it

    def _judge_natively(self, task: Run, ask: Callable[[Role, Task], Answer]) -> Answer | None:
        """Has the cell only observe the case, and its x86-64 twin judge it. None where that settles nothing,
        so that the cell must run the case again with its own reference and judge."""
        with_reference = task.native_part is NativePart.JUDGE
        role: Role = "observe library" if with_reference else "execute"
        role = "observe" if task.library is None else role
        answer = ask(role, Observe(task.case, task.library, with_reference, **_placing(task)))
        if not isinstance(observed := answer.message, Observed):
            return None if answer.stage is Stage.REFERENCE else answer
        if observed.observation is None:
            return None
        answer = ask(
            "compile", Judge(task.case, observed.observation, task.measure_accuracy, **_placing(task))
        )
        if not isinstance(answer.message, Ran):
            return None
        result = answer.message.result
        if result.outcome.against_tvm and not observed.kept_in_bounds:  # it may have corrupted its process
            self._worker(role).retire(task.group)
        if not (with_reference or self._stands_on_native_reference(result)):
            return None
        reached_outside = result.reached_outside or not observed.repeatable
        result = replace(result, native_part=task.native_part, reached_outside=reached_outside)
        return replace(answer, message=Ran(result))

    def _stands_on_native_reference(self, result: Result) -> bool:
        """Where the reference is in doubt, its machine may matter. A failure stands only if full mode, which
        has the cell's own reference, can overrule it."""
        return result.right or (result.outcome.against_tvm and self.cell.tvm.compiles)


@dataclass(frozen=True)
class _NativeInspector:
    """The `Inspector` that asks an emulated cell's x86-64 twin."""

    runner: CellRunner

    def inspect(self, case: Frozen, what: str) -> Any:
        return self.runner.inspect(case, what, "compile")


def _placing(task: Task) -> dict[str, Any]:
    """The fields that choose a task's process and its files."""
    return {"group": task.group, "fresh": task.fresh, "bundle": task.bundle}


def group_of(kind: str, bundle: str, *, built_in: bool = False, threads: int = 1) -> str | None:
    """Which tasks a case may share a process with. A user's code never shares one with another case."""
    isolation = KINDS[kind].isolation
    if threads > 1:  # TVM sizes its pool of threads once in a process
        return None
    if isolation == "exec":
        return bundle or None
    return "" if not bundle and (isolation == "shared" or built_in) else None


def info_before_start(workspace: Workspace, cell: Cell) -> CellInfo:
    """What is known of a cell before it starts."""
    engine = workspace.engine(cell.arch)
    vector = machine_code.widest_of(cell.profile.features)
    return CellInfo(cell.id, cell.stack_name, cell.arch, cell.profile_name, engine=engine.name, vector=vector)


def _notes(workspace: Workspace, cell: Cell) -> tuple[str, ...]:
    notes = []
    if workspace.config.torch_index and cell.arch == "x86_64":
        notes.append("CPU-only torch, which is another build than the default")
    if cell.profile.build != BuildName():
        notes.append(f"Relax's {str(cell.profile.build).removeprefix('the ')}")
    return tuple(filter(None, [*notes, cell.tvm.note]))
