"""Generates small, well-defined kernels: chains of blocks that map, contract, reduce, pad and select."""

from __future__ import annotations

import random
from contextlib import suppress
from dataclasses import replace

from matrix.hunt.kernels import expressions, reference
from matrix.hunt.kernels.arithmetic import UnfitError
from matrix.hunt.kernels.draft import Draft, Style
from matrix.hunt.kernels.kernel import Block, Kernel, Reducer

_BLOCK_COUNTS = {1: 7, 2: 8, 3: 4, 4: 1}
_REDUCERS: dict[Reducer, float] = {"sum": 7, "max": 2, "min": 1}
_IDENTITIES = {"sum": "T.{}(0)", "max": 'T.min_value("{}")', "min": 'T.max_value("{}")'}
_WIDE = {"int8": "int32", "uint8": "uint32", "float16": "float32"}  # in which their products are summed
_MOST_AXES = 4
_TRIES = 30  # for one block, after which the kernel is begun again


def generate(draws: random.Random) -> Kernel:
    while True:
        with suppress(UnfitError):
            return _kernel(draws)


def _kernel(draws: random.Random) -> Kernel:
    (dtype,) = draws.choices(list(expressions.DTYPES), list(expressions.DTYPES.values()))
    (count,) = draws.choices(list(_BLOCK_COUNTS), list(_BLOCK_COUNTS.values()))
    style = Style(
        dtype,
        has_round_sizes=draws.random() < (0.7 if "int8" in dtype else 0.3),
        has_symbolic_sizes=draws.random() < 0.2,
        is_masked=draws.random() < 0.22,
    )
    count = min(count, draws.choice((1, 1, 1, 2))) if style.is_masked else count
    kernel = Kernel(draws.getrandbits(32), "int64" if draws.random() < 0.2 else "int32")
    for number in range(1, count + 1):
        kernel = _extended(kernel, style, draws, "y" if number == count else f"t{number}")
    return kernel.pruned()


def _extended(kernel: Kernel, style: Style, draws: random.Random, name: str) -> Kernel:
    is_reduction = draws.random() < (0.7 if "int8" in style.dtype and not kernel.blocks else 0.45)
    is_reduction &= not style.is_masked
    for _ in range(_TRIES):
        with suppress(UnfitError):
            draft = Draft(kernel, style, draws)
            block = _block(draft, name, is_reduction)
            extended = replace(draft.kernel, blocks=(*kernel.blocks, block))
            reference.call_of(extended)
            return extended
    raise UnfitError


def _block(draft: Draft, name: str, is_reduction: bool) -> Block:
    """It reads the block before it, if there is one."""
    reduced = _choose_axes(draft, is_reduction)
    previous = draft.kernel.blocks[-1] if draft.kernel.blocks else None
    dtype = previous.dtype if previous else draft.style.dtype
    is_product = is_reduction and draft.chance(0.8 if "int8" in dtype else 0.4)
    factor_type = dtype
    if is_product:
        dtype = _WIDE.get(dtype, dtype)
    elif previous and draft.chance(0.12):
        dtype = draft.weighted(expressions.DTYPES)
    operand = expressions.cast(draft.load(previous), previous.dtype, dtype) if previous else ""
    if is_product:
        value = expressions.product(draft, dtype, factor_type, reduced, operand)
    else:
        depth = draft.weighted({0: 4 if is_reduction or draft.style.is_masked else 1, 1: 5, 2: 3, 3: 0.5})
        value = expressions.value(draft, dtype, depth, operand or expressions.whole_input(draft, dtype))
    axes = tuple(axis for axis in draft.axes if axis not in reduced)
    block = Block(name, dtype, axes, value, tuple(reduced), is_output=name == "y" or draft.chance(0.1))
    if is_reduction:
        reducer = "sum" if is_product else draft.weighted(_REDUCERS)
        initial = f"T.{dtype}(2)" if draft.chance(0.06) else _IDENTITIES[reducer].format(dtype)
        return replace(block, reducer=reducer, initial=initial)
    is_conditional = block.is_output and (draft.style.is_masked or draft.chance(0.15))
    return _conditional(draft, block) if is_conditional else block


def _choose_axes(draft: Draft, is_reduction: bool) -> list[str]:
    """Returns those to reduce. The axes that the block before has reduced may come back, as in a softmax."""
    reduced: list[str] = []
    if draft.kernel.blocks:
        previous = draft.kernel.blocks[-1]
        draft.axes += [*previous.axes, *(previous.reduced if draft.chance(0.5) else ())]
        match draft.weighted({"same": 10, "more": 3, "window": 4 * is_reduction, "flatten": 1, "widen": 1.5}):
            case "more":
                draft.add_axis()
            case "window":
                reduced.append(draft.slide_window())
            case "flatten":
                draft.flatten()
            case "widen":
                draft.widen()
        if draft.chance(0.15):
            draft.draws.shuffle(draft.axes)
    else:
        ranks = {1: 1, 2: 4, 3: 5, 4: 1} if is_reduction else {1: 4, 2: 5, 3: 1.5}
        for _ in range(draft.weighted({1: 3, 2: 1} if draft.style.is_masked else ranks)):
            draft.add_axis()
    if not 0 < len(draft.axes) <= _MOST_AXES:
        raise UnfitError
    if is_reduction and not reduced:
        reduced = draft.axes[-2:] if len(draft.axes) > 2 and draft.chance(0.2) else draft.axes[-1:]
    return reduced


def _conditional(draft: Draft, block: Block) -> Block:
    is_predicate = draft.chance(0.25)
    has_else = not is_predicate and draft.chance(0.2)
    return replace(
        block,
        condition=expressions.condition(draft, reads=not is_predicate),
        is_predicate=is_predicate,
        otherwise=expressions.value(draft, block.dtype, 0) if has_else else "",
    )
