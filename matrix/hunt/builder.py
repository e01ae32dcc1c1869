"""An ONNX graph under construction, whose values are known, so that a step can be chosen to fit them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from harness.tensors import Array

T = TypeVar("T")

OPSET = 17
SYMBOLIC = 7  # the size of the symbolic axis. No constant has a multiple of it in its shape
_LARGEST = 200  # of a value: float16 holds its square
_MOST_ELEMENTS = 2000
_COMPUTED = 0.01  # the share of integer constants that a node makes


class UnfitError(Exception):
    """The step does not suit the values at hand. Another is drawn."""


def is_symbolic(size: int) -> bool:
    return size % SYMBOLIC == 0


def is_float32(value: Array) -> bool:
    return bool(value.dtype == np.float32)


class Builder:
    """A random ONNX graph under construction, with the value of each of its tensors."""

    def __init__(self, seed: Sequence[int], avoided: Collection[str] = ()) -> None:
        """A step that uses one of the `avoided` operators is unfit."""
        self._avoided = avoided
        self.random = np.random.RandomState(list(seed))  # whose streams NumPy has frozen
        self.nodes: list[onnx.NodeProto] = []
        self.values: dict[str, Array] = {}
        self.inputs: list[str] = []
        self.pool: list[str] = []  # the values that a step may begin with
        self._constants: list[str] = []

    def choose(self, options: Sequence[T]) -> T:
        require(len(options))
        return options[self.random.randint(len(options))]

    def chance(self, share: float) -> bool:
        return bool(self.random.rand() < share)

    def pick(self, fits: Callable[[Array], object] = lambda _: True) -> str:
        """Mostly a recent value, so that graphs are deep, and else any, so that values are shared."""
        fitting = [name for name in self.pool if fits(self.values[name])]
        return self.choose(fitting[-2:] if self.chance(0.7) else fitting)

    def draw(self, shape: Sequence[int], dtype: Any) -> Array:
        """Of magnitude 1/4 to 2, or small integers: never zero, and exact in every type."""
        signs = self.random.choice([-1, 1], shape)
        if np.dtype(dtype).kind == "b":
            return np.asarray(signs > 0)
        if np.dtype(dtype).kind == "f":
            return np.asarray(signs * (2 * self.random.randint(32, 256, shape) + 1) / 256, dtype)
        return np.asarray(signs * self.random.randint(1, 6, shape), dtype)

    def input(self, shape: Sequence[int], dtype: Any) -> str:
        self.inputs.append(name := f"x{len(self.inputs)}")
        self.values[name] = self.draw(shape, dtype)
        return name

    def constant(self, value: Any, dtype: Any = np.int64) -> str:
        """Exporters leave some axes, bounds and sizes for the importer to work out."""
        array = np.asarray(value, dtype)
        if array.dtype != np.int64 or not self.chance(_COMPUTED):
            return self._stored(array)
        match self.choose(["Identity", "Neg", "Cast", "Concat"]):
            case "Neg":
                return self.add("Neg", self._stored(-array))
            case "Cast":
                require(array.size and abs(array).max() <= _LARGEST)
                return self.add("Cast", self._stored(array.astype(np.int32)), to=onnx.TensorProto.INT64)
            case "Concat" if array.ndim == 1 and array.size > 1:
                return self.add("Concat", self._stored(array[:1]), self._stored(array[1:]), axis=0)
        return self.add("Identity", self._stored(array))

    def _stored(self, value: Any) -> str:
        self._constants.append(name := f"c{len(self._constants)}")
        self.values[name] = np.asarray(value)
        return name

    def weight(self, shape: Sequence[int], dtype: Any) -> str:
        require(not any(map(is_symbolic, shape)))
        return self.constant(self.draw(shape, dtype), dtype)

    def add(
        self,
        operator: str,
        *inputs: str,
        results: int = 1,
        after: Sequence[onnx.NodeProto] = (),
        **attributes: Any,
    ) -> str:
        """Returns the first result. Raises UnfitError unless the node is well-conditioned.

        It comes `after` these nodes, whose results are no tensors.
        """
        outputs = [f"t{len(self.nodes)}" + (f"_{at}" if at else "") for at in range(results)]
        nodes = [*after, helper.make_node(operator, inputs, outputs, **attributes)]
        every = [*nodes, *(inner for item in nodes[-1].attribute for inner in item.g.node)]
        require(not any(node.op_type in self._avoided for node in every))
        given = {name: self.values[name] for node in every for name in node.input if name in self.values}
        self.values |= dict(zip(outputs, self._evaluate(nodes, given), strict=True))
        self.nodes += nodes
        return outputs[0]

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        inner = [each for node in self.nodes for item in node.attribute for each in item.g.node]
        read = {name for node in (*self.nodes, *inner) for name in node.input}
        graph = helper.make_graph(
            self.nodes,
            "generated",
            [self.declare(name, symbol="n") for name in self.inputs if name in read],
            [self.declare(name) for name in outputs],
            [numpy_helper.from_array(self.values[name], name) for name in self._constants if name in read],
        )
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", OPSET)])

    def declare(self, name: str, symbol: str | None = None) -> onnx.ValueInfoProto:
        value = self.values[name]
        shape = [symbol if is_symbolic(size) else size for size in value.shape]
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)

    def _evaluate(self, nodes: Sequence[onnx.NodeProto], given: dict[str, Array]) -> list[Array]:
        """A nudge to the operands, larger than all rounding before, may move no result by much. That rules
        out poles, ties and the steps of Floor or Less."""
        fed, made = (
            [onnx.ValueInfoProto(name=name) for name in names] for names in (given, nodes[-1].output)
        )
        evaluator = ReferenceEvaluator(helper.make_graph(nodes, "step", fed, made), opsets={"": OPSET})
        is_coarse = any(value.dtype == np.float16 for value in self.values.values())
        nudge, tolerance = (3e-3, 0.1) if is_coarse else (1e-4, 0.01)
        noise = {
            name: np.random.RandomState(at).uniform(0.5, 1, value.shape) * (-1) ** at * (abs(value) + 1)
            for at, (name, value) in enumerate(given.items())
            if value.dtype.kind == "f"
        }

        def run(size: float) -> list[Array]:
            nudged = {n: np.asarray(given[n] + size * item, given[n].dtype) for n, item in noise.items()}
            with np.errstate(all="ignore"):
                return list(map(np.asarray, evaluator.run(None, given | nudged)))

        try:
            exact = run(0)
        except (
            TypeError,
            ValueError,
            IndexError,
        ):  # the operands do not broadcast, or onnx.reference takes no scalar
            raise UnfitError from None
        for result, *moved in zip(exact, run(nudge), run(-nudge), strict=True):
            wide = result.astype(np.float64)
            require(0 < result.size <= _MOST_ELEMENTS and result.ndim <= 5 and (abs(wide) <= _LARGEST).all())
            allowed = tolerance if result.dtype.kind == "f" else 0
            require(all(np.allclose(each.astype(np.float64), wide, allowed, allowed) for each in moved))
        return exact


def require(condition: object) -> None:
    if not condition:
        raise UnfitError
