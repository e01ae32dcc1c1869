"""The moves of a random schedule. Each proposes a few steps, which TVM then accepts or refuses.

A move is a generator, and each step is applied before it resumes. None passes an argument with which the
caller vouches for something, such as `disable_predication`, and none changes the layout of an argument.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

from harness.schedule_trace import ScheduleTrace, features_of
from harness.schedules import outline
from harness.schedules.outline import Block, Loop

Steps = Iterator[str]

_FACTORS = (1, 2, 2, 3, 4, 4, 5, 8, 16)
_LANES = (2, 4, 4, 8, 16, 3)
_MOST_LANES = 64
_MOST_UNROLLED = 8
_SERIAL, _VECTORIZED = 0, 2  # TVM's ForKind
_SELDOM = 0.1  # for a choice that TVM gets wrong so often that it would hide other faults
_DOT_PRODUCTS = {
    "int8": ("dot_4x4_i8i8s32_neon", "dot_4x4_i8i8s32_sdot"),
    "uint8": ("dot_4x4_u8u8u32_udot", "dot_4x4_u8u8i32_hdot"),
}


@dataclass(frozen=True)
class Site:
    """The block that a move is about, and what it may draw on."""

    schedule: Any
    block: Block
    draws: random.Random
    features: Collection[str]  # of the target

    def loop(self, block: Block | None = None) -> Loop:
        return self.draws.choice((block or self.block).loops)

    def again(self) -> Block:
        """The block after the steps so far."""
        return next(each for each in outline.blocks_of(self.schedule) if each.name == self.block.name)

    def scope(self) -> str:
        return self.draws.choice(('"global"', '"local"'))

    def read(self) -> int:
        return self.draws.choice(range(len(self.block.node.reads)))

    def index_map(self, rank: int, *, tiles: bool = True) -> str:
        """It permutes the axes, and may first split, fuse or reverse some."""
        axes = [f"i{number}" for number in range(rank)]
        indices, at, factor = list(axes), self.draws.choice(range(rank)), self.draws.choice((2, 3, 4))
        if tiles and self.draws.random() < 0.6:
            shifted = f"({axes[at]} + 1)" if self.draws.random() < 0.2 else axes[at]
            indices[at : at + 1] = [f"{shifted} // {factor}", f"{shifted} % {factor}"]
        self.draws.shuffle(indices)
        return f"lambda {', '.join(axes)}: [{', '.join(indices)}]"


def split(site: Site) -> Steps:
    factors: list[int | None] = [site.draws.choice(_FACTORS) for _ in range(site.draws.choice((1, 1, 1, 2)))]
    factors.insert(0 if site.draws.random() < 0.7 else site.draws.randint(0, len(factors)), None)
    yield f"sch.split({site.loop()}, {factors})"


def fuse(site: Site) -> Steps:
    at = site.draws.choice(range(len(site.block.loops) - 1))
    yield f"sch.fuse({_listed(site.block.loops[at : at + site.draws.choice((2, 2, 3))])})"


def reorder(site: Site) -> Steps:
    loops = site.draws.sample(site.block.loops, site.draws.choice(range(2, len(site.block.loops) + 1)))
    if loops == sorted(loops, key=lambda loop: loop.position):
        loops.reverse()
    yield f"sch.reorder({_listed(loops)})"


def compute_at(site: Site) -> Steps:
    loop = site.loop(site.draws.choice(site.block.consumers))
    yield f"sch.compute_at({site.block}, {loop}{_sometimes(site, ', preserve_unit_loops=True')})"


def reverse_compute_at(site: Site) -> Steps:
    loop = site.loop(site.draws.choice(site.block.producers))
    yield f"sch.reverse_compute_at({site.block}, {loop}{_sometimes(site, ', preserve_unit_loops=True')})"


def inline(site: Site) -> Steps:
    yield f"sch.{site.draws.choice(('compute_inline', 'reverse_compute_inline'))}({site.block})"


def cache(site: Site) -> Steps:
    is_conditional = type(site.block.node.body).__name__ == "IfThenElse"
    if site.draws.random() < (_SELDOM if is_conditional else 0.5):
        yield f"sch.cache_write({site.block}, 0, {site.scope()})"
    else:
        yield f"sch.cache_read({site.block}, {site.read()}, {site.scope()})"


def reindex(site: Site) -> Steps:
    block, index_map = site.block, site.index_map(len(site.block.node.iter_vars), tiles=False)
    yield site.draws.choice(
        (
            f'sch.reindex({block}, ("read", {site.read()}))',
            f'sch.reindex({block}, ("write", 0))',
            f"sch.reindex_cache_read({block}, {site.read()}, {site.scope()}, {index_map})",
            f"sch.reindex_cache_write({block}, 0, {site.scope()}, {index_map})",
            f"sch.cache_index({block}, {site.scope()})",
        )
    )


def rfactor(site: Site) -> Steps:
    loop = site.draws.choice(site.block.loops[-2:] if site.block.is_reduction else ())
    if site.draws.random() < 0.6:
        yield f"sch.split({loop}, [None, {site.draws.choice(_FACTORS)}])"
        loop = site.again().loops[loop.position + site.draws.randint(0, 1)]
    yield f"sch.rfactor({loop}, {site.draws.randint(0, len(site.block.node.writes[0].region))})"


def decompose_reduction(site: Site) -> Steps:
    if site.block.is_reduction:
        yield f"sch.decompose_reduction({site.block}, {site.loop()})"


def lay_out(site: Site) -> Steps:
    """Of a buffer that the kernel allocates."""
    written = site.block.node.writes[0]
    root = site.schedule.mod["main"].body.block
    if not any(written.buffer.same_as(each) for each in root.alloc_buffers):
        return
    rank, padding = len(written.region), _sometimes(site, ", pad_value=0")
    axis, factor = site.draws.choice(range(rank)), site.draws.choice((2, 4, 8))
    transform = f'sch.transform_layout({site.block}, ("write", 0), {site.index_map(rank)}{padding})'
    align = f"sch.storage_align({site.block}, 0, {axis}, {factor}, {site.draws.randrange(factor)})"
    yield site.draws.choice((transform, transform, align, f'sch.set_scope({site.block}, 0, "local")'))


def rearrange_block(site: Site) -> Steps:
    block, rank = site.block, len(site.block.node.iter_vars)
    yield site.draws.choice(
        (
            f"sch.transform_block_layout({block}, {site.index_map(rank)})",
            f"sch.reorder_block_iter_var({block}, {site.draws.sample(range(rank), rank)})",
            f"sch.blockize({site.loop()})",
            f"sch.add_unit_loop({site.loop()})",
            f"sch.pad_einsum({block}, {[site.draws.choice((1, 2, 4)) for _ in range(rank)]})",
        )
    )


def partition(site: Site) -> Steps:
    loop = site.loop()
    yield f"sch.loop_partition({loop}, [{site.draws.choice(range(1, loop.extent or 0))}, None])"


def decompose_padding(site: Site) -> Steps:
    yield f"sch.decompose_padding({site.block}, {site.loop()})"


def merge(site: Site) -> Steps:
    loop = site.loop()
    others = [each for each in outline.blocks_of(site.schedule) if each.name != site.block.name]
    other = site.draws.choice(others).loops[loop.position]
    if not other.node.same_as(loop.node):
        yield f"sch.merge({loop}, {other})"


def roll(site: Site) -> Steps:
    yield from compute_at(site)
    yield f"sch.rolling_buffer({site.block}, 0)"


def fuse_epilogue(site: Site) -> Steps:
    """TVM documents that it changes the meaning of an epilogue that clips."""
    epilogue = site.draws.choice(site.block.consumers if site.block.is_reduction else ())
    if not any(clip in str(epilogue.node.body) for clip in ("T.max(", "T.min(")):
        yield f"sch.fuse_reduction_epilogue({site.block}, {epilogue})"


def tensorize(site: Site) -> Steps:
    """Tiles the two innermost loops for one of Arm's dot products."""
    types = [str(each.buffer.dtype) for each in site.block.node.reads] if site.block.is_reduction else []
    steps = [f'sch.tensorize(_, "{name}")' for dtype in types for name in _DOT_PRODUCTS.get(dtype, ())]
    step = site.draws.choice([each for each in steps if _is_available(each, site.features)])
    rows, columns = site.block.loops[-2:]
    yield f"sch.split({columns}, [None, 4])"
    yield f"sch.split({rows}, [None, 4])"
    *_, inner_rows, outer_columns, _ = site.again().loops
    yield f"sch.reorder({outer_columns}, {inner_rows})"
    yield f"sch.decompose_reduction({site.block}, {inner_rows})"
    yield step.replace("(_,", f'(sch.get_loops("{site.block.name}_update")[{outer_columns.position}],')


def vectorize(site: Site) -> Steps:
    """The innermost loop that is not reduced, whole or in vectors of a fixed or a scalable length."""
    depth = site.draws.choice((2, 2, 3)) if site.block.is_reduction else 1
    loop, draw, lanes = site.block.loops[-depth], site.draws.random(), site.draws.choice(_LANES)
    is_nested = any(each.node.kind == _VECTORIZED for each in site.block.loops)
    if (is_nested or _is_shared(site, loop)) and site.draws.random() > _SELDOM:
        return
    if draw < 0.65 or not 1 < (loop.extent or 0) <= _MOST_LANES:
        is_scalable = draw < 0.45 and "sve" in site.features and lanes != 3
        yield f"sch.split({loop}, [None, {lanes}{' * T.vscale()' if is_scalable else ''}])"
    *_, last = loops = site.again().loops[-depth:]
    if depth > 1:
        yield f"sch.reorder({_listed([*loops[1:], loops[0]])})"
    yield f"sch.vectorize({last})"


def parallel(site: Site) -> Steps:
    """TVM has no nested parallelism."""
    if "T.parallel(" not in site.schedule.mod["main"].script():
        yield f"sch.parallel({site.draws.choice(site.block.loops[:2])})"


def unroll(site: Site) -> Steps:
    loop = site.loop()
    if site.draws.random() < 0.3:
        yield f'sch.annotate({loop}, "pragma_auto_unroll_max_step", 16)'
    elif loop.extent and loop.extent <= _MOST_UNROLLED and loop.node.kind == _SERIAL:
        yield f"sch.unroll({loop})"


def _is_shared(site: Site, loop: Loop) -> bool:
    """Whether it is around another block, or the block is within one."""
    blocks = outline.blocks_of(site.schedule)
    is_around = sum(any(each.node.same_as(loop.node) for each in block.loops) for block in blocks) > 1
    return is_around or any(child.name == site.block.name for block in blocks for child in block.children)


def _is_available(step: str, features: Collection[str]) -> bool:
    return set(features_of([ScheduleTrace("main", (step,))])) <= set(features)


def _listed(loops: list[Loop]) -> str:
    return ", ".join(map(str, loops))


def _sometimes(site: Site, argument: str) -> str:
    return argument if site.draws.random() < 0.3 else ""


Move = Callable[[Site], Steps]

# With their weights. Loops get their kinds last, so that TVM's check for races sees the final structure.
RESTRUCTURING: dict[Move, float] = {
    split: 5,
    fuse: 3,
    reorder: 3,
    compute_at: 12,
    reverse_compute_at: 6,
    inline: 4,
    cache: 3,
    reindex: 1.2,
    rfactor: 3,
    decompose_reduction: 5,
    lay_out: 2.5,
    rearrange_block: 2,
    partition: 0.3,
    decompose_padding: 2,
    merge: 0.3,
    roll: 2,
    fuse_epilogue: 1.5,
}
FINISHING: dict[Move, float] = {vectorize: 8, parallel: 1.5, unroll: 1, decompose_reduction: 4}
