"""The tests of a clone that are likely to run each site of a change, by their text."""

from __future__ import annotations

import ast
import functools
import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.casefiles import companions
from harness.casefiles.test_files import Root
from harness.cases import Case, CaseError
from matrix.cases.catalog import Catalog
from matrix.cases.pytest_cases import SelectedFile, draft_of
from matrix.verify.change.definitions import Function
from matrix.verify.guard.neighbourhood import in_turn, phrases, spellings
from matrix.verify.guard.sites import Site

_FILES_PER_SITE = 2
_MOST_FILES = 5  # collecting one takes seconds
_READ_CLOSELY = 12  # files for each site
_BY_NAME, _BY_TEXT = 8, 2  # the scores of a test that mentions the topic
_TELLS_NOTHING = (
    r"_impl_v\d+|__\w+__|visit_\w*|transform_(module|function)|_?(get|create)_convert_map|forward"
)
_ONE_FRONTEND = r"rela[xy]/frontend/(onnx|torch|pytorch|tflite|paddle|stablehlo|nn)"
_OF_ANY_PATH = frozenset("py test tests python tvm init relax relay".split())


@dataclass(frozen=True)
class Topic:
    """What a test of a site would mention."""

    path: str
    names: frozenset[str]  # as `spellings` gives them

    @staticmethod
    def of(site: Site, operators: Collection[str]) -> Topic:
        """`operators` are those of the built-in cases that come to it."""
        own = [name for name in (*site.owners, *site.callers) if not re.fullmatch(_TELLS_NOTHING, name)]
        return Topic(site.path, spellings([*own, *site.keys, *(operators if len(operators) <= 6 else ())]))

    @staticmethod
    def of_compiled(path: str) -> Topic:
        return Topic(path, spellings([Path(path).stem]))


class CandidateFile:
    """A file of tests."""

    def __init__(self, name: str, source: bytes) -> None:
        self.name = name
        self.source = source
        self.folded = source.lower().replace(b"_", b"").decode(errors="replace")

    @functools.cached_property
    def functions(self) -> dict[str, frozenset[str]]:
        """By name, the words in each test function and its marks."""
        tree = companions.parse(self.source)
        lines = self.source.splitlines()
        members = [
            node for top in tree.body for node in (top.body if isinstance(top, ast.ClassDef) else [top])
        ]
        found = {}
        for node in members:
            if isinstance(node, Function) and node.name.startswith("test"):
                first = min(item.lineno for item in (node, *node.decorator_list))
                text = b"\n".join(lines[first - 1 : node.end_lineno]).decode(errors="replace")
                found[node.name] = spellings(set(re.findall(r"[A-Za-z_]\w*", text)))
        return found

    def kinship(self, topic: Topic) -> int:
        """How many words its path has in common with the changed file's. Below zero if it cannot reach it."""
        frontend = re.match(_ONE_FRONTEND, topic.path)
        if frontend and not (frontend[1] in self.name or f"frontend.{frontend[1]}" in self.folded):
            return -1
        if not frontend and "frontend" in self.name and "frontend" not in topic.path:
            return -1  # the built-in cases come that way
        ours = _words(topic.path) | ({"legalize"} if topic.path.startswith("topi/") else set())
        return len(ours & _words(self.name))

    def is_about(self, topic: Topic) -> bool:
        return is_named_after(self.name, topic.path)

    def weight(self, topic: Topic) -> int:
        return sum(_score(name, self, topic) for name in self.functions)


def likely(root: Root, catalog: Catalog, topics: Sequence[Topic], named: Sequence[Case]) -> list[list[Case]]:
    """For each topic, the likeliest first. The files of the `named` tests are preferred."""
    paths = (path for path in sorted((root.folder / "tests").rglob("*.py")) if root.is_test_file(path))
    files = [
        CandidateFile(path.relative_to(root.folder).as_posix(), path.read_bytes())
        for path in paths
        if path.is_file()
    ]
    preferred = {case.test_file for case in named}
    wanted = [_files_for(topic, files, preferred) for topic in topics]
    opened = list(dict.fromkeys(in_turn(wanted)))[:_MOST_FILES]
    cases = {file: collect(root, catalog, file.name) for file in opened}
    return [
        list(in_turn([_ranked(cases[file], file, topic) for file in own if file in cases]))
        for topic, own in zip(topics, wanted, strict=True)
    ]


def is_named_after(test_file: str, module: str) -> bool:
    """As test_arith_rewrite_simplify.py is after rewrite_simplify.cc. One word alone is too common."""
    stem = Path(module).stem
    return len(_words(stem)) > 1 and test_file.endswith(f"_{stem}.py")


def operators_in(test: Case) -> tuple[str, ...]:
    """The names of operators that a test's id may hold."""
    return tuple(sorted(phrases(test.id.partition("::")[2])))


def _files_for(
    topic: Topic, files: Sequence[CandidateFile], preferred: Collection[str]
) -> list[CandidateFile]:
    def closeness(file: CandidateFile) -> tuple[bool, bool, int]:
        return file.is_about(topic), file.name in preferred, file.kinship(topic)

    def mentions(file: CandidateFile) -> int:
        return sum(file.folded.count(name) for name in topic.names)

    possible = [
        file for file in files if file.kinship(topic) >= 0 and (file.is_about(topic) or mentions(file))
    ]
    best = sorted(possible, key=lambda file: (closeness(file), mentions(file)), reverse=True)[:_READ_CLOSELY]
    weights = {file: weight for file in best if (weight := file.weight(topic))}
    return sorted(weights, key=lambda file: (closeness(file), weights[file]), reverse=True)[:_FILES_PER_SITE]


def collect(root: Root, catalog: Catalog, file: str) -> list[Case]:
    try:
        draft = draft_of(root.folder / file, root)
        return catalog.tests([SelectedFile(Path(file), root, draft, {""})])
    except CaseError:  # the user did not ask for this file
        return []


def _ranked(cases: Sequence[Case], file: CandidateFile, topic: Topic) -> Iterator[Case]:
    """The functions take turns. Of one that is run for many operators, only the topic's cases count."""
    by_function: dict[str, list[Case]] = {}
    for case in cases:
        by_function.setdefault(case.id.partition("[")[0].rpartition("::")[2], []).append(case)
    tiers: dict[int, list[list[Case]]] = {}
    for name, own in by_function.items():
        about = [case for case in own if topic.names & phrases(case.id.partition("::")[2])]
        if score := _BY_NAME if about else _score(name, file, topic):
            tiers.setdefault(score, []).append(_scattered(about or own))
    for score in sorted(tiers, reverse=True):
        yield from in_turn(tiers[score])


def _scattered(cases: Sequence[Case]) -> list[Case]:
    """Neighbours in a grid of parameters are alike. Their hashes are not."""
    return sorted(cases, key=lambda case: hashlib.sha256(case.id.encode()).digest())


def _score(function: str, file: CandidateFile, topic: Topic) -> int:
    if topic.names & phrases(function):
        return _BY_NAME
    if topic.names & file.functions.get(function, frozenset()):
        return _BY_TEXT
    return int(file.is_about(topic))


@functools.cache
def _words(path: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z0-9]+", path.lower())) - _OF_ANY_PATH
