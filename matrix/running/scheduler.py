"""Runs cases in cells: from the cache where it can, and else on all cores, longest work first."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from harness.cases import Case
from harness.results import Mode, NativePart, Result
from matrix.cells.cell import Cell
from matrix.engines import Engine
from matrix.errors import BrokenError, from_system
from matrix.host import threads
from matrix.running import planning, result_cache
from matrix.running.confirm import PROOF, confirm, deciding_mode, native_part_to_confirm, with_accuracy
from matrix.running.connection import TvmDoesNotLoadError
from matrix.running.pool import RunnerPool
from matrix.running.queues import CellQueue, PendingCase, next_to_serve
from matrix.running.runner import CellRunner, info_before_start
from matrix.running.time_left import RunProgress

_RUNNER_MEMORY = {Mode.FULL: 1.5e9, Mode.CROSS: 3e9}  # bytes
_WORTH_A_NEW_START = 3  # times the cost of starting a cell, which a try that is put off may need again


@dataclass(frozen=True)
class Policy:
    """How a scheduler runs its cases."""

    mode: Mode = Mode.FULL
    use_cache: bool = True
    confirm: bool = True
    jobs: int | None = None
    keep_warm: bool = False  # for a command that will ask for more
    crossing: Collection[str] | None = None  # where `mode` is cross, the only cases that it is for


class Locator(Protocol):
    """Finds a failure's first wrong node, while the cell that failed is still warm."""

    def wants(self, case: Case, result: Result) -> bool: ...

    def locate(self, runner: CellRunner, case: Case, result: Result) -> Result: ...


class Scheduler:
    """What shares the cases of all cells among the cores, and caches and confirms their results."""

    def __init__(
        self,
        pool: RunnerPool,
        expect: Callable[[Result], Result],
        policy: Policy,
        locator: Locator | None = None,
    ) -> None:
        """`expect` says whether a result is expected. One that is not is tried again before it counts."""
        self._pool = pool
        self._workspace = workspace = pool.workspace
        self._expect = expect
        self._policy = policy
        self._locator = locator
        self._cache = result_cache.ResultCache(workspace.cache / "results", workspace.progress.say)
        self._key = functools.cache(self._key_of)
        self._lock = threading.Condition()  # notified when a cell is built, or will not be
        self.queues: list[CellQueue] = []  # of the latest run, which may still be going on
        self.interrupted = False

    def run(self, cells: Sequence[Cell], cases: Sequence[Case]) -> list[CellQueue]:
        """Each cell runs the cases that apply to it. Returns on Ctrl-C too, with what is finished."""
        return self.run_shares([(cell, cases) for cell in cells])

    def run_shares(
        self,
        shares: Sequence[tuple[Cell, Sequence[Case]]],
        prove: Collection[str] = (),
        twins: Collection[tuple[Cell, Cell]] = (),
    ) -> list[CellQueue]:
        """The same, with each cell's own cases. Those to `prove` are tried at least twice in full mode.

        `twins` have the same runtime. In cross mode, the second runs no library that the first has run.
        """
        self.queues = queues = [self._look_up(cell, cases, prove) for cell, cases in shares]
        by_cell = {cell: queue for (cell, _), queue in zip(shares, queues, strict=True)}
        for first, second in twins:
            by_cell[second].twin = by_cell[first]
        self._run_queues(queues, "Running cases")
        return queues

    def extend(self, wanted: Mapping[CellQueue, Sequence[Case]]) -> None:
        """Run further cases in the cells of the latest run, but for those that have broken."""
        for queue, cases in wanted.items():
            if not queue.info.problem:
                self._add(queue, cases, ())
        if not self.interrupted:
            self._run_queues(list(wanted), "Running further cases")

    def prove(self, wanted: Mapping[CellQueue, Sequence[Case]], tries: int = PROOF) -> None:
        """See that these results have been tried so often in full mode. One that cannot be is lost."""
        for queue, cases in wanted.items():
            unproven = [case for case in cases if queue.tries_of(queue.results[case.id]) < tries]
            queue.add([PendingCase(case, tries, queue.results.pop(case.id)) for case in unproven])
        if not self.interrupted:
            self._run_queues(list(wanted), "Repeating the results that decide")

    def measure(self, wanted: Mapping[CellQueue, Sequence[Case]]) -> None:
        """See that these results have the accuracy of their outputs, as far as the arbiter can tell it."""
        for queue, cases in wanted.items():
            unmeasured = [case for case in cases if not queue.results[case.id].accuracy]
            queue.add([PendingCase(case, 0, queue.results.pop(case.id), True) for case in unmeasured])
        if not self.interrupted:
            self._run_queues(list(wanted), "Measuring the outputs that moved")

    def _look_up(self, cell: Cell, cases: Sequence[Case], prove: Collection[str]) -> CellQueue:
        workspace = self._workspace
        workspace.require_confined_tvm(cell)
        mode = workspace.mode_for(cell, self._policy.mode)
        queue = CellQueue(cell, workspace.engine(cell.arch), mode, info_before_start(workspace, cell))
        queue.info = self._cache.description(self._key(queue, frozenset(), queue.mode)) or queue.info
        self._add(queue, cases, prove)
        return queue

    def _add(self, queue: CellQueue, cases: Sequence[Case], prove: Collection[str]) -> None:
        described = self._cache.description(self._key(queue, frozenset(), queue.mode))
        jobs = []
        for case in (case for case in cases if planning.applies(case, queue.cell)):
            result = self._cached(queue, case) if described and self._policy.use_cache else None
            tries = PROOF if case.id in prove else 0
            unlocated = result and self._locator and self._locator.wants(case, result)
            if result and queue.tries_of(result) >= tries and not unlocated:
                queue.results[case.id] = result
            else:
                jobs.append(PendingCase(case, tries, result, mode=self._mode_of(queue, case)))
        queue.add(jobs)

    def _cached(self, queue: CellQueue, case: Case) -> Result | None:
        entry = self._cache.get(self._key_for(queue, case), case.digest)
        if entry is None or entry.result is None:
            return None
        result = self._label(entry.result, case, queue.cell)
        return None if entry.unconfirmed and self._policy.confirm and not result.expected else result

    def _mode_of(self, queue: CellQueue, case: Case) -> Mode:
        crossing = self._policy.crossing
        return queue.mode if crossing is None or case.id in crossing else deciding_mode(queue.cell)

    def _key_for(self, queue: CellQueue, case: Case) -> str:
        mode, native_part = self._mode_of(queue, case), self._native_part_of(queue, case)
        return self._key(queue, planning.layers_of([case]), mode, native_part)

    def _native_part_of(self, queue: CellQueue, case: Case) -> NativePart:
        """Auto keeps the cell's own reference, so that its report shows where a reference moves."""
        if not (queue.mode is self._policy.mode is Mode.CROSS):
            return NativePart.NONE
        if self._policy.crossing is None:
            return NativePart.REFERENCE_AND_JUDGE
        return NativePart.JUDGE if case.built_in else NativePart.NONE

    def _key_of(
        self,
        queue: CellQueue,
        optional: frozenset[str],
        mode: Mode,
        native_part: NativePart = NativePart.NONE,
    ) -> str:
        workspace, cell = self._workspace, replace(queue.cell, optional=optional)
        return result_cache.key(
            workspace.config, queue.engine, cell, mode, native_part, unconfined=workspace.unconfined
        )

    def _run_queues(self, queues: Sequence[CellQueue], title: str) -> None:
        busy = [queue for queue in queues if queue.waiting]
        try:
            while busy and not self.interrupted:
                self._workspace.check_space([queue.cell for queue in busy], self._policy.mode)
                with self._workspace.progress.step(title) as step:
                    step.show(RunProgress(busy).describe)
                    self._run_all(busy)
                busy, title = self._resume_deferred(busy), "Repeating the slow results"
        except KeyboardInterrupt:
            self.interrupted = True
            self._workspace.progress.say(
                "Interrupted. Finished results are kept, and the next run does the rest."
            )
            for queue in queues:
                if queue.due - queue.results.keys():
                    queue.info = replace(queue.info, problem="The run was interrupted.")

    def _resume_deferred(self, queues: Sequence[CellQueue]) -> list[CellQueue]:
        for queue in queues:
            jobs, queue.deferred = queue.deferred, []
            queue.add([] if queue.info.problem else jobs)
        return [queue for queue in queues if queue.waiting]

    def _run_all(self, queues: list[CellQueue]) -> None:
        """Each cell is served as soon as it is built."""

        def serve(engine: Engine) -> None:
            while queue := self._choose([queue for queue in queues if queue.engine is engine]):
                self._drain(queue)

        engines = dict.fromkeys(queue.engine for queue in queues)
        slots = [engine for engine in engines for _ in range(self._slots(engine))]
        with threads.alongside(lambda: self._build(queues)):
            threads.run_all(serve, slots, stop=self._stop)

    def _build(self, queues: Sequence[CellQueue]) -> None:
        def built(cell: Cell, problem: str) -> None:
            for queue in (queue for queue in queues if queue.cell == cell):
                if problem:
                    self._give_up(queue, problem)
                with self._lock:
                    queue.built = True
                    self._lock.notify_all()

        native_first = sorted(queues, key=lambda queue: queue.emulated)
        try:
            self._workspace.build_each([queue.cell for queue in native_first], self._policy.mode, built)
        except BaseException:
            self._stop()
            raise

    def _slots(self, engine: Engine) -> int:
        fitting = int(engine.memory // _RUNNER_MEMORY[self._policy.mode])
        return self._policy.jobs or max(1, min(engine.cpus, fitting))

    def _choose(self, queues: list[CellQueue]) -> CellQueue | None:
        with self._lock:
            while not self.interrupted:
                if best := next_to_serve(queues):
                    best.runners += 1
                    return best
                if all(queue.built for queue in queues):
                    break
                self._lock.wait()
            return None

    def _drain(self, queue: CellQueue) -> None:
        try:
            with self._pool.lend(queue.cell, queue.mode, keep=self._policy.keep_warm) as runner:
                info = runner.describe(queue.mode)
                self._cache.describe(self._key(queue, frozenset(), queue.mode), info)
                queue.info = replace(info, problem=queue.info.problem)
                while job := self._next(queue):
                    queue.running[job] = time.monotonic()
                    try:
                        self._serve(runner, queue, job)
                    finally:
                        seconds = time.monotonic() - queue.running.pop(job)
                    queue.timed.append((job, seconds))
        except TvmDoesNotLoadError as error:
            queue.info = replace(queue.info, failed_self_check=error.finding)
            self._give_up(queue, str(error))
        except BrokenError as error:
            self._give_up(queue, str(error))
        except OSError as error:
            self._give_up(queue, str(from_system(error)))
        finally:
            with self._lock:
                queue.runners -= 1

    def _serve(self, runner: CellRunner, queue: CellQueue, job: PendingCase) -> None:
        case = job.case
        if (result := self._settle(runner, queue, job)) is None:
            return
        queue.results[case.id] = result
        if self._locator and self._locator.wants(case, result):
            queue.results[case.id] = result = self._locator.locate(runner, case, result)
        unconfirmed = not (result.expected or self._policy.confirm or queue.tries_of(result) >= PROOF)
        self._cache.put(self._key_for(queue, case), case.digest, result, unconfirmed=unconfirmed)

    def _next(self, queue: CellQueue) -> PendingCase | None:
        with self._lock:
            if self.interrupted or not queue.waiting:
                return None
            return queue.take()

    def _settle(self, runner: CellRunner, queue: CellQueue, job: PendingCase) -> Result | None:
        """None where a further try is put off, as it would keep other cases from their first."""
        case, deciding = job.case, deciding_mode(queue.cell)
        if job.earlier and job.to_measure:
            again = runner.attempt(case, job.earlier.mode, measured=True, native_part=job.earlier.native_part)
            return self._label(with_accuracy(job.earlier, again), case, queue.cell)
        if queue.twin and not job.tries and (of_twin := queue.twin.results.get(case.id)):
            runner.recall(of_twin)
        native_part = NativePart.NONE if job.tries else self._native_part_of(queue, case)
        first = job.earlier or runner.attempt(
            case, deciding if job.tries else job.mode, native_part=native_part
        )
        first = self._label(first, case, queue.cell)
        if not job.tries and (first.expected or not self._policy.confirm):
            return first
        queue.first_tries[case.id] = first
        is_slow = not job.earlier and first.seconds > _WORTH_A_NEW_START * queue.start_cost
        if is_slow and any(other.waiting for other in self.queues):
            queue.deferred.append(replace(job, earlier=first))
            return None
        try_again = functools.partial(
            runner.attempt,
            case,
            deciding,
            fresh=True,
            measured=bool(first.accuracy),
            native_part=native_part_to_confirm(first, deciding),
        )
        return self._label(confirm(first, try_again, job.tries, deciding), case, queue.cell)

    def _label(self, result: Result, case: Case, cell: Cell) -> Result:
        return self._expect(
            replace(
                result,
                case=case.id,
                cell=cell.id,
                suite=case.suite,
                kind=case.kind,
                operators=case.operators,
                test_file=case.test_file,
                digest=case.digest,
                made_up=case.made_up and not case.built_in,  # a caveat for those who have real inputs
                users_library=case.has_library,
            )
        )

    def _give_up(self, queue: CellQueue, problem: str) -> None:
        with self._lock:
            queue.waiting.clear()
        if not (self.interrupted or queue.info.problem):
            queue.info = replace(queue.info, problem=problem)
            self._workspace.progress.say(f"error: {queue.cell.id}: {problem}")

    def _stop(self) -> None:
        with self._lock:
            self.interrupted = True
            self._lock.notify_all()
        self._pool.interrupt()
