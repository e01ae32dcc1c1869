"""Reads a saved program without Paddle. Only the fields that are needed are declared; the others are kept."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory  # type: ignore[import-untyped]

from harness import tensors
from harness.casefiles.data.ports import Port

# Of Paddle's framework.proto. By message, each field's number and type, with a star if it is repeated.
_MESSAGES = {
    "Program": {"blocks": (1, "Block*")},
    "Block": {"vars": (3, "Variable*"), "ops": (4, "Operator*")},
    "Variable": {"name": (1, "string"), "type": (2, "Type"), "persistable": (3, "bool")},
    "Type": {"type": (1, "int32"), "dense": (3, "Dense")},
    "Dense": {"tensor": (1, "Tensor"), "lod_level": (2, "int32")},
    "Tensor": {"data_type": (1, "int32"), "dims": (2, "int64*")},
    "Operator": {
        "inputs": (1, "Slot*"),
        "outputs": (2, "Slot*"),
        "type": (3, "string"),
        "attrs": (4, "Attribute*"),
    },
    "Slot": {"parameter": (1, "string"), "arguments": (2, "string*")},
    "Attribute": {"name": (1, "string"), "i": (3, "int32"), "ints": (6, "int32*"), "b": (10, "bool")},
}
_DENSE = 7  # the type of a variable that is a plain tensor
_TYPE_NAMES = dict(enumerate("bool int16 int32 int64 float16 float32 float64".split())) | dict(
    enumerate("uint8 int8 bfloat16 complex64 complex128".split(), 20)
)


def _declare() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="paddle.proto")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, (number, declared) in fields.items():
            field = message.field.add(name=field_name, number=number)
            field.label = field.LABEL_REPEATED if declared.endswith("*") else field.LABEL_OPTIONAL
            of_type = declared.removesuffix("*")
            if of_type in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, of_type
            else:
                field.type = getattr(field, f"TYPE_{of_type.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _declare()
Program, Tensor = (
    message_factory.GetMessageClass(_POOL.FindMessageTypeByName(name)) for name in ("Program", "Tensor")
)


def operators(program: Any) -> Iterator[Any]:
    """Those of every block, without the ones that only mark inputs and outputs."""
    return (op for block in program.blocks for op in block.ops if op.type not in ("feed", "fetch"))


def live_operators(program: Any) -> list[tuple[int, Any, list[str]]]:
    """Those that the outputs depend on, each with its position and the results that are used.

    Many have further results, which hold nothing in inference.
    """
    needed, live = set(output_names(program)), []
    for position, operator in reversed(list(enumerate(operators(program)))):
        if results := [name for name in arguments(operator.outputs) if name in needed]:
            live.append((position, operator, results))
            needed = needed.difference(results).union(arguments(operator.inputs))
    return live[::-1]


def arguments(slots: Any) -> list[str]:
    return [name for slot in slots for name in slot.arguments]


def slot(slots: Any, parameter: str) -> list[str]:
    return [name for each in slots if each.parameter == parameter for name in each.arguments]


def attribute(operator: Any, name: str) -> Any:
    return next((each for each in operator.attrs if each.name == name), None)


def ports(program: Any) -> dict[str, Port]:
    """Every variable that is a tensor."""
    variables = (
        each for block in reversed(program.blocks) for each in block.vars if each.type.type == _DENSE
    )
    return {each.name: port(each.name, each.type.dense.tensor) for each in variables}


def port(name: str, tensor: Any) -> Port:
    type_name = _TYPE_NAMES.get(tensor.data_type, f"type {tensor.data_type}")
    dtype = np.dtype(type_name) if tensor.data_type in _TYPE_NAMES else None
    shape = tuple(None if size < 0 else size for size in tensor.dims)
    return Port(name, dtype if dtype and tensors.feedable(dtype) else None, shape, type_name)


def input_names(program: Any) -> list[str]:
    return [name for op in _in_columns(program, "feed") for name in arguments(op.outputs)]


def output_names(program: Any) -> list[str]:
    return [name for op in _in_columns(program, "fetch") for name in arguments(op.inputs)]


def weight_names(program: Any) -> list[str]:
    """In the order of a .pdiparams file."""
    variables = (each for block in program.blocks for each in block.vars)
    return sorted({each.name for each in variables if each.persistable and each.type.type == _DENSE})


def _in_columns(program: Any, marker: str) -> list[Any]:
    marks = [op for block in program.blocks[:1] for op in block.ops if op.type == marker]
    return sorted(marks, key=lambda op: getattr(attribute(op, "col"), "i", 0))
