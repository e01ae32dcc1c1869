"""Makes a script stand alone, by copying into it the functions of ours that it uses.

The sources are parsed and never imported, since the host has neither TVM nor torch. They are edited as text,
which keeps their comments.
"""

from __future__ import annotations

import ast
import builtins
import functools
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import harness

_ROOT = Path(harness.__file__).parent.parent
_OURS = ("harness", "matrix")
_Chain = list[ast.Name | ast.Attribute]  # the nodes of `a`, `a.b` and so on
_FUNCTIONS = ast.FunctionDef | ast.Lambda
_SCOPES = _FUNCTIONS | ast.ClassDef | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


@dataclass(frozen=True)
class _Import:
    module: str
    name: str | None  # None for `import module`
    alias: str | None

    @property
    def bound(self) -> str:
        return self.alias or self.name or self.module.partition(".")[0]

    @property
    def ours(self) -> bool:
        return self.module.partition(".")[0] in _OURS

    def __str__(self) -> str:
        text = f"from {self.module} import {self.name}" if self.name else f"import {self.module}"
        return f"{text} as {self.alias}" if self.alias else text


@dataclass(eq=False)
class _Definition:
    """A statement at the top of a module."""

    module: _Module
    node: ast.stmt
    name: str
    uses: list[tuple[ast.expr, _Definition]] = field(default_factory=list)
    shadowed_by: set[str] = field(default_factory=set)  # the local names where it is used


class _Module:
    def __init__(self, name: str, source: str) -> None:
        self.name = name
        self.text = source.encode()  # the tree counts columns in bytes
        self.tree = ast.parse(source)
        self._starts = [0, *(line.end() for line in re.finditer(b"\n", self.text))]
        self.imports = [found for node in self.tree.body for found in _imports(node)]
        # Ours count wherever they stand, since a function's own are taken out of it.
        self.imports += [found for node in ast.walk(self.tree) for found in _imports(node) if found.ours]
        self.definitions = {
            name: _Definition(self, node, name) for node in self.tree.body for name in _defined(node)
        }

    def start(self, node: ast.stmt | ast.expr | ast.arg) -> int:
        return self._starts[node.lineno - 1] + node.col_offset

    def end(self, node: ast.stmt | ast.expr | ast.arg) -> int:
        assert node.end_lineno
        assert node.end_col_offset is not None
        return self._starts[node.end_lineno - 1] + node.end_col_offset

    def lines(self, node: ast.stmt) -> tuple[int, int]:
        """The span of its whole lines, with its decorators."""
        assert node.end_lineno
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
        return self._starts[first - 1], self._starts[node.end_lineno]


def link(source: str) -> str:
    """The last statement with all that it leads to. Of two definitions of a name, the later counts."""
    return _Linker(_Module("__main__", source)).script()


class _Linker:
    def __init__(self, main: _Module) -> None:
        self._main = main
        self._imports: set[_Import] = set()
        self._reached: list[_Definition] = []  # each after those that it uses
        self._seen: set[_Definition] = set()
        self._module = functools.cache(_read)
        self._bound_at_top = functools.cache(self._names_at_top)

    def script(self) -> str:
        self._follow(_Definition(self._main, self._main.tree.body[-1], ""))
        names = self._names()
        constants = [each for each in self._reached if isinstance(each.node, ast.Assign | ast.AnnAssign)]
        first = [each for each in constants if not each.uses]
        rest = [each for each in self._reached if each not in first]
        standard = {each for each in self._imports if each.module.split(".")[0] in sys.stdlib_module_names}
        head = [
            f'"""{ast.get_docstring(self._main.tree)}"""',
            _import_lines(standard),
            _import_lines(self._imports - standard),
            "\n".join(_text(each, names) for each in first),
        ]
        return "\n\n\n".join(["\n\n".join(filter(None, head)), *(_text(each, names) for each in rest)]) + "\n"

    def _follow(self, definition: _Definition) -> None:
        if definition in self._seen:
            return
        self._seen.add(definition)
        for chain, local in _global_names(definition.node, frozenset()):
            node, found = self._resolve(definition.module, chain)
            if found:
                definition.uses.append((node, found))
                found.shadowed_by |= local
                self._follow(found)
        self._reached.append(definition)

    def _resolve(self, module: _Module, chain: _Chain) -> tuple[ast.expr, _Definition | None]:
        """The part of `a.b.c` that is more than a module's name, and its definition if that is ours."""
        for node in chain:
            if isinstance(node, ast.Name):
                found = self._look_up(module, node.id)
            else:
                found = self._member(module.name, node.attr)
            if not isinstance(found, _Module):
                return node, found
            module = found
        raise ValueError(f"a reproducer cannot use the module {module.name} as a value")

    def _look_up(self, module: _Module, name: str) -> _Module | _Definition | None:
        """None for what is built in, or comes from a library."""
        if name in module.definitions:
            return module.definitions[name]
        imports = [each for each in module.imports if each.bound == name]
        if not imports and name in self._bound_at_top(module):
            raise ValueError(f"a reproducer cannot copy {module.name}.{name}: give it a statement of its own")
        for found in imports:
            if found.ours:
                return self._member(found.module, found.name or "")
            self._imports.add(found)
        return None

    def _names_at_top(self, module: _Module) -> frozenset[str]:
        """Without those of the script's last statement, which is copied whole."""
        statements = [node for node in module.tree.body if node is not self._main.tree.body[-1]]
        return frozenset(_bound(ast.Module(statements, [])))

    def _member(self, owner: str, name: str) -> _Module | _Definition | None:
        if name and _file(f"{owner}.{name}"):
            return self._module(f"{owner}.{name}")
        module = self._module(owner)
        if name not in {*module.definitions, *(each.bound for each in module.imports)}:
            raise ValueError(f"a reproducer finds no {name!r} in {owner}")
        return self._look_up(module, name)

    def _names(self) -> dict[_Definition, str]:
        """Each keeps its own, unless that would mean something else in the script."""
        taken = {*dir(builtins), *(each.bound for each in self._imports)}
        names = {}
        for each in sorted(self._reached, key=lambda each: each.module is not self._main):
            name = each.name
            for part in reversed(each.module.name.split(".")):
                if name in taken or name in each.shadowed_by:
                    name = f"{part.strip('_')}_{name.lstrip('_')}"
            names[each] = name
            taken.add(name)
        return names


def _file(module: str) -> Path | None:
    path = _ROOT.joinpath(*module.split("."))
    return next(filter(Path.is_file, [path.with_suffix(".py"), path / "__init__.py"]), None)


def _read(module: str) -> _Module:
    file = _file(module)
    if not file:
        raise ValueError(f"a reproducer imports {module}, which does not exist")
    return _Module(module, file.read_text("utf-8"))


def _imports(node: ast.AST) -> list[_Import]:
    if isinstance(node, ast.Import):
        return [_Import(alias.name, None, alias.asname) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [_Import(node.module or "", alias.name, alias.asname) for alias in node.names]
    return []


def _import_lines(imports: set[_Import]) -> str:
    return "\n".join(map(str, sorted(imports, key=lambda each: (bool(each.name), str(each)))))


def _defined(node: ast.AST) -> list[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
            return [name]
    return []


def _children(node: ast.AST) -> Iterator[ast.AST]:
    """Without the annotations that the script leaves out. Those of a class's fields make them fields."""
    dropped = [getattr(node, "returns", None), getattr(node, "annotation", None)]
    yield from (child for child in ast.iter_child_nodes(node) if child not in dropped)
    if isinstance(node, ast.ClassDef):
        yield from (item.annotation for item in node.body if isinstance(item, ast.AnnAssign))


def _bound(scope: ast.AST) -> Iterator[str]:
    for node in _children(scope):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                yield name
            case ast.Import() | ast.ImportFrom():
                yield from (found.bound for found in _imports(node) if not found.ours)
            case _ if isinstance(own := getattr(node, "name", None), str):  # def, class, except and match
                yield own
        if not isinstance(node, _SCOPES):
            yield from _bound(node)


def _global_names(node: ast.AST, local: frozenset[str]) -> Iterator[tuple[_Chain, frozenset[str]]]:
    """Each use of a global name, with the names that are local there."""
    chain: _Chain = []
    inner = node
    while isinstance(inner, ast.Attribute):
        chain.insert(0, inner)
        inner = inner.value
    if isinstance(inner, ast.Name):
        if isinstance(inner.ctx, ast.Load) and inner.id not in local:
            yield [inner, *chain], local
        return
    if isinstance(node, _SCOPES) and not isinstance(node, ast.ClassDef):
        local = local.union(_bound(node))
    for child in _children(node):
        yield from _global_names(child, local)


def _text(definition: _Definition, names: dict[_Definition, str]) -> str:
    module, top = definition.module, definition.node
    edits = [
        (module.start(node), module.end(node), names[used])
        for node, used in definition.uses
        if names[used] != ast.unparse(node)
    ]
    fields = [item for node in ast.walk(top) if isinstance(node, ast.ClassDef) for item in node.body]
    for node in ast.walk(top):
        match node:
            case ast.arg(annotation=ast.expr() as annotation):
                end = module.end(annotation)
                edits.append((module.start(node) + len(node.arg), end, ""))
                if module.text.startswith(b" = ", end):
                    edits.append((end, end + len(" = "), "="))
            case ast.FunctionDef(returns=ast.expr() as returns):
                edits.append((module.text.rindex(b" ->", 0, module.start(returns)), module.end(returns), ""))
            case ast.AnnAssign() if node not in fields:
                kept = "" if node.value else ": object"
                edits.append((module.end(node.target), module.end(node.annotation), kept))
            case ast.ImportFrom() if _imports(node)[0].ours:
                edits.append((*module.lines(node), ""))
    start, end = module.lines(top)
    text = module.text[:end]
    for begin, stop, new in sorted(edits, reverse=True):
        text = text[:begin] + new.encode() + text[stop:]
    source = re.sub(r"  # (type: ignore|noqa).*", "", text[start:].decode()).rstrip()
    if names[definition] == definition.name:
        return source
    return re.sub(rf"(?m)^(def |class |){definition.name}\b", rf"\g<1>{names[definition]}", source, count=1)
