"""The host's end of one worker: requests out, answers back, and a proof that the cell is what it claims."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness import messages, protocol
from harness.kinds import PROBING
from harness.machine import local_paths
from harness.protocol import (
    WARMED_FOR,
    CaseTask,
    Ending,
    Facts,
    Hello,
    Hold,
    Load,
    Message,
    Refused,
    Reply,
    Request,
    Role,
    Settings,
    Task,
)
from harness.results import BuildName, Outcome, Result, Stage
from matrix.cells import layers
from matrix.cells.cell import Cell
from matrix.config import FFI
from matrix.engines import ACCESSES, STDOUT
from matrix.errors import BrokenError
from matrix.running import denials
from matrix.workspace import Workspace

EMULATION_SLOWDOWN = 10
_START_SECONDS = 120  # to load the libraries, natively
_GRACE_SECONDS = 10  # for the worker to report a stall itself
_LOG_BYTES = 3000
_PIECE_BYTES = 1 << 20
_FFI_SYMBOL = re.compile(r"undefined symbol: (_Z\w*3tvm3ffi|TVMFFI)\w*")
_IN_TVMS_PYTHON = re.compile(r'File "(.*/)?tvm/.*\.py"')
_MESSAGES = {kind.__name__: kind for kind in get_args(Message)}


class WorkerLostError(BrokenError):
    """The whole worker has gone. It runs no case itself, so no case is to blame."""


class TvmDoesNotLoadError(BrokenError):
    """A cell's TVM cannot be used at all. There is a `finding` if a change to TVM may be to blame."""

    def __init__(self, message: str, finding: Result | None) -> None:
        super().__init__(message)
        self.finding = finding


class FfiMismatchError(TvmDoesNotLoadError):
    """A cell's TVM was built for another tvm-ffi than the one that it has."""

    def __init__(self, cell: Cell, sign: str) -> None:
        self.sign = sign
        finding = Result(Outcome.ERROR, f"TVM no longer fits its {FFI}: {sign}.", Stage.COMPILE)
        pin = (
            f'pin another in the stack\'s `tvm`, as in "{FFI}==VERSION", and run `tvm-matrix lock --missing`'
        )
        remedy = pin if cell.tvm.is_release else f"bring the tvm-ffi that this TVM was built with, or {pin}"
        super().__init__(
            f"{cell.id} failed its self-check: its TVM and its {FFI} do not fit: {sign}. "
            f"To run it, {remedy}. The built-in stacks have pins that fit, and `tvm-matrix track` finds one "
            "for a new release.",
            finding if cell.tvm.is_made_for_its_ffi else None,
        )


@dataclass(frozen=True)
class Answer:
    """A worker's reply to a task, or how the task ended without one."""

    message: Reply | Ending
    stage: Stage  # the last that began
    log: str  # the end of what the worker printed meanwhile
    build: BuildName | None = None  # the last that began, where the case has several
    denial: str = ""  # what confinement kept the task from doing, with the remedy


class WorkerConnection:
    """One worker. It starts loading at once, and only the first question waits for that."""

    def __init__(self, workspace: Workspace, cell: Cell, role: Role = "full") -> None:
        workspace.require_confined_tvm(cell)
        self._workspace = workspace
        self._engine = workspace.engine(cell.arch)
        self.cell = cell.compiler() if role == "compile" else cell
        self._slowdown = EMULATION_SLOWDOWN if self.cell.arch != self._engine.arch else 1
        profile = cell.profile
        settings = Settings(
            role,
            cell.arch,
            profile.mcpu,
            profile.features,
            profile.build,
            examine_code=bool(cell.profile_name),
            timeout=workspace.config.timeout * self._slowdown,
        )
        self._patience = settings.timeout + _GRACE_SECONDS
        self._facts: Facts | None = None
        self._kinds = {PROBING.name: WARMED_FOR[role]}  # that it has loaded, and for what
        self._blobs: list[str] = []  # that it holds
        self._output = bytearray()
        self._log = b""
        self._unshown = b""  # the start of a line of the log
        self._ending: str | None = None
        self._accesses = denials.AccessLog()
        # A process keeps what it has read or failed to read, such as a test file's imports, for later tasks.
        self._loaded_from_outside = False
        self._groups_using_outside: set[str] = set()
        self._retired_groups: set[str] = set()
        warm = workspace.standby.take(workspace.config, self._engine, self.cell, self._kinds)
        self._process = warm or self._engine.start(self.cell, ["-m", "harness.worker.process"])
        self._send(Hello(settings, self.cell.tvm.files_to_hash))

    def facts(self) -> Facts:
        """What the cell says of itself, once that has been checked against its pins."""
        if self._facts is None:
            said = self._set_up()
            assert isinstance(said, Facts | Refused)
            problem = said.reason if isinstance(said, Refused) else self._difference_from_pins(said)
            if isinstance(said, Refused) or problem:
                raise BrokenError(f"{self.cell.id} failed its self-check: {problem}")
            if said.ffi_misfit:
                raise FfiMismatchError(
                    self.cell, f"with {_by_canonical_name(said).get(FFI)}, {said.ffi_misfit}"
                )
            self._facts = said
        return self._facts

    def versions(self) -> dict[str, str]:
        """Of the installed packages, and under `tvm` of the cell's TVM."""
        installed = _by_canonical_name(self.facts())
        released = installed.get(canonicalize_name(Requirement(self.cell.stack.tvm[0]).name), "")
        return installed | {"tvm": self.cell.tvm.version(self.facts(), released)}

    def load(self, kind: str, role: Role) -> None:
        """Have it load the libraries that a kind of case needs in this role."""
        self.facts()
        if not WARMED_FOR[role] <= (warmed := self._kinds.get(kind, frozenset())):
            self._kinds[kind] = warmed | WARMED_FOR[role]
            self._send(Load(kind, role))
            self._set_up()

    def ask(self, task: Task) -> Answer:
        """Comes after `load`."""
        blobs = messages.blobs_of(task.case) if isinstance(task, CaseTask) else self._blobs
        if blobs != self._blobs and not self._send_blobs(blobs):
            return Answer(protocol.Raised("MemoryError: the case is too large for a worker"), Stage.LOAD, "")
        self._log = b""
        if task.group in self._retired_groups:
            self._retired_groups.remove(task.group)
            task = replace(task, fresh=True)
        self._send(task)
        return self._amended_for_accesses(task, self._receive(self._patience))

    def retire(self, group: str | None) -> None:
        """The group's next task gets a new process."""
        if group is not None:
            self._retired_groups.add(group)

    def interrupt(self) -> None:
        self._process.interrupt()

    def close(self) -> str:
        if self._ending is None:
            self._ending = self._process.close()
        return self._ending

    def _amended_for_accesses(self, task: Task, answer: Answer) -> Answer:
        accesses = self._accesses.take()
        if denied := denials.denied(accesses, answer.message):
            self.retire(task.group)  # a new process meets the denial again, if it is still due
            denial = denials.describe(denied)
            return replace(
                answer, message=denials.amend(task, answer.message, answer.stage, denial), denial=denial
            )
        uses_outside = any(access.allowed for access in accesses)
        if uses_outside and task.group is not None:
            self._groups_using_outside.add(task.group)
        if uses_outside or self._loaded_from_outside or task.group in self._groups_using_outside:
            return replace(answer, message=denials.unrepeatable(answer.message))
        return answer

    def _set_up(self) -> Reply:
        message = self._receive(_START_SECONDS * self._slowdown).message
        accesses = self._accesses.take()
        self._loaded_from_outside |= any(access.allowed for access in accesses)
        denied = denials.denied(accesses, message)
        if denied and (isinstance(message, protocol.Raised) or not self.cell.tvm.is_release):
            raise BrokenError(f"{self.cell.id} cannot load its TVM. {denials.describe(denied)}")
        if isinstance(message, protocol.Raised):
            if symbol := _FFI_SYMBOL.search(message.traceback):
                raise FfiMismatchError(self.cell, f"importing tvm fails with an {symbol[0]}")
            raise self._failed_import(message.traceback[-_LOG_BYTES:])
        assert not isinstance(message, protocol.Died | protocol.Stalled)  # only a child can
        return message

    def _failed_import(self, traceback: str) -> TvmDoesNotLoadError:
        finding = None
        if self.cell.tvm.is_made_for_its_ffi and _IN_TVMS_PYTHON.search(traceback):
            said = f"TVM can no longer be imported: {traceback.strip().splitlines()[-1]}"
            finding = Result(Outcome.ERROR, said, Stage.LOAD, traceback)
        return TvmDoesNotLoadError(f"{self.cell.id} cannot load its libraries:\n{traceback}", finding)

    def _difference_from_pins(self, facts: Facts) -> str:
        cell = self.cell
        if facts.arch != cell.arch:
            return f"it runs as {facts.arch}"
        if not facts.python.startswith(cell.stack.python + "."):
            return f"it has Python {facts.python}"
        installed = _by_canonical_name(facts)
        for layer in layers.of_cell(self._workspace.config, cell, self._engine.arch):
            for pin in layer.pins if layer.of_wheels else ():
                if pin.name in cell.tvm.replaced_packages:
                    continue
                # Some wheels add a local label, such as +cpu, to the version that the index gives.
                if installed.get(pin.name, "").split("+")[0] != pin.version.split("+")[0]:
                    return f"it has {pin.name} {installed.get(pin.name, 'missing')}, not {pin.version}"
        return cell.tvm.check(facts)

    def _send(self, request: Request) -> None:
        with suppress(OSError):  # reading will tell how it ended
            self._process.write(protocol.pack_request(request), self._patience)

    def _send_blobs(self, names: list[str]) -> bool:
        """In pieces, so that the host never holds one. False if the worker could not even unpack them."""
        files = {name: self._workspace.frozen.blob_file(name) for name in names}
        if 2 * sum(file.stat().st_size for file in files.values()) > self._workspace.config.memory_gb * 2**30:
            return False
        self._send(Hold({name: file.stat().st_size for name, file in files.items()}))
        for file in files.values():
            with file.open("rb") as stream, suppress(OSError):
                while piece := stream.read(_PIECE_BYTES):
                    self._process.write(piece, self._patience)
        self._set_up()
        self._blobs = names
        return True

    def _receive(self, seconds: float) -> Answer:
        stage = Stage.LOAD
        build: BuildName | None = None
        while True:
            self._deadline = time.monotonic() + seconds
            try:
                name, fields = messages.receive(self._read)
            except (EOFError, messages.FrameError, TimeoutError) as error:
                ending = self.close()
                how = f"gave no answer in {seconds:g} s" if isinstance(error, TimeoutError) else ending
                printed = self._printed().strip()
                last_words = f" It last printed:\n{printed}" if printed else ""
                raise WorkerLostError(f"the worker of {self.cell.id} {how}.{last_words}") from None
            message = msgspec.convert(fields, _MESSAGES[name])
            if not isinstance(message, protocol.StageBegan):
                if isinstance(message, protocol.Ran | protocol.Raised):
                    message = local_paths.remove(message)
                return Answer(message, stage, self._printed(), build)
            stage, build = message.stage, message.build or build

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
            elif piece[0] == ACCESSES:
                self._add_accesses(piece[1])
            else:
                self._add_to_log(piece[1])
        data = bytes(self._output[:size])
        del self._output[:size]
        return data

    def _printed(self) -> str:
        """A full log may start within a path, which could then not be recognised."""
        log = self._log.split(b"\n", 1)[-1] if len(self._log) == _LOG_BYTES else self._log
        return local_paths.remove(log.decode(errors="replace"))

    def _add_accesses(self, reported: bytes) -> None:
        for access in self._accesses.add(reported):
            if self._workspace.verbose and not access.allowed:
                self._workspace.progress.say(f"[{self.cell.id}] denied: {access.action} {access.target}")

    def _add_to_log(self, printed: bytes) -> None:
        self._log = (self._log + printed[-_LOG_BYTES:])[-_LOG_BYTES:]
        if self._workspace.verbose:
            *lines, self._unshown = (self._unshown + printed).split(b"\n")
            for line in lines:
                self._workspace.progress.say(f"[{self.cell.id}] {line.decode(errors='replace')}")


def _by_canonical_name(facts: Facts) -> dict[str, str]:
    return {canonicalize_name(name): version for name, version in facts.versions.items()}
