"""What the terminal and the page say of the error of each layer of a model. It is plain text."""

from __future__ import annotations

from collections.abc import Sequence

from harness.results import LayerError

_NAMED = 3
_BAR = 20  # characters


def growth(layers: Sequence[LayerError]) -> tuple[str, ...]:
    """A sentence for each of the layers at which the error rises furthest above all before it."""
    rises, highest = [], 0.0
    for layer in layers:
        if layer.error > highest:
            rises.append((layer.error - highest, highest, layer))
            highest = layer.error
    if not rises:
        return ("With every value exposed, no layer differs from the reference.",) if layers else ()
    steepest = sorted(rises, key=lambda rise: -rise[0])[:_NAMED]
    first, *others = (
        f"{_name(layer)}, from {before:.2g} to {layer.error:.2g}" for _, before, layer in steepest
    )
    most = f"Relative to each layer's largest value, the error grows most at {first}."
    return most, *(f"It also grows at {place}." for place in others)


def table(layers: Sequence[LayerError]) -> str:
    highest = max((layer.error for layer in layers), default=0) or 1
    return "\n".join(
        f"{layer.error:8.2g} {'#' * round(_BAR * layer.error / highest):{_BAR}} {_name(layer)}"
        for layer in layers
    )


def _name(layer: LayerError) -> str:
    name = f" ({layer.name})" if layer.name else ""
    return f"node {layer.position}, {layer.operator}{name}"
