"""Names a schedule's blocks and loops by where they are, so that each step of a trace stands alone.

Such a trace still means something when steps are taken out of it, which is how it is reduced.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harness.schedule_trace import ScheduleTrace, primitive_of
from harness.schedules import names, replay

_REDUCED_AXIS = 2  # TVM's IterVar.CommReduce


@dataclass(frozen=True)
class Loop:
    """A loop around a block. It prints as the expression that finds it."""

    block: str
    position: int
    node: Any

    def __str__(self) -> str:
        return f'sch.get_loops("{self.block}")[{self.position}]'

    @property
    def extent(self) -> int | None:
        return int(self.node.extent) if type(self.node.extent).__name__ == "IntImm" else None


class Block:
    """A block of a schedule, as it is now. It prints as the expression that finds it."""

    def __init__(self, schedule: Any, handle: Any) -> None:
        self._schedule, self._handle = schedule, handle
        self.node = schedule.get(handle)
        self.name = str(self.node.name_hint)

    def __str__(self) -> str:
        return f'sch.get_sblock("{self.name}")'

    @cached_property
    def loops(self) -> list[Loop]:
        handles = self._schedule.get_loops(self._handle)
        return [Loop(self.name, at, self._schedule.get(each)) for at, each in enumerate(handles)]

    @property
    def is_reduction(self) -> bool:
        return any(axis.iter_type == _REDUCED_AXIS for axis in self.node.iter_vars)

    @property
    def producers(self) -> list[Block]:
        return [Block(self._schedule, each) for each in self._schedule.get_producers(self._handle)]

    @property
    def consumers(self) -> list[Block]:
        return [Block(self._schedule, each) for each in self._schedule.get_consumers(self._handle)]

    @property
    def children(self) -> list[Block]:
        return [Block(self._schedule, each) for each in self._schedule.get_child_blocks(self._handle)]


def blocks_of(schedule: Any) -> list[Block]:
    """All but the root, in the order in which they run."""

    def within(block: Block) -> Iterator[Block]:
        for child in block.children:
            yield child
            yield from within(child)

    return list(within(Block(schedule, names.block_named(schedule, "root"))))


def standing_alone(function: Any, trace: ScheduleTrace) -> tuple[str, ...]:
    """The steps that change the function, without their variables. MetaSchedule's notes to itself go too."""
    schedule = replay.new_schedule(function)
    results: dict[str, Any] = {}

    class Inliner(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            if node.id not in results:
                return node
            return ast.parse(_expression_for(schedule, results[node.id]), mode="eval").body

    steps = []
    for step in trace.steps:
        if primitive_of(step) in ("annotate", "unannotate") and '"meta_schedule.' in step:
            continue
        (statement,) = ast.parse(step).body
        assert isinstance(statement, ast.Assign | ast.Expr)
        if _is_at_no_loop(schedule, statement.value, results):
            block = Block(schedule, results[re.findall(r"block=(\w+)", step)[0]])
            name, before = str(block), len(blocks_of(schedule))
            replay.apply_step(schedule, step, results)
            steps += [f"sch.compute_inline({name})"] if len(blocks_of(schedule)) < before else []
            continue
        if ScheduleTrace(trace.function, (step,)).primitives:
            steps.append(ast.unparse(Inliner().visit(statement.value)).replace("'", '"'))
        replay.apply_step(schedule, step, results)
    return tuple(steps)


def _is_at_no_loop(schedule: Any, call: ast.expr, results: dict[str, Any]) -> bool:
    """A sampled place for compute_at may be a mark that says to inline the block, or to leave it."""
    handles = (results.get(node.id) for node in ast.walk(call) if isinstance(node, ast.Name))
    return any(type(each).__name__ == "LoopRV" and schedule.get_sref(each).stmt is None for each in handles)


def _expression_for(schedule: Any, handle: Any) -> str:
    if type(handle).__name__.endswith("BlockRV"):
        return str(Block(schedule, handle))
    found = schedule.get(handle)
    if type(handle).__name__ != "LoopRV":
        return str(int(found))
    loops = (loop for block in reversed(blocks_of(schedule)) for loop in block.loops)
    return str(next(loop for loop in loops if loop.node.same_as(found)))
