"""The harness's code that goes into making some cases, so that they are made again when it changes.

It is found by following imports, and so no list has to be kept in step with the folders.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator

from matrix.cells import layers


def of(start: str) -> dict[str, bytes]:
    """By path: a module or all of a package, such as `suites/sweeps`, and all that they import."""
    sources = layers.harness_sources()
    pending = [path for path in sources if path == f"{start}.py" or path.startswith(f"{start}/")]
    found: dict[str, bytes] = {}
    while pending:
        path = pending.pop()
        if path in sources and path not in found:
            found[path] = sources[path]
            pending += _imports(sources[path])
    return found


@functools.cache
def _imports(source: bytes) -> list[str]:
    return [path for node in ast.walk(ast.parse(source)) for path in _candidates(node)]


def _candidates(node: ast.AST) -> Iterator[str]:
    """Where a module is imported from a package, the package's own code plays no part."""
    if isinstance(node, ast.ImportFrom) and node.module and node.module.split(".")[0] == "harness":
        package = node.module.split(".")[1:]
        for alias in node.names:
            inner = _files("/".join([*package, alias.name]))
            yield from (
                inner
                if any(path in layers.harness_sources() for path in inner)
                else _files("/".join(package))
            )


def _files(module: str) -> tuple[str, str]:
    return f"{module}.py", f"{module}/__init__.py"
