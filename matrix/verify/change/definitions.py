"""Python source as its definitions, so that two versions can be compared by them and not by lines."""

from __future__ import annotations

import ast
import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator

from harness.casefiles.companions import parse

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definitions = dict[tuple[str, ...], list[ast.stmt]]  # by their path, such as (class, method)


def of(source: bytes | None) -> Definitions:
    """Functions, methods, assignments and imports. A class stands for its bases and decorators alone."""
    found: Definitions = defaultdict(list)
    for path, node in _walk(parse(source or b"").body, ()):
        found[path].append(node)
    return dict(found)


def changed(old: Definitions, new: Definitions) -> list[tuple[str, ...]]:
    """Those of `new` that `old` has otherwise, or not at all. Comments and docstrings do not count."""
    return [path for path, nodes in new.items() if _form(nodes) != _form(old.get(path, []))]


def same_code(old: bytes | None, new: bytes) -> bool:
    """Whether two versions of a file differ in comments and layout alone."""
    return old is not None and ast.dump(parse(old)) == ast.dump(parse(new))


def is_import(nodes: Iterable[ast.stmt]) -> bool:
    return all(isinstance(node, ast.ImportFrom) for node in nodes)


def bases(nodes: Iterable[ast.stmt]) -> set[str]:
    """The names in the bases of a class."""
    return names_in(base for node in nodes if isinstance(node, ast.ClassDef) for base in node.bases)


def names_in(nodes: Iterable[ast.AST]) -> set[str]:
    """The variables that they read, with their parameters: pytest finds fixtures by those."""
    inner = [part for node in nodes for part in ast.walk(node)]
    variables = {part.id for part in inner if isinstance(part, ast.Name)}
    return variables | {part.arg for part in inner if isinstance(part, ast.arg)}


def _form(nodes: Iterable[ast.stmt]) -> list[str]:
    return [ast.dump(node) for node in nodes]


def _walk(body: Iterable[ast.stmt], above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], ast.stmt]]:
    for node in body:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                if ast.get_docstring(node) is not None:
                    del node.body[0]
                yield (*above, node.name), node
            case ast.ClassDef():
                head = copy.copy(node)
                head.body = []
                yield (*above, node.name), head
                yield from _walk(node.body, (*above, node.name))
            case ast.Import() | ast.ImportFrom():
                for alias in node.names:
                    alone = ast.ImportFrom(getattr(node, "module", None), [ast.alias(alias.name)], 0)
                    yield (*above, alias.asname or alias.name.partition(".")[0]), alone
            case ast.Assign() | ast.AugAssign() | ast.AnnAssign():
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                yield from (((*above, name), node) for name in sorted(names_in(targets)))
            case ast.If() | ast.Try() | ast.With() | ast.For():
                yield from _walk(_statements_in(node), above)


def _statements_in(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.ExceptHandler):
            yield from child.body
