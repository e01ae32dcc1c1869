"""The workers that run one cell's cases, one after another, and the blame when a try goes wrong."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import msgspec

from harness.results import Mode, Outcome, Result, Stage
from matrix.cells import Cell
from matrix.config import Config
from matrix.engines import Engine
from matrix.errors import BrokenError
from matrix.workers import Answer, Worker, WorkerLostError
from reports.run import CellInfo

Role = Literal["full", "compile", "run"]
_RESTARTS = 2  # for one case
_MEMORY_FAULTS = ("SIGSEGV", "SIGBUS", "SIGABRT")
_SHOWN = ("tvm", "apache-tvm-ffi", "torch", "torchvision", "onnx", "onnxruntime", "numpy")


class Lane:
    def __init__(
        self, config: Config, engine: Engine, cell: Cell, mode: Mode, say: Callable[[str], None]
    ) -> None:
        self._config = config
        self._engine = engine
        self._cell = cell
        self._mode = mode
        self._workers: dict[Role, Worker] = {}
        self._proven: set[Mode] = set()
        self._interrupted = False
        self._lock = threading.Lock()
        self._say = say

    def describe(self) -> CellInfo:
        """Start the workers, and have the cell prove itself. Raises BrokenError."""
        cell, cross = self._cell, self._mode is Mode.CROSS
        runner, compiler = (
            self._worker("run" if cross else "full"),
            self._worker("compile" if cross else "full"),
        )
        facts = runner.facts
        self._prove(self._mode)
        emulated = cell.arch != self._engine.arch
        return replace(
            outline(cell, self._engine),
            versions={name: facts["versions"][name] for name in _SHOWN if name in facts["versions"]}
            | {"python": facts["python"]},
            llvm=compiler.facts["llvm"],
            target=compiler.facts["target"],
            cpu=f"{cell.profile.qemu_cpu} (QEMU)" if emulated else facts["cpu"],
            execution="cross-compiled" if cross else "emulated" if emulated else "native",
            notes=tuple(_distinctions(self._config, cell)),
        )

    def attempt(self, case: bytes, kind: str, mode: Mode, *, fresh: bool = False) -> Result:
        """One try. A worker that has gone is replaced; raises BrokenError if its successors go too."""
        for restarts_left in reversed(range(_RESTARTS + 1)):
            try:
                return self._attempt(case, kind, mode, fresh)
            except WorkerLostError as error:
                if self._interrupted or not restarts_left:
                    raise
                self._say(f"warning: {error}\nA new worker does the case in hand again.")
                self.close()
        raise AssertionError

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

    def _worker(self, role: Role) -> Worker:
        with self._lock:
            if self._interrupted:
                raise BrokenError("the run was interrupted")
            if role not in self._workers:
                self._workers[role] = Worker(self._config, self._engine, self._cell, role)
            return self._workers[role]

    def _prove(self, mode: Mode) -> None:
        if mode in self._proven:
            return
        self._proven.add(mode)
        probe = self._worker("full" if mode is Mode.FULL else "run").facts["probe"]
        result = self._attempt(probe, "onnx", mode, fresh=False)
        # A change that breaks even this is a finding about the change, and the cases will show it.
        changed = bool(self._cell.patch or self._cell.wheels)
        if result.outcome is not Outcome.PASS and not (changed and result.outcome.against_tvm):
            raise BrokenError(
                f"{self._cell.id} failed its self-check: adding two tensors gave {result.outcome}. "
                f"{result.message}\n{result.detail}".strip()
            )

    def _attempt(self, case: bytes, kind: str, mode: Mode, fresh: bool) -> Result:
        self._prove(mode)
        request: dict[str, Any] = {"op": "try", "case": case, "fresh": fresh, "lost": {}}
        seconds = 0.0

        def ask(role: Role, question: dict[str, Any]) -> Answer:
            nonlocal seconds
            worker = self._worker(role)
            worker.load(kind)
            started = time.monotonic()
            answer = worker.ask(question)
            seconds += time.monotonic() - started
            return answer

        def finish(result: Result) -> Result:
            return replace(result, mode=mode, seconds=round(seconds, 3))

        if mode is Mode.CROSS:
            self._worker("run").begin_loading(kind)
            answer = ask("compile", request | {"op": "compile"})
            if answer.kind != "reply":
                return finish(_blame(answer))
            if "result" in answer.value:
                return finish(msgspec.convert(answer.value["result"], Result))
            if answer.value["library"] is None:
                return self._attempt(case, kind, Mode.FULL, fresh)
            request["library"] = answer.value["library"]
        while (answer := ask("run" if mode is Mode.CROSS else "full", request)).kind != "reply":
            references = (Stage.REFERENCE, Stage.ARBITER)
            if answer.kind == "failed" or answer.stage not in references or answer.stage in request["lost"]:
                return finish(_blame(answer))
            request["lost"][answer.stage] = answer.how()  # TVM still runs, without it
        return finish(msgspec.convert(answer.value, Result))


def outline(cell: Cell, engine: Engine) -> CellInfo:
    """What is known of a cell before it starts."""
    return CellInfo(cell.id, cell.stack_name, cell.arch, cell.profile_name, engine=engine.name)


def _distinctions(config: Config, cell: Cell) -> list[str]:
    applying = {
        "CPU-only torch, which is another build than the default": config.torch_index
        and cell.arch == "x86_64",
        "Relax's fusing pipeline": cell.profile.pipeline == "fused",
        f"patched: {len(cell.patch)} file(s), confirmed by hash": cell.patch,
        "the user's own wheel": cell.wheels,
    }
    return [text for text, applies in applying.items() if applies]


def _blame(answer: Answer) -> Result:
    stage = answer.stage
    if answer.kind == "failed":
        return Result(Outcome.BROKEN, f"The harness {answer.how()}", stage, answer.value)
    if stage.is_tvm:
        outcome = Outcome.TIMEOUT if answer.kind == "stalled" else Outcome.CRASH
        return Result(outcome, f"In TVM's {stage} stage, the process {answer.how()}.", stage, answer.log)
    if stage is Stage.JUDGE and answer.how().endswith(_MEMORY_FAULTS):
        # The judge is plain NumPy, and a corrupted heap shows only when some later allocation meets it.
        message = f"After TVM's kernel had run, the process {answer.how()}: a sign of corrupted memory."
        return Result(Outcome.CRASH, message, Stage.RUN, answer.log)
    if stage is Stage.TRACE:
        return Result(Outcome.SKIPPED, f"torch cannot trace the model: it {answer.how()}.", stage, answer.log)
    return Result(
        Outcome.BROKEN, f"In the harness's {stage} stage, the process {answer.how()}.", stage, answer.log
    )
