"""A TFLite graph with random data, and the operators that both halves of the suite use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from harness.kinds.tflite.writer import GraphWriter, Grid
from harness.suites.sweeps.grids import Draw

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU, RELU6 = schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.RELU6
IMAGE = (1, 7, 9, 4)


class Sketch(GraphWriter):
    """A writer of a TFLite graph that draws its inputs and weights at random."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.draw = Draw(name)

    def x(self, *shape: int, low: float = -2, high: float = 2) -> int:
        return self.input(self.draw(*shape, low=low, high=high))

    def weights(self, *shape: int) -> int:
        return self.constant(self.draw(*shape, low=-1, high=1))

    def windowed(
        self,
        name: str,
        inputs: list[int],
        options: str,
        stride: int = 1,
        to: Grid | str = "float32",
        **more: Any,
    ) -> int:
        return self.apply(name, inputs, options, to, strideH=stride, strideW=stride, **more)

    def pool(
        self, name: str, x: int, size: int, stride: int, padding: int, to: Grid | str = "float32"
    ) -> int:
        window = {"filterHeight": size, "filterWidth": size, "padding": padding}
        return self.windowed(name, [x], "Pool2DOptions", stride, to, **window)


Describe = Callable[[Sketch], int | list[int]]  # gives the model's outputs
