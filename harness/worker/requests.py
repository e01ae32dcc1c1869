"""Answers the host's requests, with this cell's TVM."""

from __future__ import annotations

import functools
import hashlib
import importlib
import platform
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from harness import adapters, tensors
from harness.blame import Stages, StoppedError
from harness.cases import Bundle, CaseError, Draft, Frozen
from harness.kinds import KINDS, PROBING, forked, variations
from harness.kinds.kind import Context
from harness.machine import cpu, guarded_memory, opened_files, outside_files, process_tree
from harness.protocol import (
    INTRINSICS,
    Collect,
    Collected,
    Compile,
    Compiled,
    Died,
    Facts,
    FindSchedule,
    Freeze,
    Hello,
    Inspect,
    Inspected,
    Judge,
    ListOpened,
    ListSuite,
    Load,
    Loaded,
    Message,
    MissingModule,
    Names,
    Observe,
    Observed,
    Ran,
    Refused,
    Reply,
    Request,
    Run,
    Scheduled,
    Settings,
    StageBegan,
    Task,
    Trace,
    TraceImports,
    Vary,
)
from harness.results import Outcome, Result, Stage
from harness.worker import tracing


class RequestHandler:
    """The dispatcher that serves each request with this cell's TVM."""

    def __init__(self, settings: Settings) -> None:
        warnings.simplefilter("ignore")
        _stop_tqdm_from_starting_a_thread()
        self._settings = settings
        self._adapter = adapters.load(settings)
        self._bundle_written = False

    def handle(self, request: Request, tell: Callable[[Message], None]) -> Reply:
        stages = Stages(
            lambda stage: tell(StageBegan(stage)), lambda build: tell(StageBegan(Stage.LOAD, build))
        )
        context = Context(self._adapter, self._settings, stages)
        if isinstance(request, Task):
            self._write_bundle(request.bundle)
        match request:
            case Hello():
                return self._self_check(request, context)
            case Load() if request.kind == INTRINSICS:
                from harness.schedules import intrinsics

                with suppress(Exception):  # the case that needs them meets it again, and blames TVM
                    intrinsics.load_intrinsics(self._settings.target_arch)
                return Loaded()
            case Load():
                settings = replace(self._settings, role=request.role)
                KINDS[request.kind].load(replace(context, settings=settings))
                return Loaded()
            case Run():
                context = replace(context, library=request.library, lost=request.lost, build=request.build)
                settings = replace(self._settings, measure_accuracy=request.measure_accuracy)
                context = replace(context, settings=settings)
                return _run_or_compile(request, context)
            case Observe():
                return _run_or_compile(request, replace(context, library=request.library))
            case Judge():
                settings = replace(self._settings, measure_accuracy=request.measure_accuracy)
                return _judge(request, replace(context, settings=settings))
            case Compile():
                return _run_or_compile(request, replace(context, build=request.build))
            case FindSchedule():
                return _run_or_compile(request, context)
            case ListOpened():
                return _list_opened(request, context)
            case Trace():
                return tracing.of_case(request, context)
            case TraceImports():
                return tracing.of_imports(request)
            case Inspect():
                return _inspect(request, context)
            case Vary():
                return _vary(request)
            case Collect():
                return _collect(request, replace(context, lost=request.lost))
            case ListSuite() | Freeze():
                return _from_suite(request)
        raise TypeError(f"unknown request {type(request).__name__}")

    def _write_bundle(self, bundle: Bundle) -> None:
        """All the tasks that share a process have the same files."""
        if not self._bundle_written:
            self._bundle_written = True
            for name, data in bundle.files.items():
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_bytes(data)

    def _self_check(self, hello: Hello, context: Context) -> Facts | Refused:
        from harness.adapters import llvm  # not above: `adapters.load` must be the first to import TVM

        settings = self._settings
        missing = sorted(set(settings.features) - cpu.features()) if settings.role != "compile" else []
        if missing:
            return Refused(
                f"its CPU ({cpu.model()}) lacks {', '.join(missing)}. Run it on another machine. "
                "On x86-64, QEMU emulates the CPU of an AArch64 profile."
            )
        try:
            target = llvm.target(settings)
        except ValueError as error:
            return Refused(f"{error}. Correct the profile's mcpu.")
        PROBING.load(context)
        folders = (folder for place in reversed(sys.path) for folder in Path(place).glob("*.dist-info"))
        tvm = sys.modules["tvm"]
        return Facts(
            arch=platform.machine(),
            cpu=cpu.model(),
            python=platform.python_version(),
            versions=dict(folder.stem.split("-", 1) for folder in folders),
            tvm=tvm.__version__,
            llvm=str(tvm.target.codegen.llvm_version_major()),
            target=str(target),
            hashes={name: _hash(Path(tvm.__path__[0], name)) for name in hello.files},
            probe=b"" if settings.role == "execute" else PROBING.probe().pack(),
            ffi_misfit=_ffi_misfit(tvm) if "tvm_ffi" in sys.modules else "",
        )


def _stop_tqdm_from_starting_a_thread() -> None:
    """torch makes a progress bar wherever a layer has tqdm. With a second thread in the worker, QEMU aborts
    as soon as a fork starts one, as ONNX Runtime does for a reporter's script."""
    with suppress(ImportError):
        importlib.import_module("tqdm").tqdm.monitor_interval = 0


def _ffi_misfit(tvm: ModuleType) -> str:
    """Has tvm-ffi walk the fields of TVM's objects, in a fork: a pair that misfits still compiles models."""
    ending = Died(process_tree.exit_code_in_fork(lambda: tvm.ir.save_json(tvm.ir.Range(0, 4))))
    if not ending.code or ending.from_outside:
        return ""
    return f"a process that called tvm.ir.save_json {ending}"


def _hash(file: Path) -> str | None:
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.exists() else None


def _run_or_compile(request: Run | Observe | Compile | FindSchedule, context: Context) -> Reply:
    case = request.unpacked()
    kind = KINDS[case.kind]
    try:
        if case.skip:
            result = Result(Outcome.SKIPPED, case.skip)
        elif isinstance(request, Observe):
            observation = kind.observe(case, context, with_reference=request.with_reference)
            return Observed(observation, context.adapter.guards_memory and not guarded_memory.TAKEN_FAULTS)
        elif isinstance(request, Compile):
            return Compiled(kind.compile(case, context))
        elif isinstance(request, FindSchedule):
            return Scheduled(kind.find_schedule(case, context))
        else:
            result = kind.run(case, context)
    except StoppedError as stopped:
        result = stopped.result
    return Ran(replace(result, notes=case.notes + result.notes), kind.keeps_process(case))


def _judge(request: Judge, context: Context) -> Ran | Refused:
    case = request.unpacked()
    if result := KINDS[case.kind].judge(case, request.observation, context):
        return Ran(replace(result, notes=case.notes + result.notes))
    return Refused("only the cell that ran the case can judge it")


def _inspect(request: Inspect, context: Context) -> Inspected | Refused:
    case = replace(request.unpacked(), options={})
    try:
        return Inspected(tensors.encode(KINDS[case.kind].inspect(case, request.what, context)))
    except CaseError as error:
        return Refused(str(error))


def _vary(request: Vary) -> Collected:
    case, relatives = request.unpacked(), [Frozen.unpack(packed) for packed in request.relatives]
    draw = KINDS[case.kind].variants(case, relatives)
    variants = variations.valid_draws(draw, request.seed, request.number)
    return Collected({str(number): variant.pack() for number, variant in enumerate(variants)})


def _list_opened(request: ListOpened, context: Context) -> Names:
    """In a fork, since the case may well crash or hang."""
    case = request.unpacked()
    silent = replace(context, stages=Stages(lambda _: None))

    def run(_: forked.Report) -> None:
        if request.freezing:
            draft = Draft(case.kind, case.model.decode(), request.bundle, case.layers, case.options)
            _collect(Collect(draft), silent)
        _run_or_compile(Run(request.case), silent)

    def run_in_a_fork() -> None:
        forked.run(run, 2 * context.settings.timeout, lambda: context.stages.enter(Stage.RUN))

    return Names(opened_files.during(run_in_a_fork, request.bundle.files))


def _collect(request: Collect, context: Context) -> Collected | Refused:
    draft = request.draft
    try:
        made = {name: make() for name, make in KINDS[draft.kind].collect(draft, context)}
    except CaseError as error:
        return Refused(str(error))
    packed = {
        name: replace(case, bundle=draft.bundle.digest, layers=draft.layers).pack()
        for name, case in made.items()
    }
    return Collected(
        packed, repeatable=not any(outside_files.OPTION in case.options for case in made.values())
    )


def _from_suite(request: ListSuite | Freeze) -> Names | Collected | MissingModule:
    try:
        recipes = _recipes(request.module)
        if isinstance(request, ListSuite):
            return Names(list(recipes))
        return Collected({request.name: recipes[request.name]().pack()})
    except ModuleNotFoundError as error:
        return MissingModule(error.name or "")


@functools.cache
def _recipes(module: str) -> dict[str, Callable[[], Frozen]]:
    recipes = list(importlib.import_module(module).cases())
    if len(dict(recipes)) < len(recipes):
        raise ValueError(f"two cases of {module} share a name")
    return dict(recipes)
