"""Freezes the built-in suites and each case.py in the prepare cell, once: an index remembers the result."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec

from harness.cases import Case, Frozen
from matrix import layers
from matrix.errors import BrokenError, UsageError
from matrix.files import key_of, write_atomically
from matrix.site import Site
from matrix.workers import Answer, Worker

SUITES = ("seeds", "onnx-node", "opinfo", "sweeps")


class _Index(msgspec.Struct):
    """What one suite or script has given so far."""

    names: list[str] = []
    cases: dict[str, Case] = {}


class Freezer(ExitStack):
    """Starts its cell only if the cache lacks something. Leaving the `with` ends it and saves indexes."""

    def __init__(self, site: Site, before_starting: Callable[[], None]) -> None:
        super().__init__()
        self._site = site
        self._before_starting = before_starting
        self._indexes: dict[str, _Index] = {}
        self._key = functools.cache(self._key_of)

    def names(self, suite: str) -> list[str]:
        index = self._index(self._key(suite))
        if not index.names and suite == "seeds":
            from harness.suites import seeds  # so that a mistyped -k is refused before any cell is built

            index.names = [name for name, _ in seeds.cases()]
        elif not index.names:
            index.names = _reply(self._ask({"op": "list", "module": _module(suite)}, suite), suite)
        return index.names

    def built_in(self, suite: str, name: str) -> Case:
        def freeze() -> bytes:
            answer = self._ask({"op": "freeze", "module": _module(suite), "name": name}, f"{suite}/{name}")
            return bytes(_reply(answer, f"{suite}/{name}")["frozen"])

        return self._remembered(self._key(suite), name, freeze)

    def script(self, source: str, path: Path) -> Case:
        def freeze() -> bytes:
            request = {"op": "freeze", "source": source, "fresh": True}
            answer = self._ask(request, str(path))
            if answer.kind in (
                "died",
                "stalled",
            ):  # perhaps in the model's run, which only names its operators
                answer = self._ask(request | {"operators": ["unknown"]}, str(path))
            if answer.kind in ("died", "stalled"):
                raise UsageError(
                    f"{path}: making its model and inputs, the process {answer.how()}. Correct it."
                )
            reply = _reply(answer, str(path))
            if "refused" in reply:
                raise UsageError(f"{path}: {reply['refused']}")
            return bytes(reply["frozen"])

        return self._remembered(key_of(self._key(""), source), "", freeze)

    def _remembered(self, key: str, name: str, freeze: Callable[[], bytes]) -> Case:
        cases = self._index(key).cases
        if name not in cases or not self._site.frozen.holds(cases[name]):
            cases[name] = self._site.frozen.add(name, Frozen.unpack(freeze()))
        return cases[name]

    def _index(self, key: str) -> _Index:
        if key not in self._indexes:
            path, stored, index = self._site.frozen.folder / f"{key}.json", b"", _Index()
            with suppress(FileNotFoundError, msgspec.DecodeError):
                stored = path.read_bytes()
                index = msgspec.json.decode(stored, type=_Index)

            def save() -> None:
                if (data := msgspec.json.encode(index)) != stored and index != _Index():
                    write_atomically(path, data)

            self.callback(save)
            self._indexes[key] = index
        return self._indexes[key]

    def _key_of(self, suite: str) -> str:
        """The pins and the code that make a suite, or with no suite a script, whatever the engine."""
        wanted = ["freezing/", "cases.py", "tensors.py", "messages.py", *(["suites/"] if suite else [])]
        others = [f"suites/{name.replace('-', '_')}" for name in (*SUITES, "quick") if name != suite]
        code = {
            path: data
            for path, data in layers.harness_sources().items()
            if path.startswith(tuple(wanted)) and not path.startswith(tuple(others))
        }
        config = self._site.config
        return key_of(config.stacks[config.prepare].requirements, suite, code)

    def _ask(self, request: dict[str, Any], title: str) -> Answer:
        worker = self._worker
        self._step.show(title)
        answer = worker.ask(request)
        self._step.show("")
        return answer

    @functools.cached_property
    def _worker(self) -> Worker:
        self._before_starting()
        site, cell = self._site, self._site.preparer()
        if problems := site.build([cell]):
            raise BrokenError(f"{cell.id}, which freezes the cases, cannot be built: {problems[cell]}")
        self._step = self.enter_context(site.progress.step(f"Freezing cases in {cell.id}"))
        worker = Worker(site.config, site.engine(cell.arch), cell, "run")
        self.callback(worker.close)
        worker.load("torch")
        return worker


def _module(suite: str) -> str:
    return f"harness.suites.{suite.replace('-', '_')}"


def _reply(answer: Answer, title: str) -> Any:
    if answer.kind != "reply":
        raise BrokenError(f"cannot freeze {title}: the harness {answer.how()}\n{answer.value}")
    return answer.value
