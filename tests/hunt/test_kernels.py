"""The generator of kernels, their reference and their reducer, none of which needs TVM."""

import ast

import numpy as np
import pytest

from harness.case_schedule import Origin
from harness.results import Outcome, Result
from harness.schedule_trace import primitive_of
from matrix.hunt.kernels import reference, script, trial
from matrix.hunt.kernels.arithmetic import UnfitError
from matrix.hunt.kernels.kernel import Block
from matrix.hunt.kernels.reducer import Reducer
from tests.hunt.kernel_examples import NESTED_SUMS, ZERO, kernel, loop, mapped, scheduled


def test_kernels_are_varied_and_depend_only_on_the_seed_and_their_number():
    trials = [trial.generate(3, number) for number in range(150)]
    kernels = [each.kernel for each in trials]
    assert trial.generate(3, 149).frozen().pack() == trials[149].frozen().pack()
    assert trial.generate(4, 149) != trials[149]
    assert len({ast.dump(ast.parse(script.function_of(each))) for each in kernels}) == len(kernels)
    wanted = {"symbolic", "if", "where", "if_then_else", "reduce", "reduce_max", "floordiv"}
    assert wanted <= {operator for each in kernels for operator in each.operators}
    assert {"float16", "int8", "int64"} <= {block.dtype for each in kernels for block in each.blocks}
    assert any(each.multiplies_bytes for each in kernels)
    assert any(each.numbers[name] < 0 for each in kernels for name in each.symbolic)
    assert {each.schedule.origin for each in trials} == {Origin.RANDOM, Origin.SAMPLE}


def test_the_reference_computes_a_chain_of_sums_exactly():
    call = reference.call_of(NESTED_SUMS)
    a = call.arguments["a"]
    assert np.array_equal(call.expected["y"], a.sum(1) + 16 * 2 * np.maximum(a, 1).sum(1))
    assert not call.tolerances["y"].any()


def test_a_conditional_store_leaves_the_rest_and_a_guard_allows_a_load():
    padded = f"T.if_then_else(k >= 1, a[i, k - 1], {ZERO})"
    call = reference.call_of(kernel(mapped(padded, condition="k < s"), s=3, symbolic=["s"]))
    assert list(call.arguments) == ["s", "a", "y"]
    assert np.array_equal(call.expected["y"][:, :3], np.pad(call.arguments["a"][:, :2], [(0, 0), (1, 0)]))
    assert (call.expected["y"][:, 3:] == reference.UNWRITTEN).all()


def test_the_tolerance_of_an_inexact_sum_covers_any_order_but_no_lost_term():
    total = Block("y", "float32", ("i",), "T.exp(a[i, k])", ("k",), initial=ZERO, is_output=True)
    call = reference.call_of(kernel(total))
    terms = np.exp(call.arguments["a"])

    def passes(values):
        return np.abs(values - call.expected["y"]) <= call.tolerances["y"]

    assert passes(terms.cumsum(1)[:, -1]).all()
    assert passes(terms[:, ::-1].cumsum(1)[:, -1]).all()
    assert not passes(terms.sum(1) - terms.min(1)).any()


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("float32", "a[i, k + 1]"),
        ("float32", f"T.Select(k >= 1, a[i, k - 1], {ZERO})"),  # which evaluates both
        ("float32", "T.log(a[i, k])"),
        ("float32", f"T.Select(a[i, k] / T.float32(3) * T.float32(3) < a[i, k], a[i, k], {ZERO})"),
        ("float32", "T.floor(a[i, k] / T.float32(3) * T.float32(3))"),
        ("float32", "a[i, k] + T.int32(1)"),
        ("int32", "T.int32(7) // a[i, k]"),
        ("int32", "a[i, k] << T.int32(30)"),
        ("int8", "a[i, k] * T.int8(100)"),
        ("uint8", "a[i, k] - T.uint8(1)"),
    ],
)
def test_what_is_undefined_or_hangs_on_rounding_is_rejected(dtype, value):
    reference.call_of(kernel(mapped("a[i, k]", dtype), dtype=dtype))
    with pytest.raises(UnfitError):
        reference.call_of(kernel(mapped(value, dtype), dtype=dtype))


def test_the_reducer_keeps_only_what_the_failure_needs_and_follows_a_loop_that_moves():
    def evaluate(case):
        """It fails where the loop over `k` of a block with T.max is vectorized."""
        steps = [step for trace in case.options["schedule"]["traces"] for step in trace["steps"]]
        source = case.model.decode()
        position = ("for i_, k_" in source) + any(step.startswith("sch.split") for step in steps)
        fails = "T.max" in source and "k_" in source and f"sch.vectorize({loop('t1', position)})" in steps
        return Result(Outcome.WRONG_VALUE if fails else Outcome.PASS)

    steps = [f"sch.split({loop('t1', 0)}, [None, 2])", f"sch.vectorize({loop('t1', 2)})"]
    failing = scheduled(NESTED_SUMS, *steps, f"sch.parallel({loop('y', 0)})")
    reducer = Reducer(failing, evaluate(failing.frozen()), evaluate)
    reducer.reduce_schedule()
    assert reducer.trial.steps == (f"sch.vectorize({loop('t1', 1)})",)
    reducer.reduce()
    (block,) = reducer.trial.kernel.blocks
    assert (block.axes, reducer.trial.kernel.numbers) == (("k",), {"nk": 1})
    assert reducer.trial.steps == (f"sch.vectorize({loop('t1', 0)})",)


@pytest.mark.parametrize("argument", ["sch.mod", "sch.show()[0]", 'sch.get_loops("y")[0].__class__'])
def test_a_step_may_look_up_a_loop_and_nothing_else(argument):
    assert primitive_of(f"sch.vectorize({loop('y', 0)})") == "vectorize"
    with pytest.raises(ValueError, match="not one call"):
        primitive_of(f"sch.vectorize({argument})")
