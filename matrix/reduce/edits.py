"""Small changes that make a graph simpler. The reducer sees whether it is still valid, and fails."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.kinds.graph import Graph, Node
from harness.tensors import FLOATS, Array

_MOST_TO_TRIM = 8  # a longer axis is only halved

Axes = tuple[tuple[str, int], ...]  # of one size, each as a value's name and a position


def fewer_outputs(graph: Graph) -> Iterator[Graph]:
    for name in graph.outputs if len(graph.outputs) > 1 else ():
        yield graph.leading_to(other for other in graph.outputs if other != name)


def bypassing(graph: Graph, node: Node) -> Iterator[Graph]:
    """The node's readers read one of its inputs instead, which keeps them joined to what came before."""
    result = node.outputs[0]
    if result in graph.outputs or result not in graph.values:
        return
    for source in dict.fromkeys(node.inputs):
        if source in graph.values and source not in graph.free and _alike(graph, source, result):
            nodes = tuple(
                replace(each, inputs=tuple(source if name == result else name for name in each.inputs))
                for each in graph.nodes
            )
            yield replace(graph, nodes=nodes).leading_to(graph.outputs)


def _alike(graph: Graph, one: str, other: str) -> bool:
    first, second = graph.values[one], graph.values[other]
    return (first.shape, first.dtype) == (second.shape, second.dtype)


def axes_to_shrink(graph: Graph) -> list[Axes]:
    """Axes that are likely to shrink together: all of a size, then those at one position, then each alone."""
    groups: dict[tuple[object, ...], list[tuple[str, int]]] = {}
    for name in _data(graph):
        shape = graph.values[name].shape
        for axis, size in ((axis, size) for axis, size in enumerate(shape) if size > 1):
            for key in [(0, -size), (1, -size, axis - len(shape)), (2, -size, name, axis)]:
                groups.setdefault(key, []).append((name, axis))
    return list(dict.fromkeys(tuple(groups[key]) for key in sorted(groups)))


def cropping(graph: Graph, axes: Axes) -> Iterator[Graph]:
    """The boldest first. No axis becomes empty: that would be asking for another bug."""
    sizes = {graph.values[name].shape[axis] for name, axis in axes}
    size = min(sizes)
    if len(sizes) > 1 or size == 1:
        return
    windows = [(0, 1), (0, (size + 1) // 2), (size // 2, size)]
    if size <= _MOST_TO_TRIM:
        windows += [(0, size - 1), (1, size)]
    else:
        windows += [(size // 4, size - size // 4)]
    for start, stop in dict.fromkeys(windows):
        values = dict(graph.values)
        for name, axis in axes:
            values[name] = np.take(values[name], range(start, stop), axis)
        yield replace(graph, values=values)


def simpler_nodes(graph: Graph) -> Iterator[Graph]:
    if any(name in graph.symbols for name in graph.free):
        yield replace(graph, symbols={})
    for node in graph.nodes:
        for simpler in graph.form.simpler(node):
            yield graph.with_node(simpler).leading_to(graph.outputs)


def simpler_values(graph: Graph, name: str) -> Iterator[Graph]:
    """The plainest first. Zeros, NaNs and infinities stay where they are, and no new ones arise."""
    value = graph.values[name]
    if name not in _data(graph) or value.dtype.kind == "b":
        return
    candidates = [np.sign(value)]
    if value.dtype in FLOATS:
        candidates = [_rounded(value, digits) for digits in (None, 0, 1, 3)]
    for candidate in (np.asarray(each, value.dtype) for each in candidates):
        if candidate.tobytes() == value.tobytes():
            return
        yield replace(graph, values={**graph.values, name: candidate})


def _rounded(value: Array, digits: int | None) -> Array:
    wide = value.astype(np.float64)
    with np.errstate(all="ignore"):
        plain = np.sign(wide) if digits is None else np.round(wide, digits)
        plain = np.where(plain == 0, np.copysign(10.0 ** -(digits or 0), wide), plain)
        return np.where(np.isfinite(plain.astype(value.dtype)) & np.isfinite(wide) & (wide != 0), plain, wide)


def _data(graph: Graph) -> list[str]:
    """The inputs and weights, less the short rows of integers that are shapes, axes or paddings."""

    def is_setting(name: str) -> bool:
        value = graph.values[name]
        return name in graph.constants and value.dtype == np.int64 and value.ndim <= 1

    return [name for name in graph.free if name in graph.values and not is_setting(name)]


def special_values(graph: Graph) -> set[str]:
    """What its values hold that TVM has faults of their own with."""
    found = set()
    for name in {*graph.free, *(name for node in graph.nodes for name in node.outputs)} & set(graph.values):
        value = graph.values[name]
        floats = value.astype(np.float64) if value.dtype in FLOATS else np.zeros(0)
        present = {"empty": not value.size, "nan": np.isnan(floats).any(), "infinity": np.isinf(floats).any()}
        found |= {name for name, is_there in present.items() if is_there}
    return found
