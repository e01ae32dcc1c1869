"""An engine in memory, whose workers speak the real protocol and act out a script.

It writes down what each try really came to, so that a test can hold the product's word against it.
"""

import hashlib
import io
import signal
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from enum import Enum

import onnx

from harness import protocol
from harness.cases import Frozen
from harness.kinds.onnx import ONNX
from harness.protocol import (
    Compile,
    Compiled,
    Died,
    Hello,
    Judge,
    Load,
    Observe,
    Observed,
    Raised,
    Ran,
    StageBegan,
    Stalled,
)
from harness.results import Mode, Outcome, Result, Stage
from matrix.cells import layers
from matrix.engines import STDERR, STDOUT
from matrix.errors import BrokenError

_PROBE = ONNX.probe().pack()


class Act(Enum):
    """What happens at one try."""

    PASS = "pass"
    WRONG = "wrong"
    ERROR = "error"
    CRASH = "crash"
    COMPILER_CRASH = "compiler crash"
    KILL = "kill"
    HANG = "hang"
    SKIP = "skip"
    REFERENCE_CRASH = "reference crash"
    HARNESS_FAULT = "harness fault"
    WORKER_GONE = "worker gone"
    WORKER_SILENT = "worker silent"
    WORKER_CUT_OFF = "worker cut off"  # in the middle of saying that the case passed
    CTRL_C = "ctrl-c"

    def __repr__(self):
        return f"Act.{self.name}"


_PASSED = Ran(Result(Outcome.PASS, tvm_hash="right"))
# The stage that begins, what is said then, and the outcome that the manual gives to this.
_ENDINGS = {
    Act.PASS: (Stage.JUDGE, _PASSED, "pass"),
    Act.WRONG: (Stage.JUDGE, Ran(Result(Outcome.WRONG_VALUE, "Off.", tvm_hash="wrong")), "wrong-value"),
    Act.ERROR: (Stage.IMPORT, Ran(Result(Outcome.ERROR, "TypeError", Stage.IMPORT)), "error"),
    Act.CRASH: (Stage.RUN, Died(-signal.SIGSEGV), "crash"),
    Act.COMPILER_CRASH: (Stage.COMPILE, Died(-signal.SIGABRT), "crash"),
    Act.KILL: (Stage.RUN, Died(-signal.SIGKILL), "crash"),
    Act.HANG: (Stage.RUN, Stalled(1), "timeout"),
    Act.SKIP: (Stage.TRACE, Died(-signal.SIGSEGV), "skipped"),
    Act.REFERENCE_CRASH: (Stage.REFERENCE, Died(-signal.SIGSEGV), "no-reference"),
    Act.HARNESS_FAULT: (Stage.LOAD, Raised("KeyError: 1"), "broken"),
}
OUTCOMES = {act: outcome for act, (_, _, outcome) in _ENDINGS.items()}


@dataclass(frozen=True)
class Try:
    outcome: str
    mode: Mode


class ScriptedEngine:
    name = "local"
    arch = "x86_64"
    machine = "scripted"
    cpus = 1
    memory = 16 << 30

    def __init__(self, config, script, unbuildable=()):
        """`script` has acts by the name of a case's graph, the architecture, and whether TVM is changed. The
        last of them repeats, and a case that has none passes."""
        self.config = config
        self._script = {key: deque(acts) for key, acts in script.items()}
        self._unbuildable = unbuildable  # architectures
        self.tries = defaultdict(list)  # those that came to an end, by the script's key
        self.acted = []
        self.processes = []

    def obstacle_to_confining(self):
        return ""

    def missing(self, cells):
        return []

    def check_space(self, cells):
        pass

    def build(self, cell):
        if cell.arch in self._unbuildable:
            raise BrokenError("the download failed")

    def start(self, cell, arguments):
        self.processes.append(ScriptedProcess(self, cell))
        return self.processes[-1]

    def next_act(self, key):
        acts = self._script.get(key, [Act.PASS])
        self.acted.append(acts.popleft() if len(acts) > 1 else acts[0])
        return self.acted[-1]


class ScriptedProcess:
    def __init__(self, engine, cell):
        self._engine = engine
        self._cell = cell
        self._pieces = deque()
        self._interrupted = threading.Event()
        self._act = None
        self.closed = False
        self.tasks = []

    def write(self, data, timeout):
        request = protocol.receive_request(io.BytesIO(data).read)
        if isinstance(request, Hello):
            self._arch = request.settings.target_arch
            self._say(self._facts())
        elif isinstance(request, Load):
            self._say(protocol.Loaded())
        elif request.case == _PROBE:
            self._say({Compile: Compiled({}), Observe: Observed(b"")}.get(type(request), _PASSED))
        else:
            self.tasks.append(request)
            self._act_out(request)

    def read(self, timeout):
        if self._pieces:
            return self._pieces.popleft()
        if self._act is Act.WORKER_SILENT:
            raise TimeoutError
        if self._act is Act.CTRL_C:
            time.sleep(0.01)  # until the main thread waits
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            assert self._interrupted.wait(30)
        return None

    def interrupt(self):
        self._interrupted.set()

    def close(self):
        self.closed = True
        return "was killed by SIGKILL"

    def _act_out(self, task):
        name = onnx.load_from_string(Frozen.unpack(task.case).model).graph.name
        key = (name, self._arch, not self._cell.tvm.is_release)
        if isinstance(task, Judge):
            stage, message, _ = _ENDINGS[Act(task.observation.decode())]
            self._say(StageBegan(stage), message)
            return
        compiling = isinstance(task, Compile)
        mode = Mode.CROSS if compiling or task.library else Mode.FULL
        if isinstance(task, protocol.Run) and task.lost:
            self._engine.tries[key].append(Try("no-reference", mode))
            self._say(Ran(Result(Outcome.NO_REFERENCE, "The reference died.", Stage.REFERENCE)))
            return
        act = Act(task.library["act"]) if not compiling and task.library else self._engine.next_act(key)
        if compiling and act not in (Act.ERROR, Act.COMPILER_CRASH, Act.SKIP):
            self._say(Compiled({"act": act.value}))
            return
        self._act = act
        self._pieces.append((STDERR, f"acting out: {act.value}\n".encode()))
        if act is Act.WORKER_CUT_OFF:
            self._pieces.append((STDOUT, protocol.pack_message(_PASSED)[:-1]))
        elif act in _ENDINGS:
            stage, message, outcome = _ENDINGS[act]
            if act is not Act.REFERENCE_CRASH:  # after which the try goes on
                self._engine.tries[key].append(Try(outcome, mode))
            if isinstance(task, Observe) and stage in (Stage.REFERENCE, Stage.JUDGE):
                stage, message = Stage.JUDGE, Observed(act.value.encode(), self._cell.stack_name != "tvm19")
            self._say(StageBegan(stage), message)

    def _say(self, *said):
        data = b"".join(map(protocol.pack_message, said))
        self._pieces += [(STDOUT, data[:7]), (STDOUT, data[7:])]  # a pipe keeps no frame whole

    def _facts(self):
        cell = self._cell
        stacked = layers.of_cell(self._engine.config, cell, self._engine.arch)
        changed = dict(getattr(cell.tvm, "files", ()))
        return protocol.Facts(
            arch=cell.arch,
            cpu="scripted",
            python=f"{cell.stack.python}.0",
            versions={pin.name: pin.version for layer in stacked if layer.of_wheels for pin in layer.pins},
            tvm="0.0",
            llvm="0",
            target=self._arch,
            hashes={path: hashlib.sha256(data).hexdigest() for path, data in changed.items()},
            probe=_PROBE,
        )
