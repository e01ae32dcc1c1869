"""Runs a cell whose models are compiled by the user's x86-64 TVM, and run on the released runtime.

The two may not fit: the compiler may emit what the runtime lacks, or the runtime may have a fault that the
user's has not. So what fails is tried on x86-64 with both runtimes, and counts only if they agree.
"""

from __future__ import annotations

from dataclasses import replace

from harness.kinds import KINDS, PROBING
from harness.protocol import Run
from harness.results import Mode, NativePart, Outcome, Result, Stage
from matrix.cells.cell import Cell
from matrix.config import Profile
from matrix.errors import BrokenError
from matrix.running.runner import CellRunner
from matrix.workspace import Workspace

_REMEDY = "Add a --tree that is built for AArch64, or choose a nearer stack."
_NOT_A_MODEL = "Only a TVM that is built for this architecture can run it, and the tree is for x86-64."


class CrossOnlyRunner(CellRunner):
    """A runner that never calls the cell's own compiler, in whatever mode it is asked."""

    def _try_once(self, task: Run, kind: str, mode: Mode) -> Result:
        if not (KINDS[kind].crosses or task.schedule):
            return self._without_library(task, kind)
        return super()._try_once(task, kind, Mode.CROSS)

    def _without_library(self, task: Run, kind: str) -> Result:
        return Result(Outcome.SKIPPED, _NOT_A_MODEL, Stage.COMPILE, mode=Mode.CROSS)

    def _run_self_check(self, probe: Run, mode: Mode) -> Result:
        """As a control it has nothing to prove: its failure is the finding."""
        return Result(Outcome.PASS)


class BorrowedRuntimeRunner(CrossOnlyRunner):
    """A cross-mode runner that checks each failure against both runtimes on x86-64."""

    def __init__(self, workspace: Workspace, cell: Cell) -> None:
        super().__init__(workspace, cell)
        # Neither has a layer that the compiling cell lacks, so both have been built.
        native = replace(cell.compiler(), profile=Profile(pipeline=cell.profile.pipeline))
        self._on_its_own = CellRunner(workspace, native)
        self._on_the_release = CrossOnlyRunner(workspace, native.with_tvm(cell.tvm))

    def interrupt(self) -> None:
        super().interrupt()
        self._on_its_own.interrupt()
        self._on_the_release.interrupt()

    def close(self) -> None:
        super().close()
        self._on_its_own.close()
        self._on_the_release.close()

    def _self_check(self, mode: Mode, native_part: NativePart = NativePart.NONE) -> Result:
        return super()._self_check(Mode.CROSS, native_part)

    def _run_self_check(self, probe: Run, mode: Mode) -> Result:
        result = self._run(probe, PROBING.name, Mode.CROSS)
        if result.outcome is Outcome.PASS:
            return self._prove_vector_length(Mode.CROSS) or result
        said = f"Adding two tensors gave {result.outcome}: {result.message}"
        if self._runtime_mismatch(probe, PROBING.name, result):
            raise BrokenError(
                f"{self.cell.id} failed its self-check: the tree and {self.cell.stack_name}'s released "
                f"runtime do not fit, so there is no verdict. {said}\n{_REMEDY}"
            )
        if not (self._on_its_own.cell.tvm.may_be_faulty and result.outcome.against_tvm):
            raise BrokenError(f"{self.cell.id} failed its self-check. {said}")
        return result

    def _try_once(self, task: Run, kind: str, mode: Mode) -> Result:
        result = super()._try_once(task, kind, mode)
        if not (mismatch := self._runtime_mismatch(task, kind, result)):
            return result
        message = f"No verdict: the tree and the released runtime do not fit. {mismatch} {_REMEDY}"
        return Result(
            Outcome.BROKEN, message, Stage.RUN, f"{result.message}\n{result.detail}", mode=Mode.CROSS
        )

    def _runtime_mismatch(self, task: Run, kind: str, result: Result) -> str:
        """What shows that a failure is owed to the released runtime, if anything does."""
        if not result.outcome.against_tvm or result.stage in (Stage.IMPORT, Stage.COMPILE):
            return ""
        task = replace(task, native_part=NativePart.NONE)
        released = self._on_the_release._run(task, kind, Mode.CROSS)
        if released.right:
            return ""
        own = self._on_its_own._run(task, kind, Mode.FULL)
        if own.outcome is released.outcome:
            return ""
        return (
            f"On x86-64 this case gives {own.outcome} on the tree's runtime "
            f"and {released.outcome} on the released one."
        )


def runner_for(workspace: Workspace, cell: Cell) -> CellRunner:
    return CellRunner(workspace, cell) if cell.tvm.compiles else BorrowedRuntimeRunner(workspace, cell)
