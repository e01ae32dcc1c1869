"""The host's end of one worker: requests out, answers back, and a proof that the cell is what it claims."""

from __future__ import annotations

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness import messages
from harness.protocol import Settings
from harness.results import Stage
from matrix import layers
from matrix.cells import Cell
from matrix.config import Config
from matrix.engines import STDOUT, Engine
from matrix.errors import BrokenError

EMULATION_SLOWDOWN = 10
_START_SECONDS = 120  # to load the libraries, natively
_GRACE_SECONDS = 10  # for the worker to report a stall itself
_LOG_BYTES = 3000


class WorkerLostError(BrokenError):
    """The whole worker has gone. It runs no case itself, so no case is to blame."""


@dataclass(frozen=True)
class Answer:
    kind: Literal["reply", "failed", "died", "stalled"]
    value: Any
    stage: Stage  # the last that began
    log: str  # the end of what the worker printed meanwhile

    def how(self) -> str:
        if self.kind == "stalled":
            return f"gave no answer in {self.value:g} s"
        if self.kind == "failed":
            return f"raised {self.value.strip().splitlines()[-1]}"
        return str(self.value) + (", as happens when memory runs out" if "SIGKILL" in self.value else "")


class Worker:
    """Starts loading at once. The first question waits for that, so start-ups overlap with other work."""

    def __init__(
        self, config: Config, engine: Engine, cell: Cell, role: Literal["full", "compile", "run"] = "full"
    ) -> None:
        self._config = config
        self._engine = engine
        self.cell = cell.compiler() if role == "compile" else cell
        self._slowdown = EMULATION_SLOWDOWN if self.cell.arch != engine.arch else 1
        profile = cell.profile
        self._settings = Settings(
            role,
            cell.arch,
            profile.mcpu,
            profile.features,
            profile.pipeline,
            examine_code=bool(cell.profile_name),
            timeout=config.timeout * self._slowdown,
        )
        self._patience = self._settings.timeout + _GRACE_SECONDS
        self._facts: dict[str, Any] = {}
        self._kinds = {"onnx"}
        self._loading = 0
        self._output = bytearray()
        self._log = b""
        self._ending: str | None = None
        self._process = engine.start(self.cell, ["-m", "harness.worker"])
        self._send({"op": "hello", "settings": self._settings})

    @property
    def facts(self) -> dict[str, Any]:
        """What the cell says of itself, once that has been checked against its pins."""
        if not self._facts:
            facts = self._set_up()
            if problem := facts.get("problem") or self._contradiction(facts):
                raise BrokenError(f"{self.cell.id} failed its self-check: {problem}")
            self._facts = facts
        return self._facts

    def begin_loading(self, kind: str) -> None:
        """Have it load the libraries for a kind of case, while the host does something else."""
        if kind not in self._kinds:
            self._kinds.add(kind)
            self._send({"op": "load", "kind": kind})
            self._loading += 1

    def load(self, kind: str) -> None:
        self.begin_loading(kind)
        assert self.facts
        while self._loading:
            self._set_up()
            self._loading -= 1

    def ask(self, request: dict[str, Any]) -> Answer:
        """Comes after `load`."""
        self._log = b""
        self._send(request)
        return self._receive(self._patience)

    def interrupt(self) -> None:
        self._process.interrupt()

    def close(self) -> str:
        if self._ending is None:
            self._ending = self._process.close()
        return self._ending

    def _set_up(self) -> Any:
        answer = self._receive(_START_SECONDS * self._slowdown)
        if answer.kind != "reply":
            raise BrokenError(f"{self.cell.id} cannot load its libraries:\n{str(answer.value)[-_LOG_BYTES:]}")
        return answer.value

    def _contradiction(self, facts: dict[str, Any]) -> str:
        cell = self.cell
        if facts["arch"] != cell.arch:
            return f"it runs as {facts['arch']}"
        if not facts["python"].startswith(cell.stack.python + "."):
            return f"it has Python {facts['python']}"
        installed = {str(canonicalize_name(name)): version for name, version in facts["versions"].items()}
        for layer in layers.of_cell(self._config, cell, self._engine.arch):
            for pin in layer.pins if layer.kind in ("torch", "stack") else ():
                # Some wheels add a local label, such as +cpu, to the version that the index gives.
                if installed.get(pin.name, "").split("+")[0] != pin.version.split("+")[0]:
                    return f"it has {pin.name} {installed.get(pin.name, 'missing')}, not {pin.version}"
        for path, data in cell.patch:
            if facts["patch"].get(path, "") != (None if data is None else hashlib.sha256(data).hexdigest()):
                return f"the tvm that it loaded does not have the patch's {path}"
        named = [] if cell.wheels else [str(canonicalize_name(Requirement(cell.stack.tvm[0]).name))]
        facts["versions"] = installed | {"tvm": installed[named[0]] if named else facts["tvm"]}
        return ""

    def _send(self, request: dict[str, Any]) -> None:
        with suppress(OSError):  # reading will tell how it ended
            self._process.write(messages.pack(request), self._patience)

    def _receive(self, seconds: float) -> Answer:
        stage = Stage.LOAD
        while True:
            self._deadline = time.monotonic() + seconds
            try:
                [(kind, value)] = messages.receive(self._read).items()
            except (EOFError, messages.FrameError, TimeoutError) as error:
                ending = self.close()
                how = f"gave no answer in {seconds:g} s" if isinstance(error, TimeoutError) else ending
                printed = self._log.decode(errors="replace").strip()
                last_words = f" It last printed:\n{printed}" if printed else ""
                raise WorkerLostError(f"the worker of {self.cell.id} {how}.{last_words}") from None
            if kind != "stage":
                return Answer(kind, value, stage, self._log.decode(errors="replace"))
            stage = Stage(value)

    def _read(self, size: int) -> bytes:
        while not self._output:
            remaining = self._deadline - time.monotonic()
            if remaining <= 0:
                raise TimeoutError
            piece = self._process.read(remaining)
            if piece is None:
                return b""
            if piece[0] == STDOUT:
                self._output += piece[1]
            else:
                self._log = (self._log + piece[1][-_LOG_BYTES:])[-_LOG_BYTES:]
        data = bytes(self._output[:size])
        del self._output[:size]
        return data
