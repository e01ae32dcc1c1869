"""Which lines of TVM each case runs: traced in a cell when first wanted, and kept beside the frozen cases."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from harness.cases import Case
from harness.kinds import KINDS
from harness.protocol import Depth, Died, Trace, Traced
from harness.results import Mode
from matrix.cells import layers
from matrix.cells.cell import Cell
from matrix.errors import BrokenError
from matrix.host import threads
from matrix.host.files import key_of
from matrix.running import planning
from matrix.running.connection import Answer
from matrix.running.pool import RunnerPool
from matrix.running.runner import CellRunner, group_of
from matrix.workspace import Workspace

FORMAT = 1  # raise it when a case comes to take another way through TVM: no code is a part of the key
_SECONDS_PER_WORKER = 10  # of the kinds' costs. Less work does not pay for another worker's start


@dataclass(frozen=True)
class View:
    """A way of tracing. It is native where it can be: for an emulated cell, this machine only compiles."""

    cell: Cell
    depth: Depth

    def mode(self, workspace: Workspace) -> Mode:
        return workspace.mode_for(self.cell, Mode.CROSS)

    def built(self, workspace: Workspace, cases: Sequence[Case]) -> Cell:
        cell = self.cell.with_layers(planning.layers_of(cases))
        workspace.require_built(cell, self.mode(workspace), purpose="traces the cases")
        return cell

    def trace(self, workspace: Workspace, runner: CellRunner, case: Case) -> Answer:
        """In a process apart from those that give results."""
        store, shared = workspace.frozen, group_of(case.kind, case.bundle, built_in=case.built_in)
        group = None if shared is None else f"traced {case.kind} {shared}"
        task = Trace(store.read(case), self.depth, bundle=store.bundle(case.bundle), group=group)
        if self.mode(workspace) is Mode.FULL:
            return runner.ask(task, case.kind)
        return runner.ask(
            replace(task, depth="compile") if self.depth == "run" else task, case.kind, "compile"
        )


class LineIndex:
    """One view's traces. Its file has a line for each, so an interrupted command loses none of them."""

    def __init__(self, pool: RunnerPool, view: View, kind: str, jobs: int | None = None) -> None:
        self._pool = pool
        self._workspace = workspace = pool.workspace
        self._view = view
        self._kind = kind
        engine = workspace.engine(view.cell.arch)
        self._jobs = jobs or engine.cpus
        cell = replace(view.cell, optional=frozenset())
        stacked = layers.of_cell(workspace.config, cell, engine.arch)
        tvm = [layer.name for layer in stacked if layer.kind not in ("os", "tools", "python", "harness")]
        key = key_of(FORMAT, tvm, cell.stack.requirements, cell.profile, view.depth, kind)
        self._path = workspace.frozen.folder / f"{key}.lines"
        self._traces: dict[str, Traced] = {}  # by `_key`
        with suppress(FileNotFoundError):
            for line in filter(None, self._path.read_bytes().splitlines()):
                with suppress(ValueError):  # a damaged line is traced again
                    name, traced = msgspec.json.decode(line, type=tuple[str, Traced])
                    self._traces[name] = traced

    def traces(self, cases: Sequence[Case]) -> dict[Case, Traced]:
        if missing := [case for case in cases if _key(case) not in self._traces]:
            self._add(missing)
        return self.known(cases)

    def known(self, cases: Sequence[Case]) -> dict[Case, Traced]:
        return {case: self._traces[_key(case)] for case in cases if _key(case) in self._traces}

    def running(self, path: str, lines: frozenset[int]) -> list[str]:
        """The keys of the cases that run any of these lines."""
        return [
            key for key, traced in self._traces.items() if not lines.isdisjoint(traced.lines.get(path, ()))
        ]

    def _add(self, cases: Sequence[Case]) -> None:
        workspace, view = self._workspace, self._view
        cell = view.built(workspace, cases)
        waiting = deque(sorted(cases, key=lambda case: case.bundle))  # a file of tests is collected once
        lost: dict[str, str] = {}

        def work(_: int) -> None:
            with self._pool.lend(cell, view.mode(workspace)) as runner, suppress(IndexError):
                while case := waiting.popleft():
                    step.show(f"{len(cases) - len(waiting):,} of {len(cases):,}")
                    match view.trace(workspace, runner, case).message:
                        case Traced() as traced:
                            self._keep(case, traced)
                        case Died() as died if not died.from_outside:
                            self._keep(case, Traced({}, []))
                        case ending:
                            lost[case.id] = str(ending)

        def stop() -> None:
            waiting.clear()
            self._pool.interrupt()

        slots = min(self._jobs, 1 + int(len(cases) * KINDS[self._kind].cost / _SECONDS_PER_WORKER))
        with workspace.progress.step(f"Indexing the lines that {self._kind} cases run in {cell.id}") as step:
            threads.run_all(work, range(slots), stop=stop)
        if lost:
            name, ending = min(lost.items())
            problem = (
                f"{len(lost)} case(s) could not be traced in {cell.id}. For {name}, the harness {ending}"
            )
            if len(lost) > len(self._traces):
                raise BrokenError(f"{problem}. Give --neighbours 0 to verify without a guard.")
            workspace.progress.say(f"warning: {problem}.")

    def _keep(self, case: Case, traced: Traced) -> None:
        self._traces[_key(case)] = traced
        with self._path.open("ab", buffering=0) as file:  # one write, so that other commands may add too
            file.write(b"\n" + msgspec.json.encode((_key(case), traced)))


def _key(case: Case) -> str:
    """A test's digest changes with any edit to its file, and nearly every change brings one."""
    return case.id if case.test_file else case.digest
