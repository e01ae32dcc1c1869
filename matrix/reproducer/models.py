"""A frozen case as plain files, and the Python expressions that read them back."""

from __future__ import annotations

import io
import math
import zipfile
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx

from harness import tensors
from harness.adapters import trains
from harness.judging.onnx_arbiter import OnnxArbiter
from harness.tensors import BFLOAT16, Array
from matrix.reproducer.failure import Failure


@dataclass
class Model:
    files: dict[str, bytes] = field(default_factory=dict)
    data_sets: list[dict[str, str]] = field(default_factory=list)  # by input name, how to load it
    outputs: list[str] = field(default_factory=list)  # ONNX: their names
    recorded: list[str] | None = None  # ONNX: how to load the answer, where ONNX Runtime gave none
    arguments: str = ""  # torch: the module's arguments, with a name in each tensor's place
    bound: bool = False  # torch: whether they are more than a row of tensors
    for_inference: bool = False  # ONNX: whether Relax's pass for that applies
    bfloat16: bool = False

    def store(self, name: str, array: Array | None) -> str:
        if array is None:
            return "None"
        self.files[f"{name}.npy"] = _npy(array)
        self.bfloat16 |= array.dtype == BFLOAT16
        return f'np.load(HERE / "{name}.npy"){".view(bfloat16)" if array.dtype == BFLOAT16 else ""}'

    def add_data_set(self, inputs: dict[str, Array]) -> None:
        prefix = f"set{len(self.data_sets)}_" if self.data_sets else ""
        self.data_sets.append(
            {name: self.store(f"{prefix}input{n}", array) for n, (name, array) in enumerate(inputs.items())}
        )


def of(failure: Failure) -> Model:
    return _of_onnx(failure) if failure.case.kind == "onnx" else _of_torch(failure)


def _of_onnx(failure: Failure) -> Model:
    case, model = failure.case, Model()
    proto = onnx.ModelProto.FromString(case.model)
    feeds = [tensors.decode(item.inputs) for item in case.data_sets]
    graph, model.for_inference = proto.graph, not trains(proto)
    for index in reversed(range(len(graph.initializer))):  # TVM would take a default over the given value
        if all(graph.initializer[index].name in feed for feed in feeds):
            del graph.initializer[index]
    if failure.exports:
        model.files["relay_function.py"] = case.relay.encode()
    else:
        model.files["model.onnx"] = proto.SerializeToString()
        model.outputs = [item.name for item in graph.output]
    model.bfloat16 = any(
        item.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16 for item in graph.output
    )
    for index, data_set in failure.data_sets.items():
        inputs = {item.name: feeds[index][item.name] for item in graph.input if item.name in feeds[index]}
        model.add_data_set(inputs)
        if failure.result.outcome.wrong and failure.result.reference != "ONNX Runtime":
            stored = data_set.outputs if failure.result.reference == "the stored outputs" else None
            answer = tensors.decode(stored) if stored else OnnxArbiter(proto, inputs).outputs()
            model.recorded = [model.store(f"expected{n}", array) for n, array in enumerate(answer)]
    return model


def _of_torch(failure: Failure) -> Model:
    case = failure.case
    model = Model({"case.py": case.model})
    if state := tensors.decode(case.state):
        model.files["weights.npz"] = _npz({_attribute(name): array for name, array in state.items()})
    for data_set in failure.data_sets.values():
        inputs: dict[str, Array] = {}
        arguments = tensors.decode(data_set.inputs)
        model.arguments = ", ".join(_source(argument, inputs) for argument in arguments)
        model.bound = not all(isinstance(argument, np.ndarray) for argument in arguments)
        model.add_data_set(inputs)
    # torch can make one from any input, as a cast does.
    model.bfloat16 |= b"bfloat16" in case.model or "bfloat16" in failure.result.message
    return model


def _attribute(frozen_name: str) -> str:
    """A frozen tensor's path from the module `case`, whose `frozen_model` is the instance."""
    if frozen_name.startswith("<global>:"):
        return frozen_name.removeprefix("<global>:")
    return "frozen_model." + ".".join(filter(None, frozen_name.split(":", 1)))


def _source(value: Any, inputs: dict[str, Array]) -> str:
    """An argument as Python. Its tensors are added to `inputs`, and stand in it by name."""
    match value:
        case np.ndarray():
            inputs[name := f"input{len(inputs)}"] = value
            return name
        case list():
            return f"[{', '.join(_source(item, inputs) for item in value)}]"
        case tuple():
            return f"({''.join(_source(item, inputs) + ', ' for item in value).rstrip()})"
        case dict():
            return f"{{{', '.join(f'{key!r}: {_source(item, inputs)}' for key, item in value.items())}}}"
        case float() if not math.isfinite(value):
            return f'float("{value}")'
    return repr(value)


def _npy(array: Array) -> bytes:
    """The format has no bfloat16, so that goes as its bits."""
    buffer = io.BytesIO()
    np.save(buffer, array.view(np.int16) if array.dtype == BFLOAT16 else array)
    return buffer.getvalue()


def _npz(arrays: dict[str, Array]) -> bytes:
    """Not np.savez, which takes names such as `file` for its own parameters."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), _npy(array))
    return buffer.getvalue()
