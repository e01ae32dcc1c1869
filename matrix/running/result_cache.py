"""Results that need not be made again, keyed by all that can change them."""

from __future__ import annotations

import errno
import functools
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.results import Mode, NativePart, Outcome, Result
from matrix.cells import launch, layers
from matrix.cells.cell import Cell
from matrix.config import PACKAGE, Config
from matrix.engines import Engine
from matrix.host.files import key_of, read_tree
from reports import records
from reports.run import CellInfo

FORMAT = 2
FILE = f"results-{FORMAT}.sqlite"
LIMIT = 500_000_000  # bytes. Beyond it, the keys that have been idle longest are forgotten
_CELL = ""  # in a digest's place, for what the cell said of itself
_SCHEMA = """
    pragma auto_vacuum = full;
    pragma synchronous = off;
    create table if not exists entries
        (key text, digest text, entry blob, crc int, primary key (key, digest));
    create table if not exists uses (key text primary key, time real);
"""


@dataclass(frozen=True)
class Entry:
    """A row of the result cache: a case's result, or what a cell said of itself."""

    result: Result | None = None
    unconfirmed: bool = False  # unexpected when it was made, and not repeated
    cell: CellInfo | None = None


def key(
    config: Config,
    engine: Engine,
    cell: Cell,
    mode: Mode,
    native_part: NativePart = NativePart.NONE,
    *,
    unconfined: bool = False,
) -> str:
    """With a case's digest, this names a result. `cell` has the optional layers of that case alone."""
    involved = [cell, cell.compiler()] if mode is Mode.CROSS or native_part else [cell]
    stacked = [layers.of_cell(config, each, engine.arch) for each in involved]
    names = [layer.name for each in stacked for layer in each if layer.kind != "harness"]
    # The suites' code is left out: the digest covers it.
    code = {path: data for path, data in layers.harness_sources().items() if not path.startswith("suites/")}
    command = launch.of_cell(cell, engine.arch, stacked[0], launch.in_image, "")
    machine = (engine.name, engine.machine, config.memory_gb, config.timeout, unconfined)
    described = (cell.id, cell.tvm.note, cell.profile, cell.stack.requirements, bool(config.torch_index))
    return key_of(FORMAT, described, names, code, host_code(), command, machine, mode, native_part)


@functools.cache
def host_code() -> dict[str, bytes]:
    """It assigns blame, settles repeated tries, and locates faults."""
    locating = {f"reduce/{path}": data for path, data in read_tree(PACKAGE / "reduce").items()}
    return read_tree(PACKAGE / "running") | locating


def worth_keeping(result: Result) -> bool:
    """Not what another try might change."""
    return not (
        result.flaky
        or result.transient
        or result.reached_outside
        or result.outcome in (Outcome.BROKEN, Outcome.TIMEOUT)
    )


class ResultCache:
    """A database that runs and threads can share. A damaged entry costs one result, a damaged file all."""

    def __init__(self, folder: Path, say: Callable[[str], None], limit: int = LIMIT) -> None:
        self._path = folder / FILE
        self._say = say
        self._lock = threading.Lock()
        self._entries: dict[str, dict[str, Entry]] = {}
        self._evict(limit)

    def get(self, key: str, digest: str) -> Entry | None:
        return self._read(key).get(digest)

    def put(self, key: str, digest: str, result: Result, *, unconfirmed: bool) -> None:
        """A result that is not worth keeping withdraws an earlier one."""
        if worth_keeping(result):
            self._write(key, digest, Entry(replace(result, cached=True), unconfirmed))
        elif self._read(key).pop(digest, None):
            self._execute("delete from entries where key = ? and digest = ?", key, digest)

    def description(self, key: str) -> CellInfo | None:
        entry = self.get(key, _CELL)
        return entry.cell if entry else None

    def describe(self, key: str, cell: CellInfo) -> None:
        if cell != self.description(key):
            self._write(key, _CELL, Entry(cell=cell))

    def _read(self, key: str) -> dict[str, Entry]:
        if key not in self._entries:
            self._execute("replace into uses values (?, ?)", key, time.time())
            rows = self._execute("select digest, entry, crc from entries where key = ?", key)
            sound = {digest: data for digest, data, crc in rows if crc == _checksum(digest, data)}
            if damaged := len(rows) - len(sound):
                self._say(f"The result cache has {damaged} damaged entries, which are ignored.")
            self._entries[key] = {
                digest: records.parse(data.decode(), Entry) for digest, data in sound.items()
            }
        return self._entries[key]

    def _write(self, key: str, digest: str, entry: Entry) -> None:
        self._read(key)[digest] = entry
        data = records.dump(entry).encode()
        self._execute("replace into entries values (?, ?, ?, ?)", key, digest, data, _checksum(digest, data))

    def _evict(self, limit: int) -> None:
        while self._path.exists() and self._path.stat().st_size > limit:
            oldest = self._execute("select key from uses order by time limit 1")
            if not oldest:
                return
            for table in ("entries", "uses"):
                self._execute(f"delete from {table} where key = ?", oldest[0][0])

    def _execute(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                return self._transact(statement, values)
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                name = getattr(error, "sqlite_errorname", "")
                if name.startswith(
                    ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")
                ):
                    code = errno.ENOSPC if name == "SQLITE_FULL" else errno.EIO
                    raise OSError(code, str(error), str(self._path)) from None
                self._say(f"The result cache is damaged ({error}). It starts anew.")
                self._path.unlink(missing_ok=True)
                return self._transact(statement, values)

    def _transact(self, statement: str, values: tuple[object, ...]) -> list[Any]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=120, isolation_level=None)) as database:
            database.executescript(_SCHEMA)
            return database.execute(statement, values).fetchall()


def _checksum(digest: object, data: object) -> int:
    """Damage can give a column any type."""
    return zlib.crc32(repr((digest, data)).encode())
