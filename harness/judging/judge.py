"""The verdict on one data set: structure first, then shape and dtype, then values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.judging import evidence
from harness.judging.arbiter import STAND_IN, Arbiter, NoArbiter
from harness.judging.comparison import ElementVerdict, compare
from harness.judging.randomness import Randomness
from harness.judging.tolerance import Tolerance
from harness.results import Evidence, Outcome, Result, Stage, undecided_result
from harness.tensors import Array, Outputs

_STORED = "the stored output"
_ARBITER = "the arbiter"


def judge(
    actual: Outputs,
    reference: Outputs,
    *,
    reference_name: str,
    arbiter: Arbiter | None,
    stored: Outputs | None = None,
    tolerance: Tolerance | None = None,
    randomness: Sequence[Randomness] = (),
) -> Result:
    """Compare TVM's outputs with the reference's. The worst output decides.

    `tolerance` tells rounding from a wrong value where no arbiter can. `randomness` has an entry for each
    of the reference's outputs, if any depends on random numbers.
    """
    randomness = randomness or [Randomness.NONE] * len(reference)
    if _structure(actual) != _structure(reference):
        message = f"TVM returns {_structure(actual)}, but {reference_name} returns {_structure(reference)}."
        return Result(Outcome.WRONG_SHAPE, message, reference=reference_name)
    results = [Result(Outcome.PASS)]
    if stored is not None and len(stored) != len(reference):
        message = (
            f"TVM and {reference_name} return {_structure(reference)}, "
            f"but the stored data set has {_structure(stored)}."
        )
        results.append(Result(Outcome.DISPUTED, message))
        stored = None
    random_outputs, any_compared = [], False
    for position, (ours, theirs) in enumerate(zip(actual, reference, strict=True)):
        if ours is None or theirs is None:
            continue
        output = _Output(ours, position, arbiter, tolerance)
        if randomness[position]:
            random_outputs.append(output.name)
            result = output.judge_random(theirs, reference_name, randomness[position])
        else:
            any_compared = True
            result = output.judge(theirs, reference_name, stored[position] if stored else None)
        results.append(replace(result, output=position))
    wrong_elements = sum(result.evidence.wrong for result in results if result.evidence)
    worst = replace(max(results, key=_badness), reference=reference_name, wrong_elements=wrong_elements)
    if not random_outputs:
        return worst
    if any_compared or worst.outcome.wrong:
        return replace(
            worst, notes=(f"random, so its values were not compared: {', '.join(random_outputs)}",)
        )
    message = "Every output depends on random numbers, so no values were compared."
    return Result(Outcome.NO_REFERENCE, message, Stage.REFERENCE, reference=reference_name)


def _structure(outputs: Outputs) -> str:
    nones = [str(position) for position, output in enumerate(outputs) if output is None]
    count = "1 output" if len(outputs) == 1 else f"{len(outputs)} outputs"
    return f"{count} with None at position {', '.join(nones)}" if nones else count


def _badness(result: Result) -> tuple[int, bool, float]:
    error = result.evidence.max_error or 0.0 if result.evidence else -1.0
    return result.outcome.severity, not result.with_arbiter, error


def _title(arbiter: Arbiter) -> str:
    return f"{arbiter.name}, but for {', '.join(arbiter.fallbacks)}" if arbiter.fallbacks else arbiter.name


def _alike(one: Array, other: Array) -> bool:
    return one.shape == other.shape and one.dtype == other.dtype


class _Output:
    """One of TVM's outputs."""

    def __init__(
        self, actual: Array, position: int, arbiter: Arbiter | None, tolerance: Tolerance | None
    ) -> None:
        self._actual = actual
        self._position = position
        self._arbiter = arbiter
        self._tolerance = tolerance
        self.name = arbiter.output_name(position) if arbiter else str(position)

    def judge(self, reference: Array, reference_name: str, stored: Array | None) -> Result:
        try:
            with np.errstate(all="ignore"):
                return self._judge(reference, reference_name, stored)
        except MemoryError:
            return undecided_result("ran out of memory", "memory-gb")

    def judge_random(self, reference: Array, reference_name: str, randomness: Randomness) -> Result:
        """Only what no draw decides is compared."""
        if randomness is Randomness.VALUES and self._actual.shape != reference.shape:
            return Result(Outcome.WRONG_SHAPE, f"{self._layouts(reference, reference_name)}.")
        if self._actual.dtype != reference.dtype:
            return Result(Outcome.WRONG_DTYPE, f"{self._layouts(reference, reference_name)}.")
        return Result(Outcome.PASS)

    def _layouts(self, reference: Array, reference_name: str) -> str:
        return (
            f"Output {self.name} is ({evidence.layout(self._actual)}) in TVM, "
            f"but ({evidence.layout(reference)}) in {reference_name}"
        )

    def _judge(self, reference: Array, reference_name: str, stored: Array | None) -> Result:
        if not _alike(self._actual, reference):
            return self._judge_layout(reference, reference_name, stored)
        if stored is None or _alike(stored, reference):
            return self._judge_values(reference, reference_name, stored)
        message = (
            f"Output {self.name} is ({evidence.layout(reference)}) in TVM and {reference_name}, "
            f"but ({evidence.layout(stored)}) in {_STORED}."
        )
        result = self._judge_values(reference, reference_name, None)
        return result if result.outcome.wrong else Result(Outcome.DISPUTED, message, evidence=result.evidence)

    def _judge_values(self, reference: Array, reference_name: str, stored: Array | None) -> Result:
        actual = self._actual
        if stored is None and actual.tobytes() == reference.tobytes():
            figures = Evidence(self.name, actual.dtype.name, actual.shape, actual.size, 0, max_error=0.0)
            return Result(Outcome.PASS, evidence=figures)
        comparison = compare(
            actual,
            reference,
            stored,
            self._position,
            arbiter=self._arbiter,
            rounding=self._tolerance,
            arbiter_alone=reference_name == STAND_IN,
        )
        figures = evidence.gather(comparison, self.name, _title(self._arbiter) if self._arbiter else "")
        if comparison.finding is ElementVerdict.AGREES:
            return Result(Outcome.PASS, evidence=figures)
        outcome = comparison.finding.outcome
        return Result(
            outcome,
            evidence.sentence(comparison, figures, reference_name),
            evidence=figures,
            with_arbiter=outcome is Outcome.DISPUTED
            and comparison.finding is not ElementVerdict.UNDEFINED
            and bool(comparison.with_arbiter(actual).all()),
        )

    def _judge_layout(self, reference: Array, reference_name: str, stored: Array | None) -> Result:
        """TVM's shape or dtype is not the reference's: wrong, unless another party has TVM's values too."""
        message = self._layouts(reference, reference_name)
        answer, excuse = None, ""
        try:
            answers = self._arbiter.outputs() if self._arbiter else []
            answer = answers[self._position] if self._position < len(answers) else None
        except NoArbiter as error:
            excuse = f"; no arbiter could run: {str(error).rstrip('.')}"
        for name, other in [(_ARBITER, answer), (_STORED, stored)]:
            if other is not None and _alike(self._actual, other):
                result = self._judge_values(other, name, None)
                if result.outcome.wrong:
                    return result
                return Result(
                    Outcome.DISPUTED,
                    f"{message}; {name} sides with TVM{excuse}.",
                    evidence=result.evidence,
                    with_arbiter=name == _ARBITER,
                )
        if answer is not None and _alike(answer, reference):
            message += f" and {_ARBITER}"
        outcome = Outcome.WRONG_DTYPE if self._actual.shape == reference.shape else Outcome.WRONG_SHAPE
        return Result(outcome, f"{message}{excuse}.")
