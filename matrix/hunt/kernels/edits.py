"""The ways to make a trial smaller. The reference, and then a cell, say whether each is of any use."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Iterator
from dataclasses import replace

from harness.schedule_trace import primitive_of
from matrix.hunt.kernels.kernel import Block, Input, Kernel, indices_of, parsed, printed, substituted
from matrix.hunt.kernels.trial import Trial

_LOOP = re.compile(r'sch\.get_loops\("(\w+)"\)\[(\d+)\]')


def of_schedule(trial: Trial) -> Iterator[Trial]:
    """Each step left out, the last first. Where it made or took loops, the later ones may then move up."""
    steps = trial.steps
    for at in reversed(range(len(steps))):
        before, step, after = steps[:at], steps[at], steps[at + 1 :]
        added = {
            "split": step.rpartition("[")[2].partition("]")[0].count(","),
            "fuse": 1 - len(_LOOP.findall(step)),
            "add_unit_loop": 1,
        }.get(primitive_of(step), 0)
        if added and (loop := _LOOP.search(step)):
            moved = _shifted(after, loop[1], int(loop[2]), -added)
            if moved != after:
                yield trial.with_steps(before + moved)
        yield trial.with_steps(before + after)


def of_kernel(trial: Trial) -> Iterator[Trial]:
    """Those that take most away come first."""
    kernel = trial.kernel
    for smaller in (*_fewer_blocks(kernel), *_plainer(kernel), *_simpler_values(kernel), *_sizes(kernel)):
        yield replace(trial, kernel=smaller.pruned())
    for axis in (axis for axis, extent in kernel.extents.items() if kernel.size(extent) == 1):
        steps = trial.steps
        for block in kernel.blocks:
            if axis in (loops := (*block.axes, *block.reduced)):
                steps = _shifted(steps, block.name, loops.index(axis), -1)
        flatter = replace(trial, kernel=_without_axis(kernel, axis).pruned())
        yield flatter.with_steps(steps) if steps else flatter


def _shifted(steps: tuple[str, ...], block: str, position: int, by: int) -> tuple[str, ...]:
    """With other positions for the loops within one, in its block and in those that are made of that."""

    def shift(loop: re.Match[str]) -> str:
        is_within = loop[1].startswith(block) and int(loop[2]) > position
        return f'sch.get_loops("{loop[1]}")[{max(position, int(loop[2]) + by)}]' if is_within else loop[0]

    return tuple(_LOOP.sub(shift, step) for step in steps)


def _with(kernel: Kernel, block: Block) -> Kernel:
    return replace(kernel, blocks=tuple(block if each.name == block.name else each for each in kernel.blocks))


def _fewer_blocks(kernel: Kernel) -> Iterator[Kernel]:
    """A block becomes the last, or an input."""
    for at, block in enumerate(kernel.blocks[:-1]):
        yield replace(kernel, blocks=(*kernel.blocks[:at], replace(block, is_output=True)))
        inputs = {**kernel.inputs, block.name: Input(block.dtype, kernel.shape_of(block), largest=4)}
        yield replace(kernel, inputs=inputs, blocks=kernel.blocks[:at] + kernel.blocks[at + 1 :])


def _plainer(kernel: Kernel) -> Iterator[Kernel]:
    for block in kernel.blocks:
        if block.condition:
            yield _with(kernel, replace(block, condition="", otherwise="", is_predicate=False))
        elif block.is_output and block is not kernel.blocks[-1]:
            yield _with(kernel, replace(block, is_output=False))
        if block.otherwise:
            yield _with(kernel, replace(block, otherwise=""))
        if block.reduced and (block.reducer, block.initial) != ("sum", zero := f"T.{block.dtype}(0)"):
            yield _with(kernel, replace(block, reducer="sum", initial=zero))
    if kernel.index_type != "int32":
        yield replace(kernel, index_type="int32")
    for name in sorted(kernel.symbolic):
        yield replace(kernel, symbolic=kernel.symbolic - {name})


def _simpler_values(kernel: Kernel) -> Iterator[Kernel]:
    for block in kernel.blocks:
        for field, text in block.expressions.items():
            for simpler in dict.fromkeys(map(printed, _hoisted(parsed(text)))):
                yield _with(kernel, replace(block, **{field: simpler}))  # type: ignore[arg-type]


def _hoisted(node: ast.expr) -> Iterator[ast.expr]:
    """The expression with one of its operations replaced by an operand of that."""
    operands = _operands(node)
    if not isinstance(node, ast.Subscript):
        yield from (each for each in operands if not isinstance(each, ast.Constant))
    for operand in operands:
        for simpler in _hoisted(operand):
            yield copy.deepcopy(node, {id(operand): simpler})


def _operands(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
            return [left, right]
        case ast.Call(_, arguments):
            return arguments
        case ast.Subscript():
            return indices_of(node)
    return []


def _sizes(kernel: Kernel) -> Iterator[Kernel]:
    for name in (name for name in kernel.numbers if name.startswith("n")):
        size = int(kernel.numbers[name])
        for smaller in sorted({1, 2, 3, 4, 5, 8, size // 2} & set(range(1, size))):
            yield replace(kernel, numbers={**kernel.numbers, name: smaller})


def _without_axis(kernel: Kernel, axis: str) -> Kernel:
    """Its extent is 1. The buffers lose the dimensions that it gave them."""
    extent = f"({kernel.extents[axis]})"
    kept = {name: [size != extent for size in each.shape] for name, each in kernel.inputs.items()}
    kept |= {block.name: [each != axis for each in block.axes] for block in kernel.blocks}

    def rewrite(text: str) -> str:
        expression = parsed(substituted(text, {axis: 0}))
        for load in ast.walk(expression):
            if isinstance(load, ast.Subscript):
                indices = zip(indices_of(load), kept[printed(load.value)], strict=True)
                load.slice = ast.Tuple([index for index, is_kept in indices if is_kept])
        return re.sub(r",\]", "]", printed(expression))

    def without(block: Block) -> Block:
        axes, reduced = (tuple(each for each in own if each != axis) for own in (block.axes, block.reduced))
        return replace(
            block.rewritten(rewrite), axes=axes, reduced=reduced, initial=block.initial if reduced else ""
        )

    inputs = {
        name: replace(each, shape=tuple(size for size in each.shape if size != extent))
        for name, each in kernel.inputs.items()
    }
    return replace(kernel, inputs=inputs, blocks=tuple(map(without, kernel.blocks)))
