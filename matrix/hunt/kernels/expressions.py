"""Random values and conditions for a block. The reference later rejects those that are not well defined."""

from __future__ import annotations

from matrix.hunt.kernels.draft import Draft

DTYPES = {
    "float32": 10,
    "int32": 5,
    "float16": 2,
    "int8": 2,
    "uint8": 1,
    "int16": 1,
    "int64": 1,
    "uint32": 0.5,
    "uint16": 0.3,
    "float64": 0.7,
}

# In a form, `x` and `y` are further values, `c` is a positive constant, and `test` is a condition.
_ANY_TYPE = {
    "({x} + {y})": 8,
    "({x} - {y})": 3,
    "({x} * {y})": 5,
    "({x} * {c})": 2,
    "({x} + {c})": 2,
    "T.max({x}, {y})": 2,
    "T.min({x}, {y})": 1,
    "T.abs({x})": 0.3,
    "T.Select({test}, {x}, {y})": 2,
    "T.if_then_else({test}, {x}, {y})": 2,
}
_FLOATS = _ANY_TYPE | {
    "({x} / {c})": 1,
    "({x} / ({y} * {y} + {c}))": 1,
    **{
        f"T.{name}({{x}})": 0.12
        for name in "exp exp2 tanh sigmoid sin cos sinh cosh floor ceil trunc".split()
    },
    **{f"T.{name}({{x}} * {{x}} + {{c}})": 0.12 for name in "sqrt rsqrt log log2".split()},
}
_INTEGERS = _ANY_TYPE | {
    "({x} // {c})": 1.5,
    "({x} % {c})": 1.5,
    "({x} // T.max({y}, {c}))": 0.5,
    "({x} % T.max({y}, {c}))": 0.5,
    "({x} // {negative})": 0.5,
    "({x} % {negative})": 0.5,
    "T.truncdiv({x}, {c})": 0.5,
    "T.truncmod({x}, {c})": 0.5,
    "({x} >> {c})": 0.7,
    "({x} << {c})": 0.3,
    "({x} & {y})": 0.5,
    "({x} | {y})": 0.5,
    "({x} ^ {y})": 0.5,
}
_COMPARISONS = {"<": 8, "<=": 2, ">": 1, ">=": 2, "==": 1, "!=": 1}


def value(draft: Draft, dtype: str, depth: int, operand: str = "") -> str:
    """`operand` is one that it must have."""
    if depth <= 0:
        return operand or _leaf(draft, dtype)
    form = draft.weighted(_FLOATS if "float" in dtype else _INTEGERS)
    return form.format(
        x=value(draft, dtype, depth - 1, operand),
        y=value(draft, dtype, draft.draws.randrange(depth)) if "{y}" in form else "",
        test=condition(draft, reads=True) if "{test}" in form else "",
        c=f"T.{dtype}({draft.draws.randint(1, 4)})",
        negative=f"T.{dtype}({-draft.draws.randint(1, 4)})",
    )


def condition(draft: Draft, *, reads: bool) -> str:
    """`reads` lets it depend on buffers, and not only on the axes and scalars."""
    comparison = draft.weighted(_COMPARISONS)
    match draft.weighted(
        {"index": 12 if draft.axes else 0, "data": 3 if reads else 0, "joined": 1.5, "not": 0.3}
    ):
        case "index":
            axis = draft.axes[-1] if draft.chance(0.6) else draft.draws.choice(draft.axes)
            index = axis if draft.chance(0.6) else draft.any_index(axis)
            limits = {"": 9, str(draft.draws.randint(0, 9)): 2, f"{draft.extent(axis)} - 1": 1}
            limit = draft.weighted(limits | {draft.draws.choice(draft.axes): 1.5}) or draft.scalar()
            return f"({index} {comparison} {limit})"
        case "data":
            dtype = draft.style.dtype
            return f"({_input(draft, dtype)} {comparison} {_leaf(draft, dtype)})"
        case "joined":
            one, other = (condition(draft, reads=reads) for _ in range(2))
            return f"T.{draft.draws.choice(('And', 'And', 'Or'))}({one}, {other})"
    return f"T.Not({condition(draft, reads=reads)})"


def product(draft: Draft, dtype: str, factor_type: str, reduced: list[str], operand: str) -> str:
    """The term of a contraction, such as a matrix product. Each factor may lack an axis of the result."""
    spatial = [axis for axis in draft.axes if axis not in reduced]
    factors = []
    for lacking in (spatial[-1:], spatial[-2:-1]):
        axes = [*(axis for axis in spatial if axis not in lacking or draft.chance(0.1)), *reduced]
        if draft.chance(0.25):
            draft.draws.shuffle(axes)
        loaded = draft.new_input(factor_type, axes, largest=127 if factor_type != dtype else 4)
        factors.append(cast(loaded, factor_type, dtype))
    return f"{operand or factors[0]} * {factors[1]}"


def cast(expression: str, source: str, dtype: str) -> str:
    return expression if source == dtype else f'T.Cast("{dtype}", {expression})'


def whole_input(draft: Draft, dtype: str) -> str:
    """A load that depends on every axis."""
    axes = draft.draws.sample(draft.axes, len(draft.axes)) if draft.chance(0.2) else draft.axes
    return draft.new_input(dtype, axes)


def _input(draft: Draft, dtype: str) -> str:
    return draft.new_input(dtype, [axis for axis in draft.axes if draft.chance(0.7)])


def _leaf(draft: Draft, dtype: str) -> str:
    earlier = draft.kernel.blocks
    weights = {"input": 6, "converted": 1, "constant": 2, "scalar": 1, "test": 0.3}
    match draft.weighted(weights | {"block": 5 if earlier else 0, "index": 1 if draft.axes else 0}):
        case "input":
            return _input(draft, dtype)
        case "converted":
            source = draft.weighted(DTYPES)
            return cast(_input(draft, source), source, dtype)
        case "block":
            block = draft.draws.choice(earlier)
            return cast(draft.load(block), block.dtype, dtype)
        case "index":
            return cast(draft.any_index(draft.draws.choice(draft.axes)), "", dtype)
        case "scalar":
            return cast(draft.scalar(is_float="float" in dtype), "", dtype)
        case "test":
            return cast(condition(draft, reads=True), "bool", dtype)
    return f"T.{dtype}({draft.draws.randint(-3, 5)})"
