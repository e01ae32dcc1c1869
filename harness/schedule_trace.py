"""A schedule as data: the calls of TVM's schedule primitives that make it. Standard library only."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass

# What a step may call within its arguments. With no other call or attribute, a step cannot run any code.
_INNER_CALL = re.compile(
    r"T\.(vscale|u?int\d+|float\d+|bool|Cast|min|max)|tvm\.(s_tir|tirx?)\.IndexMap\.from_func|"
    r"sch\.get_(loops|s?block)"
)
_PLAIN_NODES = (
    *(ast.Constant, ast.Name, ast.List, ast.Tuple, ast.Dict, ast.Lambda, ast.arguments, ast.arg, ast.keyword),
    *(ast.UnaryOp, ast.USub, ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.Load),
    ast.Subscript,
)
_EXAMPLE = "outer, inner = sch.split(loop, factors=[None, 4 * T.vscale()])"
_LOOKS_ONLY = ("get_", "sample_", "enter_postproc")

# The feature that a CPU needs for a step, as Linux names it.
_FEATURES = {
    "sve": re.compile(r"\bT\.vscale\("),
    "asimd": re.compile(r"\.tensorize\(.*_neon['\"]"),
    "asimddp": re.compile(r"\.tensorize\(.*_[suh]dot['\"]"),
    "sme": re.compile(r"\.tensorize\(.*['\"]sme_"),
    "avx512bw": re.compile(r"\.tensorize\(.*_avx512['\"]"),
    "avx512_vnni": re.compile(r"\.tensorize\(.*_vnni['\"]"),
    "a GPU": re.compile(r"\bsch\.bind\("),
}


@dataclass(frozen=True)
class ScheduleTrace:
    """The schedule of one TIR function. Each step is a line of Python, as TVM prints a trace.

    Unlike TVM's JSON, that form can hold a split by `T.vscale()`, and reads as it is in a reproducer.
    """

    function: str
    steps: tuple[str, ...]

    @property
    def primitives(self) -> tuple[str, ...]:
        """The names of the steps that change the function, in order."""
        names = (primitive_of(step) for step in self.steps)
        return tuple(name for name in names if not name.startswith(_LOOKS_ONLY))


def primitive_of(step: str) -> str:
    """The method of `sch` that a step calls. Raises ValueError for a line that is anything more than that."""
    try:
        statements = ast.parse(step).body
    except (SyntaxError, ValueError, RecursionError):
        statements = []
    match statements:
        case [ast.Expr(call)]:
            results = []
        case [ast.Assign([target], call)]:
            results = target.elts if isinstance(target, ast.Tuple) else [target]
        case _:
            results, call = [], ast.Constant(None)
    match call:
        case ast.Call(ast.Attribute(ast.Name("sch"), name)) if (
            not name.startswith("_")
            and all(isinstance(result, ast.Name) for result in results)
            and all(map(_is_plain, (*call.args, *call.keywords)))
        ):
            return name
    raise ValueError(f"{step[:200]!r} is not one call of a schedule primitive, such as {_EXAMPLE!r}")


def _is_plain(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        arguments = (*node.args, *node.keywords)
        return bool(_INNER_CALL.fullmatch(ast.unparse(node.func))) and all(map(_is_plain, arguments))
    return isinstance(node, _PLAIN_NODES) and all(map(_is_plain, ast.iter_child_nodes(node)))


def features_of(traces: Iterable[ScheduleTrace]) -> tuple[str, ...]:
    """Those that the target must have."""
    text = "\n".join(step for trace in traces for step in trace.steps)
    return tuple(feature for feature, sign in _FEATURES.items() if sign.search(text))


def unmet(needed: Iterable[str], arch: str, features: Iterable[str]) -> list[str]:
    """The needed features that a target lacks, given those of its profile. Every AArch64 has Neon."""
    present = {*features, *(["asimd"] if arch == "aarch64" else [])}
    return [feature for feature in needed if feature not in present]


def tensorizes(traces: Iterable[ScheduleTrace]) -> bool:
    return any("sch.tensorize(" in step for trace in traces for step in trace.steps)
