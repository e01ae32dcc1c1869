"""One ONNX node, evaluated on float64 values that remember the dtype the model gives them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from harness.judging import floats
from harness.judging.arbiter import NoArbiter, attempting
from harness.judging.floats import DType
from harness.judging.noise import Evaluation, Value
from harness.judging.onnx import kernels as onnx_kernels
from harness.judging.onnx import rules as onnx_rules
from harness.tensors import BFLOAT16, FLOATS, Array, Outputs, feedable

Runtime = Callable[[onnx.ModelProto, dict[str, Array]], Outputs]  # runs a model on its inputs


def opsets_of(model: onnx.ModelProto) -> dict[str, int]:
    imports = [item for owner in (*model.functions, model) for item in owner.opset_import]
    return {"" if item.domain == "ai.onnx" else item.domain: item.version for item in imports}


def operator_of(node: onnx.NodeProto) -> str:
    return str(node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}")


def dtype_of(element_type: int) -> Any:
    """None for the types that onnx.reference is left to cast to, such as strings and 8-bit floats."""
    if element_type == TensorProto.BFLOAT16:
        return BFLOAT16  # onnx 1.16 has no dtype for it
    plain = 0 < element_type <= TensorProto.UINT64 and element_type != TensorProto.STRING
    return helper.tensor_dtype_to_np_dtype(element_type) if plain else None


def constant(tensor: TensorProto) -> Value:
    with attempting(f"reading the tensor {tensor.name!r}"):
        array = numpy_helper.to_array(tensor)
    return Value.of(array.astype(BFLOAT16) if tensor.data_type == TensorProto.BFLOAT16 else array)


class NodeStep:
    """One ONNX node, with its rounding rule and the kernel that computes it in float64."""

    def __init__(
        self, node: onnx.NodeProto, opsets: Mapping[str, int], runtime: Runtime | None = None
    ) -> None:
        """`runtime` computes the node, in the model's own dtypes, where no kernel does so in float64."""
        self.node = node
        self.operator = operator_of(node)
        self._runtime = runtime
        self.attributes = {item.name: _attribute(item) for item in node.attribute}
        self._opsets = opsets
        self._opset = opsets.get("", 1)
        self.rule = onnx_rules.rule(self.operator, self.attributes, self._opset)

    def run(self, evaluation: Evaluation, operands: Sequence[Value]) -> list[Value]:
        return evaluation.step(
            self, self.rule, operands, lambda data: self._compute(evaluation, operands, data)
        )

    def _compute(self, evaluation: Evaluation, operands: Sequence[Value], data: list[Any]) -> list[Value]:
        match self.operator:
            case "Constant" if "value" in self.attributes:
                return [constant(self.attributes["value"])]
            case "ConstantOfShape" if "value" in self.attributes:
                fill = constant(self.attributes["value"])
                with attempting(self.operator):
                    return [Value(np.full(data[0].tolist(), fill.data.reshape(())), fill.dtype)]
            case "Cast" if feedable(data[0].dtype) and (to := dtype_of(self.attributes["to"])) is not None:
                return [_cast(evaluation, data[0], to)]
            case "CastLike" if feedable(data[0].dtype) and feedable(data[1].dtype):
                like = operands[1].dtype
                return [_cast(evaluation, data[0], data[1].dtype if like is None else like)]
            case "Div" | "Mod" if data[0].dtype.kind in "iu":
                with attempting(self.operator):
                    return [Value(self._divide(evaluation, *data))]
        try:
            return self._in_float64(operands, data)
        except NoArbiter:
            if self._runtime is None:
                raise
            evaluation.fallbacks.add(self.operator)
            with attempting(f"the reference's {self.operator}"):
                return self._in_runtime(self._runtime, _narrowed(operands, data))

    def _in_float64(self, operands: Sequence[Value], data: list[Any]) -> list[Value]:
        if self.operator in onnx_rules.QUANTIZING:
            data = _narrowed(operands, data)
        with attempting(self.operator):
            results = self._kernel(self.attributes, *data)
        results = results if isinstance(results, tuple) else (results,)
        return [
            self._typed(at, result, operands) for at, result in enumerate(results[: len(self.node.output)])
        ]

    def _in_runtime(self, runtime: Runtime, data: list[Any]) -> list[Value]:
        node = self._alone
        feeds = {name: np.asarray(x) for name, x in zip(node.input, data, strict=True) if name}
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
        graph = helper.make_graph([node], "step", inputs, outputs)
        results = runtime(helper.make_model(graph, opset_imports=self._imports), feeds)
        return [Value(None) if result is None else Value.of(result) for result in results]

    def _divide(self, evaluation: Evaluation, a: Array, b: Array) -> Array:
        """In integers throughout: onnx 1.16 divides them as floats."""
        if self.operator == "Div":
            result = (a - np.fmod(a, b)) // b
        else:
            result = np.fmod(a, b) if self.attributes.get("fmod") else np.mod(a, b)
        return evaluation.undefined(np.asarray(b == 0), result)

    @cached_property
    def _kernel(self) -> onnx_kernels.Kernel:
        own = onnx_kernels.find(self.operator, self.attributes, self._opset, len(self.node.output))
        return own or self._reference_kernel()

    @cached_property
    def _alone(self) -> onnx.NodeProto:
        """A copy of the node in which each input and output has a name of its own."""
        node = onnx.NodeProto()
        node.CopyFrom(self.node)
        node.domain = "" if node.domain == "ai.onnx" else node.domain
        node.input[:] = [name and f"in{at}" for at, name in enumerate(self.node.input)]
        node.output[:] = [f"out{at}" for at in range(len(self.node.output))]
        return node

    @property
    def _imports(self) -> list[onnx.OperatorSetIdProto]:
        return [helper.make_opsetid(domain, version) for domain, version in self._opsets.items()]

    def _reference_kernel(self) -> onnx_kernels.Kernel:
        from onnx.reference import ReferenceEvaluator  # slow to import, and most cases never need it

        # A function's inputs have no declared types, so the node takes float64 for whatever it was.
        node = self._alone
        inputs = [name for name in node.input if name]
        evaluator = ReferenceEvaluator(
            helper.make_function("step", "Step", inputs, node.output, [node], self._imports)
        )

        def kernel(_: onnx_rules.Attributes, *data: Any) -> Any:
            feeds = {name: x for name, x in zip(node.input, data, strict=True) if name}
            return tuple(evaluator.run(None, feeds, attributes={}))

        return kernel

    def _typed(self, position: int, result: Any, operands: Sequence[Value]) -> Value:
        """Give a result the float dtype that the operator's signature promises."""
        inherited = [operands[at].dtype for at in self._same_type(position, len(operands))]
        candidates = [dtype for dtype in inherited + [item.dtype for item in operands] if dtype is not None]
        if result is None or isinstance(result, list):
            return Value(result, next(iter(candidates), None))
        array = np.asarray(result)
        if array.dtype not in FLOATS:
            return Value(array)
        if candidates and (array.dtype == np.float64 or any(dtype is not None for dtype in inherited)):
            return Value(floats.widen(array), candidates[0])
        return Value.of(array)

    def _same_type(self, output: int, inputs: int) -> list[int]:
        """The inputs that have this output's type variable."""
        if self._schema is None:
            return []
        variable = self._schema.outputs[min(output, len(self._schema.outputs) - 1)].type_str
        return [at for at, formal in enumerate(self._schema.inputs[:inputs]) if formal.type_str == variable]

    @cached_property
    def _schema(self) -> Any:
        try:
            return onnx.defs.get_schema(self.operator, self._opset)
        except onnx.defs.SchemaError:
            return None


def _narrowed(operands: Sequence[Value], data: list[Any]) -> list[Any]:
    return [x if item.dtype is None else x.astype(item.dtype) for x, item in zip(data, operands, strict=True)]


def _attribute(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _cast(evaluation: Evaluation, values: Array, to: DType) -> Value:
    """A cast that the model asks for keeps its rounding."""
    if to in FLOATS:
        return Value(floats.rounded(values, to), to)
    return Value(evaluation.to_integer(values, to))
