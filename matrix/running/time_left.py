"""How far a run has got, and how long the rest may take by what its finished cases took."""

from __future__ import annotations

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from matrix.running.queues import CellQueue, PendingCase

_ENOUGH = 3  # results of a kind, before its other cases are estimated by them
_MOST_PER_RESULT = 10  # waiting cases that one result may speak for
_OVERDUE = 30  # seconds beyond twice its estimate, after which nobody knows how long a case will take
_REFRESH = 2  # seconds

_Group = tuple[str, float]  # a kind, and how much slower than native it runs
_Timed = tuple[PendingCase, float]  # with its seconds


class RunProgress:
    """The line of progress for some queues."""

    def __init__(self, queues: Sequence[CellQueue], clock: Callable[[], float] = time.monotonic) -> None:
        self._queues, self._clock = queues, clock
        self._cached = sum(len(queue.results) for queue in queues)
        self._total = sum(len(queue.waiting) for queue in queues)
        self._estimate: float | None = None
        self._estimated_at = -math.inf

    def describe(self) -> str:
        done = sum(len(queue.results) for queue in self._queues) - self._cached
        parts = [f"{done} of {self._total}"]
        if active := dict.fromkeys(queue.cell.id for queue in self._queues if queue.runners):
            parts.append(f"now in {', '.join(active)}")
        if done == self._total or self._clock() - self._estimated_at >= _REFRESH:
            self._estimate, self._estimated_at = self._seconds_left(), self._clock()
        if self._estimate:
            parts.append(f"about {math.ceil(self._estimate / 60)} min left")
        return ", ".join(parts)

    def _seconds_left(self) -> float | None:
        """None unless there is a basis for every case that is left."""
        costs, pieces = _LearntCosts(self._queues), []
        for queue in self._queues:
            waiting = [costs.of(queue, job) for job in (*queue.waiting.copy(), *queue.deferred)]
            for job, began in list(queue.running.items()):
                expected, elapsed = costs.of(queue, job), self._clock() - began
                if expected is None or elapsed > 2 * expected + _OVERDUE:
                    return None
                waiting.append(max(0, expected - elapsed))
            if None in waiting:
                return None
            pieces += [*filter(None, waiting), queue.start_cost if waiting and not queue.runners else 0]
        runners = max(1, sum(queue.runners for queue in self._queues))
        return max(sum(pieces) / runners, *pieces)


class _LearntCosts:
    """Seconds for a case: those that it took in another cell, or else those of its kind of built-in cases."""

    def __init__(self, queues: Sequence[CellQueue]) -> None:
        self._by_case: dict[str, float] = {}  # natively
        self._own_rates: dict[tuple[CellQueue, _Group], float] = {}
        pooled: dict[_Group, list[_Timed]] = defaultdict(list)
        for queue in queues:
            timed = list(queue.timed)
            for job, seconds in timed:
                native = seconds / queue.slowdown(job)
                self._by_case[job.case.id] = max(native, self._by_case.get(job.case.id, 0))
            for group, sample in _samples(queue, timed).items():
                pooled[group] += sample
                # The largest cases go first, so the latest are most like those that wait.
                self._own_rates[queue, group] = _rate(sample[len(sample) // 2 :])
        self._rates = {group: _rate(sample) for group, sample in pooled.items()}

    def of(self, queue: CellQueue, job: PendingCase) -> float | None:
        """A user's own case may be a network of any size, so only its own time says anything of it."""
        slowdown, kind = queue.slowdown(job), job.case.kind
        if not job.case.path and (group := (kind, slowdown)) in self._rates:
            return job.cost * self._own_rates.get((queue, group), self._rates[group])
        if job.case.id in self._by_case:
            return self._by_case[job.case.id] * slowdown
        if not job.case.path and (kind, 1) in self._rates:
            return job.cost * self._rates[kind, 1] * slowdown
        return None


def _samples(queue: CellQueue, timed: Sequence[_Timed]) -> dict[_Group, list[_Timed]]:
    """The finished built-in cases of each group, where they are enough to speak for the rest."""
    finished: dict[_Group, list[_Timed]] = defaultdict(list)
    for job, seconds in timed:
        if not job.case.path:
            finished[job.case.kind, queue.slowdown(job)].append((job, seconds))
    waiting = Counter((job.case.kind, queue.slowdown(job)) for job in queue.waiting.copy())
    return {
        group: sample
        for group, sample in finished.items()
        if len(sample) >= max(_ENOUGH, waiting[group] / _MOST_PER_RESULT)
    }


def _rate(sample: Sequence[_Timed]) -> float:
    """Seconds for each unit of a case's cost."""
    return sum(seconds for _, seconds in sample) / sum(job.cost for job, _ in sample)
