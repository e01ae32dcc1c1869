"""Finds the selected cases, and freezes those that the cache lacks."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

import harness
from harness.cases import Case, Frozen
from harness.suites.quick import QUICK
from matrix import layers
from matrix.casefiles import discovery, torch_files
from matrix.config import Config
from matrix.errors import BrokenError, UsageError, unknown
from matrix.files import key_of, write_atomically
from matrix.site import Site
from matrix.workers import Worker

MODULES = {
    name: f"harness.suites.{name.replace('-', '_')}" for name in ("seeds", "onnx-node", "opinfo", "sweeps")
}
REGRESSIONS = Path(harness.__file__).parent / "suites" / "regressions"

Offer = dict[str, Callable[[], Case]]  # by id: how to get the case


class _Index(msgspec.Struct):
    """What one source of cases has given so far."""

    names: list[str] = []
    cases: dict[str, Case] = {}


def suite_names(config: Config) -> list[str]:
    if taken := set(config.suites) & {*MODULES, "regressions", "quick", "all"}:
        raise UsageError(f"{taken.pop()!r} is a built-in suite. Give yours another name.")
    return ["seeds", "regressions", *list(MODULES)[1:], *config.suites]


class Catalog:
    def __init__(self, site: Site, before_slow_work: Callable[[], None] = lambda: None) -> None:
        self._site = site
        self._before_slow_work = before_slow_work
        self._indexes: dict[Path, _Index] = {}
        self._changed: set[Path] = set()
        self._worker: Worker | None = None
        self._exits = ExitStack()
        self.offered: set[str] = set()  # every id met, selected or not
        self.unread = set(suite_names(site.config))  # the suites that were not listed whole

    def select(
        self, suites: Sequence[str] = (), paths: Sequence[Path] = (), words: Sequence[str] = ()
    ) -> list[Case]:
        """The cases of these suites and paths, or of the default suites, whose ids hold any of the words."""
        suites = self._expand(suites or (() if paths else self._site.config.default_suites))
        offer: Offer = {}
        try:
            for path in paths:
                self._add_path(offer, path, "")
            for suite in suites:
                self._add_suite(offer, suite)
            self.offered |= set(offer)
            chosen = _matching(list(offer), words, suites)
            for name in chosen:  # reading the user's files comes before anything slow
                offer[name] = _read_early(offer[name])
            return sorted((offer[name]() for name in chosen), key=lambda case: case.id)
        finally:
            self._exits.close()
            self._worker = None
            for path in self._changed:
                write_atomically(path, msgspec.json.encode(self._indexes[path]))
            self._changed.clear()

    def _expand(self, suites: Sequence[str]) -> list[str]:
        known = suite_names(self._site.config)
        for suite in suites:
            if suite not in (*known, "quick", "all"):
                raise unknown("suite", suite, (*known, "quick", "all"))
        return known if "all" in suites else list(dict.fromkeys(suites))

    def _add_suite(self, offer: Offer, suite: str) -> None:
        self.unread.discard(suite)
        if suite == "quick":
            listed = QUICK
        elif suite in MODULES:
            listed = {suite: self._names(suite)}
        else:
            own = self._site.config.suites.get(suite)
            self._add_path(offer, Path(own.path) if own else REGRESSIONS, suite)
            return
        for owner, names in listed.items():
            offer |= {f"{owner}/{name}": functools.partial(self._built_in, owner, name) for name in names}

    def _add_path(self, offer: Offer, path: Path, suite: str) -> None:
        for file in discovery.discover(path):
            name = f"{suite}/{file.name}" if suite else file.name
            other = offer.get(name)
            if isinstance(other, _FromFile) and other.file.path.resolve() != file.path.resolve():
                raise UsageError(
                    f"{other.file.path} and {file.path} would both be the case {name!r}. "
                    "Rename one, or give the folder that holds both."
                )
            offer[name] = _FromFile(self, file, name, suite)

    def _names(self, suite: str) -> Sequence[str]:
        path, index = self._index(self._suite_key(suite))
        if not index.names:
            if suite == "seeds":  # listed here, so that a mistyped -k is refused before any cell is built
                from harness.suites import seeds

                index.names = [name for name, _ in seeds.cases()]
            else:
                index.names = self._ask({"op": "list", "module": MODULES[suite]}, f"the suite {suite}")
            self._changed.add(path)
        return index.names

    def _built_in(self, suite: str, name: str) -> Case:
        request = {"op": "freeze", "module": MODULES[suite], "name": name}
        case = self._prepared(self._suite_key(suite), name, request, f"{suite}/{name}")
        return replace(case, id=f"{suite}/{name}", suite=suite)

    def script(self, source: str, path: Path) -> Case:
        request = {"op": "freeze", "source": source, "fresh": True}
        return self._prepared(key_of(self._freezer_key, source), "", request, str(path))

    def _prepared(self, key: str, name: str, request: dict[str, Any], title: str) -> Case:
        path, index = self._index(key)
        if name not in index.cases or not self._site.frozen.holds(index.cases[name]):
            reply = self._ask(request, title)
            if "refused" in reply:
                raise UsageError(f"{title}: {reply['refused']}")
            index.cases[name] = self._site.frozen.add(name, Frozen.unpack(reply["frozen"]))
            self._changed.add(path)
        return index.cases[name]

    def _ask(self, request: dict[str, Any], title: str) -> Any:
        site = self._site
        if self._worker is None:
            self._before_slow_work()
            cell = site.preparer()
            if problems := site.build([cell]):
                raise BrokenError(f"{cell.id}, which freezes the cases, cannot be built: {problems[cell]}")
            self._step = self._exits.enter_context(site.progress.step(f"Freezing cases in {cell.id}"))
            self._worker = Worker(site.config, site.engine(cell.arch), cell, "run")
            self._exits.callback(self._worker.close)
        self._step.show(title)
        self._worker.load("torch")
        answer = self._worker.ask(request)
        self._step.show("")
        if answer.kind == "reply":
            return answer.value
        if answer.kind != "failed" and "source" in request:
            if request.get("operators") is None:  # it may be the model's run, which only names its operators
                return self._ask(request | {"operators": ["unknown"]}, title)
            raise UsageError(
                f"{title}: making its model and inputs, the process {answer.how()}. Correct the file."
            )
        raise BrokenError(f"cannot freeze {title}: the harness {answer.how()}\n{answer.value}")

    def _index(self, key: str) -> tuple[Path, _Index]:
        path = self._site.frozen.folder / f"{key}.json"
        if path not in self._indexes:
            self._indexes[path] = _Index()
            with suppress(FileNotFoundError, msgspec.DecodeError):
                self._indexes[path] = msgspec.json.decode(path.read_bytes(), type=_Index)
        return path, self._indexes[path]

    @functools.cached_property
    def _freezer_key(self) -> str:
        """The same for both engines and any daemon, so that a case is frozen once."""
        config = self._site.config
        code = dict(_sources("freezing/", "cases.py", "tensors.py", "messages.py"))
        return key_of(config.stacks[config.prepare].requirements, code)

    @functools.cache  # noqa: B019 (a command has one catalog)
    def _suite_key(self, suite: str) -> str:
        others = tuple(f"suites/{m.rpartition('.')[2]}" for name, m in MODULES.items() if name != suite)
        code = {
            path: data for path, data in _sources("suites/") if not path.startswith((*others, "suites/quick"))
        }
        return key_of(self._freezer_key, suite, code)


class _FromFile:
    def __init__(self, catalog: Catalog, file: discovery.CaseFile, name: str, suite: str) -> None:
        self.file = file
        self._catalog = catalog
        self._labels = {"id": name, "suite": suite, "path": "" if suite else str(file.path)}

    def read(self) -> Callable[[], Case]:
        """Do all that the host can. What is left needs the cell."""
        if self.file.kind == "torch":
            source = torch_files.read(self.file)
            return lambda: replace(self._catalog.script(source, self.file.path), **self._labels)
        from matrix.casefiles import onnx_files

        case = replace(self._catalog._site.frozen.add("", onnx_files.read(self.file)), **self._labels)
        return lambda: case

    def __call__(self) -> Case:
        return self.read()()


def _read_early(getter: Callable[[], Case]) -> Callable[[], Case]:
    return getter.read() if isinstance(getter, _FromFile) else getter


def _sources(*starts: str) -> Iterator[tuple[str, bytes]]:
    return ((path, data) for path, data in layers.harness_sources().items() if path.startswith(starts))


def _matching(ids: list[str], words: Sequence[str], suites: Sequence[str]) -> list[str]:
    """A word that is a whole id selects that case alone."""
    chosen: set[str] = set() if words else set(ids)
    for word in words:
        found = {word} if word in ids else {name for name in ids if word.lower() in name.lower()}
        if not found:
            where = f"the suites {', '.join(suites)}" if suites else "the given cases"
            raise UsageError(
                f"-k {word!r} matches no case in {where}. See `tvm-matrix list --cases --suite all`."
            )
        chosen |= found
    if not chosen:
        raise UsageError("no case is selected. Give --suite or --case, or set default-suites.")
    return [name for name in ids if name in chosen]
