"""A torch module, evaluated one ATen operator at a time in float64.

The module runs as it is, and every storage gets a float64 shadow on which each operator is repeated. So the
module sees its own dtypes, and views, writes in place and control flow need no tracing.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
import torch
from torch.utils._pytree import tree_map

from harness import tensors
from harness.judging import floats
from harness.judging.arbiter import Arbiter, NoArbiter, attempting
from harness.judging.floats import DType
from harness.judging.noise import Evaluation, RoundedEvaluation, Value
from harness.judging.rules import RoundingKind
from harness.judging.torch.arrays import to_numpy
from harness.judging.torch.dispatch import AtenCall, Observer, tensors_in

_FLOATS: dict[Any, DType] = {getattr(torch, dtype.name): dtype for dtype in tensors.FLOATS}


class TorchArbiter(Arbiter):
    """The arbiter of a torch module, which repeats each of its ATen calls in float64."""

    name = "torch in float64"

    def __init__(
        self,
        module: Any,
        arguments: Sequence[Any],
        *,
        announce: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(list(arguments), announce)
        self._module = module

    def moves_only(self, position: int) -> bool:
        return position in self._copies

    @cached_property
    def _copies(self) -> set[int]:
        tracker = _Tracker()
        with suppress(NoArbiter):
            outputs = self._call(tracker)
            return {
                at for at, item in enumerate(outputs) if torch.is_tensor(item) and not tracker.computed(item)
            }
        return set()

    def _run(self, evaluation: Evaluation) -> list[Value]:
        shadows = _Shadows(evaluation)
        return [
            shadows.read(output) if torch.is_tensor(output) else Value(output, _number_dtype(output))
            for output in self._call(shadows)
        ]

    def _call(self, observer: Observer) -> list[Any]:
        with attempting("copying the module"):
            module = copy.deepcopy(self._module)  # a forward pass may change its state
        return observer.run(module, self._inputs)


class _Tracker(Observer):
    """Finds the storages that hold more than copies."""

    def __init__(self) -> None:
        super().__init__()
        self._computed: WeakSet[Any] = WeakSet()

    def computed(self, tensor: Any) -> bool:
        return tensor.layout != torch.strided or tensor.untyped_storage() in self._computed

    def observe(self, call: AtenCall) -> Any:
        returned = call.run()
        inherited = any(self.computed(tensor) for tensor in call.tensors if tensor.is_floating_point())
        for result in tensors_in(returned):
            if result.layout == torch.strided and (
                inherited or call.rule.kind is not RoundingKind.MOVE or call.casts(result)
            ):
                self._computed.add(result.untyped_storage())
        return returned


class _Shadows(Observer):
    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__()
        self._evaluation = evaluation
        self._buffers: WeakKeyDictionary[Any, dict[Any, tensors.Array]] = WeakKeyDictionary()
        self._count = 0

    def read(self, tensor: Any) -> Value:
        return Value(self._view(tensor).copy(), _FLOATS.get(tensor.dtype))

    def observe(self, call: AtenCall) -> Any:
        operands = [self.read(tensor) for tensor in call.tensors]  # before the call can overwrite them
        returned = call.run()
        results = tensors_in(returned)
        if not results:
            return returned
        views = [self._view(result) for result in results]  # raises NoArbiter for a tensor that NumPy lacks
        self._count += 1
        values = self._evaluation.step(
            (self._count, call.name), call.rule, operands, lambda data: self._compute(call, results, data)
        )
        for position, (view, value) in enumerate(zip(views, values, strict=False)):
            if value.data.shape == view.shape:
                view[...] = value.data
            elif position == 0:  # later ones may be a kernel's scratch space
                raise NoArbiter(f"{call.name} gives another shape in float64")
        return returned

    def _compute(self, call: AtenCall, results: Sequence[Any], data: list[Any]) -> list[Value]:
        first = results[0]
        dtype = next((_FLOATS[t.dtype] for t in [first, *call.tensors] if t.dtype in _FLOATS), None)
        if call.casts(first) and not first.is_complex() and not call.tensors[-1].is_complex():
            source = np.broadcast_to(data[-1], tuple(first.shape))
            if first.dtype in _FLOATS:  # a cast that the module asks for keeps its rounding
                return [Value(floats.rounded(source, _FLOATS[first.dtype]), dtype)]
            return [Value(self._evaluation.to_integer(source, first.numpy().dtype))]
        try:
            computed = self._in_float64(call, data, dtype)
        except NoArbiter:
            self._evaluation.fallbacks.add(call.name)
            computed = _in_own_dtypes(call, data)
        return [
            Value(floats.widen(to_numpy(tensor)), _FLOATS.get(result.dtype))
            for tensor, result in zip(computed, results, strict=False)
        ]

    def _in_float64(self, call: AtenCall, data: list[Any], dtype: DType | None) -> list[Any]:
        def widen(leaf: Any) -> Any:
            if isinstance(leaf, torch.dtype) and leaf in _FLOATS:
                return torch.float64
            return self._number(leaf, call, dtype) if isinstance(leaf, float) else leaf

        args, kwargs = tree_map(widen, call.arguments_with(map(_tensor, data)))
        default = torch.get_default_dtype()
        torch.set_default_dtype(torch.float64)
        try:
            with attempting(f"{call.name} in float64"):
                return tensors_in(call.operator(*args, **kwargs))
        finally:
            torch.set_default_dtype(default)

    def _number(self, number: float, call: AtenCall, dtype: DType | None) -> float:
        """A Python float among the arguments, unless it is a scale or a step, which can decide a shape."""
        if dtype is None or call.name == "arange" or "upsample" in call.name:
            return number
        if call.rule.kind.is_exact:
            # x > 0.1 is false for the float32 nearest to 0.1.
            return RoundedEvaluation({}).constant(number, dtype)
        return self._evaluation.constant(number, dtype) if call.rule.kind is RoundingKind.ROUNDED else number

    def _view(self, tensor: Any) -> tensors.Array:
        """The part of its storage's shadow that a tensor covers."""
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_conj():
            raise NoArbiter("the module uses a sparse, quantized or conjugated tensor")
        storage, part = tensor.untyped_storage(), tensor.dtype.to_real()
        buffers = self._buffers.setdefault(storage, {})
        if part not in buffers or buffers[part].size != storage.nbytes() // part.itemsize:
            with attempting(f"reading a {part} tensor"):
                buffers[part] = floats.widen(to_numpy(torch.empty(0, dtype=part).set_(storage)))
        buffer = buffers[part].view(np.complex128) if tensor.is_complex() else buffers[part]
        strides = [stride * buffer.itemsize for stride in tensor.stride()]
        return np.lib.stride_tricks.as_strided(
            buffer[tensor.storage_offset() :], tuple(tensor.shape), strides
        )


def _in_own_dtypes(call: AtenCall, data: list[Any]) -> list[Any]:
    """For an operator that has no kernel for float64."""
    narrowed = (_tensor(array).to(own.dtype) for array, own in zip(data, call.tensors, strict=True))
    args, kwargs = call.arguments_with(narrowed)
    with attempting(call.name):
        return tensors_in(call.operator(*args, **kwargs))


def _tensor(array: Any) -> Any:
    return torch.from_numpy(np.array(array, order="C"))


def _number_dtype(output: Any) -> DType | None:
    return np.dtype("float64") if isinstance(output, float) else None
