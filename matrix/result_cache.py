"""Results that need not be made again, keyed by all that can change them."""

from __future__ import annotations

import os
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from harness.results import Mode, Outcome, Result
from matrix import launch, layers
from matrix.cells import Cell
from matrix.config import PACKAGE, Config
from matrix.engines import Engine
from matrix.files import key_of
from reports.run import CellInfo

FORMAT = 1
_HOST_CODE = [(PACKAGE / name).read_bytes() for name in ("lanes.py", "workers.py")]  # they assign blame


class Entry(msgspec.Struct, omit_defaults=True):
    digest: str = ""
    result: Result | None = None  # None withdraws an earlier entry
    unconfirmed: bool = False  # unexpected when it was made, and not repeated
    cell: CellInfo | None = None


def key(config: Config, engine: Engine, cell: Cell, mode: Mode) -> str:
    """With a case's digest, this names a result. The suites' code is left out: the digest covers it."""
    involved = [cell, cell.compiler()] if mode is Mode.CROSS else [cell]
    stacked = [layers.of_cell(config, each, engine.arch) for each in involved]
    names = [layer.name for each in stacked for layer in each if layer.kind != "harness"]
    code = {path: data for path, data in layers.harness_sources().items() if not path.startswith("suites/")}
    command = launch.of_cell(cell, engine.arch, stacked[0], launch.in_image, "")
    machine = (engine.name, engine.machine, config.memory_gb, config.timeout)
    return key_of(FORMAT, cell.id, names, code, _HOST_CODE, command, cell.profile, machine, mode)


class Shelf:
    """One cell's results: a file of checksummed lines that runs only ever add to, so that any number can
    share it, and a torn or damaged line costs one result."""

    def __init__(self, folder: Path, name: str) -> None:
        self._path = folder / f"{name}.jsonl"
        self._entries: dict[str, Entry] = {}
        self.cell: CellInfo | None = None
        self.damaged = 0
        decode = msgspec.json.Decoder(Entry).decode
        lines: list[bytes] = []
        with suppress(FileNotFoundError):
            lines = self._path.read_bytes().split(b"\n")
        for line in filter(None, lines):
            if line[:8] != b"%08x" % zlib.crc32(line[9:]):
                self.damaged += 1
            elif (entry := decode(line[9:])).cell:
                self.cell = entry.cell
            else:
                self._entries[entry.digest] = entry

    def get(self, digest: str) -> Entry | None:
        entry = self._entries.get(digest)
        return entry if entry and entry.result and self.cell else None

    def describe(self, cell: CellInfo) -> None:
        if cell != self.cell:
            self._append(Entry(cell=cell))
            self.cell = cell

    def put(self, digest: str, result: Result, *, unconfirmed: bool) -> None:
        if worth_keeping(result):
            self._append(Entry(digest, replace(result, cached=True), unconfirmed))
        elif digest in self._entries:
            self._append(Entry(digest))

    def _append(self, entry: Entry) -> None:
        text = msgspec.json.encode(entry)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with open(self._path, "ab", buffering=0) as file:  # noqa: PTH123
            os.write(file.fileno(), b"\n%08x %s" % (zlib.crc32(text), text))


def worth_keeping(result: Result) -> bool:
    """Not what another try might change: that includes a reference or arbiter that was killed or stalled."""
    passing = any(
        words in result.message for words in ("SIGKILL", "SIGTERM", "gave no answer in", "MemoryError")
    )
    return not (result.flaky or passing or result.outcome in (Outcome.BROKEN, Outcome.TIMEOUT))
