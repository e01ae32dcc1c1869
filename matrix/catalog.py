"""Finds the cases that a command selects."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import harness
from harness.cases import Case
from harness.suites.quick import QUICK
from matrix import freezer
from matrix.casefiles import discovery, torch_files
from matrix.config import Config
from matrix.errors import UsageError, unknown
from matrix.freezer import Freezer
from matrix.site import Site

REGRESSIONS = Path(harness.__file__).parent / "suites" / "regressions"


@dataclass(frozen=True)
class _Offer:
    """A case that has not been read yet."""

    suite: str
    name: str
    file: discovery.CaseFile | None = None

    @property
    def id(self) -> str:
        return f"{self.suite}/{self.name}" if self.suite else self.name


def suite_names(config: Config) -> list[str]:
    built_in = dict.fromkeys(["seeds", "regressions", *freezer.SUITES])
    if taken := set(config.suites) & {*built_in, "quick", "all"}:
        raise UsageError(f"{taken.pop()!r} is a built-in suite. Give yours another name.")
    return [*built_in, *config.suites]


class Catalog:
    def __init__(self, site: Site, before_slow_work: Callable[[], None] = lambda: None) -> None:
        self._site = site
        self._before_slow_work = before_slow_work
        self.offered: set[str] = set()  # every id met, selected or not
        self.unread = set(suite_names(site.config))  # the suites that were not listed whole

    def select(
        self, suites: Sequence[str] = (), paths: Sequence[Path] = (), words: Sequence[str] = ()
    ) -> list[Case]:
        """The cases of these suites and paths, or of the default suites, whose ids hold any of the words.

        All of the user's files are read before any cell is built.
        """
        suites = self._expand(suites or (() if paths else self._site.config.default_suites))
        offers = _by_id([offer for path in paths for offer in _in_folder("", path)])
        offers |= {
            offer.id: offer
            for suite in suites
            if suite not in freezer.SUITES
            for offer in self._listed(suite)
        }
        files = {name: offer.file for name, offer in offers.items() if offer.file}
        read = {name: self._read(file) for name, file in files.items() if not words or _found(name, words)}
        with Freezer(self._site, self._before_slow_work) as cold:
            for suite in (suite for suite in suites if suite in freezer.SUITES):
                offers |= _by_id([_Offer(suite, name) for name in cold.names(suite)])
            self.offered |= set(offers)
            self.unread -= set(suites)

            def case(offer: _Offer) -> Case:
                if offer.file is None:
                    return replace(cold.built_in(offer.suite, offer.name), id=offer.id, suite=offer.suite)
                found = read[offer.id]
                found = found if isinstance(found, Case) else cold.script(found, offer.file.path)
                return replace(
                    found, id=offer.id, suite=offer.suite, path="" if offer.suite else str(offer.file.path)
                )

            chosen = [case(offers[name]) for name in _matching(list(offers), words, suites)]
        return sorted(chosen, key=lambda case: case.id)

    def _expand(self, suites: Sequence[str]) -> list[str]:
        known = suite_names(self._site.config)
        for suite in suites:
            if suite not in (*known, "quick", "all"):
                raise unknown("suite", suite, (*known, "quick", "all"))
        return known if "all" in suites else list(dict.fromkeys(suites))

    def _listed(self, suite: str) -> Iterator[_Offer]:
        if suite == "quick":
            return (_Offer(owner, name) for owner, names in QUICK.items() for name in names)
        own = self._site.config.suites.get(suite)
        return _in_folder(suite, Path(own.path) if own else REGRESSIONS)

    def _read(self, file: discovery.CaseFile) -> Case | str:
        """An ONNX case, frozen; or the source of a case.py, which only a cell may run."""
        if file.kind == "torch":
            return torch_files.read(file)
        from matrix.casefiles import onnx_files  # slow to import

        return self._site.frozen.add("", onnx_files.read(file))


def _in_folder(suite: str, path: Path) -> Iterator[_Offer]:
    return (_Offer(suite, file.name, file) for file in discovery.discover(path))


def _by_id(offers: list[_Offer]) -> dict[str, _Offer]:
    found: dict[str, _Offer] = {}
    for offer in offers:
        other = found.setdefault(offer.id, offer)
        if offer.file and other.file and other.file.path.resolve() != offer.file.path.resolve():
            raise UsageError(
                f"{other.file.path} and {offer.file.path} would both be the case {offer.id!r}. "
                "Rename one, or give the folder that holds both."
            )
    return found


def _found(name: str, words: Sequence[str]) -> bool:
    return any(word.lower() in name.lower() for word in words)


def _matching(ids: list[str], words: Sequence[str], suites: Sequence[str]) -> list[str]:
    """A word that is a whole id selects that case alone."""
    every = set(ids)
    chosen = set() if words else every
    for word in words:
        found = {word} if word in every else {name for name in ids if _found(name, [word])}
        if not found:
            where = f"the suites {', '.join(suites)}" if suites else "the given cases"
            raise UsageError(f"-k {word!r} matches no case in {where}. See `tvm-matrix list --suite all`.")
        chosen |= found
    if not chosen:
        raise UsageError("no case is selected. Give --suite or --case, or set default-suites.")
    return [name for name in ids if name in chosen]
