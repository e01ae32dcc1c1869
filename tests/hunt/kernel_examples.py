"""Kernels written out as the generator would make them."""

from harness.case_schedule import Schedule
from matrix.hunt.kernels.kernel import Block, Input, Kernel
from matrix.hunt.kernels.trial import Trial

ZERO = "T.float32(0)"


def kernel(*blocks, dtype="float32", largest=4, symbolic=(), **numbers):
    """Its axes are `i` and `k`, and its one input is `a[i, k]`."""
    return Kernel(
        seed=1,
        numbers={"ni": 6, "nk": 16} | numbers,
        symbolic=frozenset(symbolic),
        extents={"i": "ni", "k": "nk"},
        inputs={"a": Input(dtype, ("(ni)", "(nk)"), largest)},
        blocks=blocks,
    )


def mapped(value, dtype="float32", **more):
    return Block("y", dtype, ("i", "k"), value, is_output=True, **more)


def scheduled(kernel, *steps):
    return Trial(kernel, Schedule.given()).with_steps(steps)


def loop(block, position):
    return f'sch.get_loops("{block}")[{position}]'


NESTED_SUMS = kernel(
    Block("t1", "float32", ("i", "k"), "T.max(a[i, k], T.float32(1))"),
    Block("t2", "float32", ("i",), "t1[i, k] * T.float32(2)", ("k",), initial=ZERO),
    Block("y", "float32", ("i",), "a[i, k] + t2[i]", ("k",), initial=ZERO, is_output=True),
)
