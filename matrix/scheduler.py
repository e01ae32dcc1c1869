"""Runs cases in cells: from the cache where it can, and else on all cores, longest work first."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from harness.cases import Case
from harness.results import Mode, Result
from matrix import lanes, result_cache, threads
from matrix.cells import Cell
from matrix.engines import Engine
from matrix.errors import BrokenError, from_system
from matrix.lanes import Lane
from matrix.progress import Progress
from matrix.site import Site
from reports.run import CellInfo

# Rough seconds and bytes. Only their ratios matter.
_CASE_COST = {"onnx": 0.1, "torch": 0.4}
_START_COST = 3.0
_SLOWDOWN = 8
_LANE_MEMORY = {Mode.FULL: 1.5e9, Mode.CROSS: 3e9}


@dataclass(frozen=True)
class Policy:
    mode: Mode = Mode.FULL
    use_cache: bool = True
    confirm: bool = True
    jobs: int | None = None


@dataclass(eq=False)
class Work:
    """One cell's share of a run. Results are missing where the cell broke or the run was interrupted."""

    cell: Cell
    engine: Engine
    mode: Mode
    shelf: result_cache.Shelf
    info: CellInfo
    results: dict[str, Result] = field(default_factory=dict)
    waiting: deque[Case] = field(default_factory=deque)
    cost: float = 0  # of the waiting cases, natively
    lanes: int = 0

    def gain(self) -> float:
        """The seconds of work that one more lane would get, less its start where another lane is there."""
        emulated = self.cell.arch != self.engine.arch
        share = self.cost * (_SLOWDOWN if emulated and self.mode is Mode.FULL else 1) / (self.lanes + 1)
        start = _START_COST * (_SLOWDOWN if emulated else 1)
        return share - start if self.lanes else share + start


class Scheduler:
    def __init__(self, site: Site, expect: Callable[[Result], Result], policy: Policy) -> None:
        """`expect` says whether a result is expected. One that is not is tried again before it counts."""
        self._site = site
        self._expect = expect
        self._policy = policy
        self._lock = threading.Lock()
        self._lanes: set[Lane] = set()
        self.interrupted = False

    def run(self, cells: Sequence[Cell], cases: Sequence[Case]) -> list[Work]:
        """Returns on Ctrl-C too, with what is finished."""
        works = [self._look_up(cell, cases) for cell in cells]
        busy = [work for work in works if work.waiting]
        try:
            problems = self._site.build([work.cell for work in busy], self._policy.mode)
            for work in busy:
                if work.cell in problems:
                    self._give_up(work, problems[work.cell])
            if busy := [work for work in busy if work.waiting]:
                with self._site.progress.step("Running cases") as step:
                    self._run_all(busy, step)
        except KeyboardInterrupt:
            self.interrupted = True
            self._site.progress.say("Interrupted. Finished results are kept, and the next run does the rest.")
            for work in busy:
                if len(work.results) < len(cases):
                    work.info = replace(work.info, problem="The run was interrupted.")
        return works

    def _look_up(self, cell: Cell, cases: Sequence[Case]) -> Work:
        site, engine = self._site, self._site.engine(cell.arch)
        mode = site.mode_for(cell, self._policy.mode)
        shelf = result_cache.Shelf(site.cache / "results", result_cache.key(site.config, engine, cell, mode))
        work = Work(cell, engine, mode, shelf, shelf.cell or lanes.outline(cell, engine))
        for case in sorted(cases, key=_cost, reverse=True):
            entry = shelf.get(case.digest) if self._policy.use_cache else None
            result = self._label(entry.result, case, cell) if entry and entry.result else None
            if entry and result and (result.expected or not entry.unconfirmed or not self._policy.confirm):
                work.results[case.id] = result
            else:
                work.waiting.append(case)
                work.cost += _cost(case)
        if shelf.damaged and work.waiting:
            site.progress.say(
                f"The result cache of {cell.id} has {shelf.damaged} damaged entries, which are ignored."
            )
        return work

    def _run_all(self, works: list[Work], step: Progress.Step) -> None:
        cached = sum(len(work.results) for work in works)
        total = sum(len(work.waiting) for work in works)

        def show() -> None:
            active = ", ".join(work.cell.id for work in works if work.lanes)
            done = sum(len(work.results) for work in works) - cached
            step.show(f"{done} of {total}" + (f", now in {active}" if active else ""))

        def serve(engine: Engine) -> None:
            while work := self._choose([work for work in works if work.engine is engine]):
                self._drain(work, show)
                show()

        engines = {id(work.engine): work.engine for work in works}.values()
        room = _LANE_MEMORY[self._policy.mode]
        slots = [
            e for e in engines for _ in range(self._policy.jobs or max(1, min(e.cpus, int(e.memory // room))))
        ]
        threads.run_all(serve, slots, stop=self._stop)

    def _choose(self, works: list[Work]) -> Work | None:
        with self._lock:
            best = max((work for work in works if work.waiting), key=Work.gain, default=None)
            if self.interrupted or best is None or best.gain() <= 0:
                return None
            best.lanes += 1
            return best

    def _drain(self, work: Work, show: Callable[[], None]) -> None:
        lane = Lane(self._site.config, work.engine, work.cell, work.mode, self._site.progress.say)
        with self._lock:
            self._lanes.add(lane)
        try:
            show()
            info = lane.describe()
            work.shelf.describe(info)
            work.info = replace(info, problem=work.info.problem)
            while case := self._next(work):
                result = self._settle(lane, work, case)
                work.results[case.id] = result
                work.shelf.put(case.digest, result, unconfirmed=not (result.expected or self._policy.confirm))
                show()
        except BrokenError as error:
            self._give_up(work, str(error))
        except OSError as error:
            self._give_up(work, str(from_system(error)))
        finally:
            lane.close()
            with self._lock:
                self._lanes.remove(lane)
                work.lanes -= 1

    def _next(self, work: Work) -> Case | None:
        with self._lock:
            if self.interrupted or not work.waiting:
                return None
            work.cost -= _cost(work.waiting[0])
            return work.waiting.popleft()

    def _settle(self, lane: Lane, work: Work, case: Case) -> Result:
        data = self._site.frozen.read(case)
        first = self._label(lane.attempt(data, case.kind, work.mode), case, work.cell)
        if first.expected or not self._policy.confirm:
            return first
        # An earlier kernel may have corrupted the process, and cross mode is no proof.
        second = lane.attempt(data, case.kind, Mode.FULL, fresh=True)
        if first.mode is Mode.CROSS:
            first = self._label(replace(second, cross_outcome=first.outcome), case, work.cell)
            if first.outcome is first.cross_outcome:
                return first
            second = lane.attempt(
                data, case.kind, Mode.FULL, fresh=True
            )  # the modes differ, or the case varies
        worst = max(first, second, key=lambda result: result.outcome.severity)
        settled = replace(worst, seen=(first.outcome, second.outcome), cross_outcome=first.cross_outcome)
        return self._label(settled, case, work.cell)

    def _label(self, result: Result, case: Case, cell: Cell) -> Result:
        return self._expect(
            replace(
                result,
                case=case.id,
                cell=cell.id,
                suite=case.suite,
                operators=case.operators,
                digest=case.digest,
            )
        )

    def _give_up(self, work: Work, problem: str) -> None:
        with self._lock:
            work.waiting.clear()
        if not (self.interrupted or work.info.problem):
            work.info = replace(work.info, problem=problem)
            self._site.progress.say(f"error: {work.cell.id}: {problem}")

    def _stop(self) -> None:
        with self._lock:
            self.interrupted = True
            active = list(self._lanes)
        for lane in active:
            lane.interrupt()


def _cost(case: Case) -> float:
    return _CASE_COST[case.kind] + case.size / 1e7
