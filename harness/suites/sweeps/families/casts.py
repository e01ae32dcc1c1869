"""Casts between every kind of type, with values whose result is defined."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from harness.suites.scripts import Call, Code, call
from harness.suites.sweeps.graphs import Op, element_type, op
from harness.suites.sweeps.grids import Draw, sweep
from harness.tensors import Array

FLOATS = ("float16", "float32", "float64")
INTEGERS = ("int8", "int32", "int64", "uint8", "uint32", "uint64")
TYPES = ("bool", *INTEGERS, *FLOATS)


def values(source: str, target: str) -> Array:
    """Only a float that does not fit an integer is undefined: integers wrap, and floats overflow."""
    if source == "bool":
        return np.array([True, False, True])
    if source in INTEGERS:
        limits = np.iinfo(source)
        whole = [
            0,
            1,
            -1,
            127,
            128,
            256,
            -129,
            2049,
            65519,
            2**24 + 1,
            2**32,
            2**53 + 1,
            limits.min,
            limits.max,
        ]
        return np.array([value for value in whole if limits.min <= value <= limits.max], source)
    finite = [0.0, -0.0, 0.4, 0.5, 0.999, 1.5, 2.5, 126.9, -0.5, -1.5, -127.9, 255.5, 2049.0, 65504.0]
    if target in INTEGERS:
        limits = np.iinfo(target)
        fitting = [*finite, *([] if source == "float16" else [2e9, 4e9, -9e18, 1.8e19])]
        return np.array([value for value in fitting if limits.min <= value <= limits.max], source)
    with np.errstate(over="ignore"):
        return np.array([*finite, 1 + 2**-11, 65520.0, 6e-8, 1e-40, 1e300, np.inf, -np.inf, np.nan]).astype(
            source
        )


def conversions(sources: tuple[str, ...], targets: tuple[str, ...]) -> dict[str, tuple[str, str]]:
    return {f"from={a},to={b}": (a, b) for a in sources for b in targets if a != b}


@sweep("cast/onnx/{types}", types=conversions(TYPES, TYPES))
def onnx_cast(draw: Draw, types: tuple[str, str]) -> Op:
    return op("Cast", values(*types), to=element_type(types[1]))


@sweep(
    "cast/onnx",
    through={"float16": TensorProto.FLOAT16, "bfloat16": TensorProto.BFLOAT16, "int32": TensorProto.INT32},
)
def round_trip(draw: Draw, through: int) -> Op:
    """The two casts must not cancel."""
    return op("Cast", op("Cast", draw(37, low=-300, high=300), to=through), to=TensorProto.FLOAT)


@sweep(
    "cast/torch/{types}",
    types=conversions(("float32", "int64"), ("bool", "int8", "uint8", "float16", "float64")),
)
def torch_cast(draw: Draw, types: tuple[str, str]) -> Call:
    return call(".to", values(*types), Code(f"torch.{types[1]}"))


@sweep(
    "{operator}/torch",
    operator=["torch.add", "torch.mul"],
    left=["int32", "uint8"],
    right=["float16", "int8"],
)
def promotion(draw: Draw, operator: str, left: str, right: str) -> Call:
    return call(operator, draw(19, low=0, high=200, dtype=left), draw(19, low=-100, high=100, dtype=right))
