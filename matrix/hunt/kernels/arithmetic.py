"""TIR's operations on arrays of float64, each with a bound on how far a right kernel may be from it."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.tensors import Array

_LARGEST = 2.0**50  # float64 holds every integer below it
_LIBRARY_ERROR = 8  # epsilons of the result or of 1, since TVM makes sinh of exp, for example
_GRID = 16  # sums of multiples of its reciprocal are exact in any order, while they are small


class UnfitError(Exception):
    """The kernel's result is undefined, or may rightly depend on rounding."""


@dataclass(frozen=True)
class Value:
    """What an expression is at every point of its loops. An index has no dtype of its own."""

    dtype: str
    exact: Array
    error: Array | float = 0.0


def _on_integers(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: function(*(np.asarray(each, np.int64) for each in operands))


# By the name of the function in `T`, or of the operator in `ast`.
_CORRECTLY_ROUNDED: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mult": np.multiply,
    "USub": np.negative,
    "FloorDiv": np.floor_divide,
    "Mod": np.mod,
    "truncdiv": lambda left, right: np.trunc(left / right),
    "truncmod": np.fmod,
    "BitAnd": _on_integers(np.bitwise_and),
    "BitOr": _on_integers(np.bitwise_or),
    "BitXor": _on_integers(np.bitwise_xor),
    "LShift": _on_integers(np.left_shift),
    "RShift": _on_integers(np.right_shift),
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
}
_APPROXIMATE: dict[str, Callable[..., Any]] = {
    "Div": np.divide,  # which TVM may turn into a product
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    **{name: getattr(np, name) for name in "sqrt exp exp2 log log2 tanh sin cos sinh cosh".split()},
}
_PREDICATES: dict[str, Callable[..., Any]] = {
    "Lt": np.less,
    "LtE": np.less_equal,
    "Gt": np.greater,
    "GtE": np.greater_equal,
    "Eq": np.equal,
    "NotEq": np.not_equal,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Not": np.logical_not,
}


def apply(operation: str, *operands: Value) -> Value:
    dtype = _common_type(*operands)
    if operation in _PREDICATES:
        if any(np.any(each.error) for each in operands):
            left, right = operands
            _require(np.abs(left.exact - right.exact) > 2 * (left.error + right.error))
        return Value("bool", np.asarray(_PREDICATES[operation](*(each.exact for each in operands)), float))
    if operation in _CORRECTLY_ROUNDED:
        return _rounded(dtype, *_propagated(_CORRECTLY_ROUNDED[operation], operands))
    _require("float" in dtype)
    exact, error = _propagated(_APPROXIMATE[operation], operands)
    return _rounded(dtype, exact, error + _LIBRARY_ERROR * _epsilon(dtype) * np.maximum(np.abs(exact), 1))


def cast(dtype: str, value: Value) -> Value:
    if "float" in dtype:
        return _rounded(dtype, value.exact, value.error)
    return _rounded(dtype, *_propagated(np.trunc, (value,)))


def select(condition: Value, chosen: Value, other: Value) -> Value:
    _require(condition.dtype == "bool")
    return Value(
        _common_type(chosen, other),
        np.where(condition.exact, chosen.exact, other.exact),
        np.where(condition.exact, chosen.error, other.error),
    )


def extreme(function: str, dtype: str) -> Value:
    """T.min_value or T.max_value."""
    limits = np.finfo(dtype) if "float" in dtype else np.iinfo(dtype)
    return Value(dtype, np.array(float(limits.min if function == "min_value" else limits.max)))


def reduce(reducer: str, initial: Value, terms: Value, axes: tuple[int, ...]) -> Value:
    """In whatever order a schedule may choose. `terms` has all the points of its loops."""
    dtype = _common_type(initial, terms)
    errors = np.broadcast_to(terms.error, terms.exact.shape)
    if reducer != "sum":
        exact = getattr(np, reducer)(terms.exact, axes, initial=initial.exact)
        return _rounded(dtype, exact, errors.max(axes))
    magnitude = np.abs(terms.exact).sum(axes) + np.abs(initial.exact)
    _rounded(dtype, magnitude, 0.0)  # so no partial sum overflows
    error, epsilon = errors.sum(axes), _epsilon(dtype)
    if np.any(error) or np.any(terms.exact * _GRID % 1) or np.any(magnitude * _GRID * epsilon > 1):
        error = error + epsilon * magnitude * (terms.exact.size / np.size(magnitude))
    return Value(dtype, np.asarray(terms.exact.sum(axes) + initial.exact), error)


def _common_type(*operands: Value) -> str:
    dtypes = {each.dtype for each in operands}
    _require(len(dtypes) == 1)
    return dtypes.pop()


def _propagated(function: Callable[..., Any], operands: tuple[Value, ...]) -> tuple[Array, Array | float]:
    """The result, and the most that it moves when the operands move by their errors."""
    exact = np.asarray(function(*(each.exact for each in operands)), float)
    if not any(np.any(each.error) for each in operands):
        return exact, 0.0
    corners = itertools.product(*((each.exact - each.error, each.exact + each.error) for each in operands))
    return exact, np.max([np.abs(function(*corner) - exact) for corner in corners], axis=0)


def _rounded(dtype: str, exact: Array, error: Array | float) -> Value:
    """TVM's simplifier takes it that no integer overflows, so none may."""
    _require(np.abs(exact) + error < _LARGEST)  # which no NaN is
    if "float" not in dtype:
        limits = np.iinfo(dtype or "int32")
        _require((limits.min <= exact) & (exact <= limits.max) & (error == 0))
        return Value(dtype, exact)
    _require(np.abs(exact) + error < float(np.finfo(dtype).max) / 2)
    is_exact = (error == 0) & (np.asarray(exact, dtype) == exact)
    rounding = _epsilon(dtype) * np.abs(exact) + float(np.finfo(dtype).smallest_subnormal)
    return Value(dtype, exact, np.where(is_exact, 0.0, error + rounding))


def _epsilon(dtype: str) -> float:
    return float(np.finfo(dtype).eps) if "float" in dtype else 0.0


def _require(condition: Any) -> None:
    if not np.all(condition):
        raise UnfitError
