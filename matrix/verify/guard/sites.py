"""Where a change lies: for each of its parts, the lines of the old code by which a case comes to it."""

from __future__ import annotations

import ast
import difflib
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from harness.casefiles import companions
from matrix.verify.change.definitions import Function
from matrix.verify.guard.neighbourhood import spellings

Definition = Function | ast.ClassDef
_FEW_CALLERS = 12
# As in `"IsInf": IsInf`, `"add.Tensor": self._add` and `register_legalize("relax.nn.relu", ...)`.
_KEY = r'\s*(?:register\w+\()?"(?:relax\.(?:\w+\.)?)?(\w+)[\w.]*"(?::|, _)'


@dataclass(frozen=True)
class ChangedFile:
    path: str  # within the tvm package
    before: bytes  # empty where there is no such file
    after: bytes


class Extent(Enum):
    """Which cases a part of a change can affect, beside those that run its lines."""

    STATEMENT = auto()  # none: statements were altered in place
    FUNCTION = auto()  # those that run the function around it
    NAMES = auto()  # those that use what it defines
    FILE = auto()  # any that runs its file


@dataclass(frozen=True)
class Site:
    """One part of a change. Its line numbers are those before the change."""

    path: str
    lines: frozenset[int]  # a case that runs one of these runs the changed code
    around: frozenset[int]  # one that runs these may
    extent: Extent
    words: frozenset[str]  # the names in the changed lines and over them, as `spellings` gives them
    owners: tuple[str, ...]  # the classes and functions that it is in, or that it defines
    callers: tuple[str, ...] = ()  # the file's other definitions that use it
    keys: tuple[str, ...] = ()  # the operators that the changed lines give by name, as a table's entry does


@dataclass(frozen=True)
class Statement:
    """A simple statement, or the head of a compound one."""

    node: ast.stmt | ast.ExceptHandler | ast.pattern
    lines: range
    within: tuple[Definition, ...]  # the outermost first

    @property
    def function(self) -> Function | None:
        """The outermost: an inner one may run long after the lines around it."""
        return next((node for node in self.within if isinstance(node, Function)), None)

    @property
    def owners(self) -> tuple[Definition, ...]:
        return (*self.within, self.node) if isinstance(self.node, Definition) else self.within


class ParsedModule:
    def __init__(self, content: bytes) -> None:
        self.text = [line.decode(errors="replace") for line in content.splitlines()]
        self._tree = companions.parse(content)
        self.statements = list(_statements(self._tree, ()))

    def code(self) -> dict[int, str]:
        """By number, the lines that are more than space, comment or docstring."""
        numbers = sorted(_lines(self.statements))
        stripped = {number: self.text[number - 1].rstrip() for number in numbers}
        return {number: line for number, line in stripped.items() if line and line.lstrip()[0] != "#"}

    def at(self, numbers: Iterable[int]) -> list[Statement]:
        wanted = set(numbers)
        return [statement for statement in self.statements if not wanted.isdisjoint(statement.lines)]

    def inside(self, names: Sequence[str]) -> frozenset[int]:
        """The lines of the functions at or below a qualified name."""
        found = (s for s in self.statements if s.function and _names(s.within)[: len(names)] == tuple(names))
        return _lines(found)

    def callers(self, name: str) -> tuple[str, ...]:
        """The module's own definitions that mention a function, if there are few enough to tell anything."""
        if sum(isinstance(each.node, Definition) and each.node.name == name for each in self.statements) > 1:
            return ()  # a method that many classes have
        users = self.at(self._mentions.get(name, ()))
        outer = (next((node for node in user.owners if isinstance(node, Function)), None) for user in users)
        found = {user.owners[0].name for user in users if user.owners} | {node.name for node in outer if node}
        return tuple(sorted(found)) if len(found) <= _FEW_CALLERS else ()

    def using(self, names: set[str]) -> frozenset[int]:
        """The lines of the functions that mention a name, and of the classes that inherit from it."""
        users = self.at(number for name in names for number in self._mentions.get(name, ()))
        heads = (self.inside(_names(user.owners)) for user in users if isinstance(user.node, Definition))
        return _lines(user for user in users if user.function).union(*heads)

    @functools.cached_property
    def _mentions(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Name | ast.Attribute):
                found[node.id if isinstance(node, ast.Name) else node.attr].append(node.lineno)
        return found


def of_file(file: ChangedFile) -> list[Site]:
    """None for comments and docstrings. What is not Python is one site, which no line leads to."""
    if not file.path.endswith(".py"):
        return [Site(file.path, frozenset(), frozenset(), Extent.FILE, frozenset(), ())]
    old, new = ParsedModule(file.before), ParsedModule(file.after)
    sites = []
    for removed, added, beside in _hunks(old, new):
        gone, come = old.at(removed), new.at(added)
        for owners in dict.fromkeys(_names(statement.owners) for statement in (*gone, *come)):
            mine = [[s for s in side if _names(s.owners) == owners] for side in (gone, come)]
            text = [old.text[n - 1] for n in removed if n in _lines(mine[0])]
            text += [new.text[n - 1] for n in added if n in _lines(mine[1])]
            site = _site(file.path, old, owners, mine[0], mine[1], old.at(beside), text)
            keys = [found[1] for line in text if (found := re.match(_KEY, line))]
            callers = new.callers(site.owners[-1]) if site.owners else ()
            sites.append(replace(site, callers=callers, keys=tuple(keys)))
    return list(dict.fromkeys(sites))


def added_statements(file: ChangedFile) -> list[tuple[range, list[int]]]:
    """For each new or altered statement that running can show: its lines, and those of them that changed."""
    old, new = ParsedModule(file.before), ParsedModule(file.after if file.path.endswith(".py") else b"")
    added = {number for _, numbers, _ in _hunks(old, new) for number in numbers}
    return [
        (statement.lines, sorted(added.intersection(statement.lines)))
        for statement in new.at(added)
        if _leaves_a_trace(statement.node)
    ]


def _hunks(old: ParsedModule, new: ParsedModule) -> Iterator[tuple[list[int], list[int], list[int]]]:
    """The numbers of the lines removed, of those added, and of the old ones on either side."""
    before, after = old.code(), new.code()
    old_numbers, new_numbers = list(before), list(after)
    matcher = difflib.SequenceMatcher(None, list(before.values()), list(after.values()), autojunk=False)
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            beside = old_numbers[max(0, start - 1) : start] + old_numbers[end : end + 1]
            yield old_numbers[start:end], new_numbers[new_start:new_end], beside


def _site(
    path: str,
    old: ParsedModule,
    owners: tuple[str, ...],
    gone: list[Statement],
    come: list[Statement],
    beside: list[Statement],
    text: list[str],
) -> Site:
    statements = [*gone, *come]
    words = spellings([*re.findall(r"[A-Za-z_]\w*", "\n".join(text)), *owners])
    function = statements[0].function
    whole = old.inside(owners[: statements[0].within.index(function) + 1]) if function else None
    if whole and not any(isinstance(statement.node, Definition) for statement in statements):
        exact = _shape(gone) == _shape(come)
        near = gone if exact else [*gone, *(s for s in beside if _names(s.within) == owners)]
        return Site(path, _lines(near), whole, Extent.STATEMENT if exact else Extent.FUNCTION, words, owners)
    # A signature, a default or an attribute of a class matters to all that lies below it, and to its users.
    bound = {name for statement in statements for name in _bound(statement.node)}
    lines = old.inside(owners) if owners else old.using(bound)
    only_new_names = not gone and all(set(_bound(statement.node)) - {"*"} for statement in come)
    extent = Extent.NAMES if owners or only_new_names else Extent.FILE
    return Site(path, lines, _surroundings(old, owners, bound), extent, words, owners or tuple(sorted(bound)))


def _surroundings(old: ParsedModule, owners: tuple[str, ...], bound: set[str]) -> frozenset[int]:
    """The nearest definition around it that was there before, and whatever uses the names."""
    outer = (old.inside(owners[:depth]) for depth in range(len(owners), 0, -1))
    return next(filter(None, outer), frozenset()) | old.using(bound)


def _statements(parent: ast.AST, within: tuple[Definition, ...]) -> Iterator[Statement]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.match_case):
            yield Statement(node.pattern, range(node.pattern.lineno, node.body[0].lineno), within)
            yield from _statements(node, within)
        elif isinstance(node, ast.stmt | ast.ExceptHandler) and not _is_text(node):
            first = min(item.lineno for item in (node, *getattr(node, "decorator_list", ())))
            last = node.end_lineno or first
            if isinstance(node, ast.Match):
                last = node.subject.end_lineno or first
            elif body := getattr(node, "body", None):
                starts = (body[0], *getattr(body[0], "decorator_list", ()))
                last = max(node.lineno, min(item.lineno for item in starts) - 1)
            yield Statement(node, range(first, last + 1), within)
            yield from _statements(node, (*within, node) if isinstance(node, Definition) else within)


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _leaves_a_trace(node: ast.AST) -> bool:
    declares = isinstance(node, ast.AnnAssign) and node.value is None
    return not (declares or isinstance(node, ast.Global | ast.Nonlocal | ast.Try))


def _bound(node: ast.AST) -> Iterator[str]:
    if isinstance(node, Definition):
        yield node.name
    elif isinstance(node, ast.Import | ast.ImportFrom):
        yield from ((alias.asname or alias.name).partition(".")[0] for alias in node.names)
    elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        yield from (name.id for target in targets for name in ast.walk(target) if isinstance(name, ast.Name))


def _shape(statements: Iterable[Statement]) -> list[tuple[type, int]]:
    return [(type(statement.node), statement.node.col_offset) for statement in statements]


def _names(definitions: Iterable[Definition]) -> tuple[str, ...]:
    return tuple(node.name for node in definitions)


def _lines(statements: Iterable[Statement]) -> frozenset[int]:
    return frozenset(number for statement in statements for number in statement.lines)
