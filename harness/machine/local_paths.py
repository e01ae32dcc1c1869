"""Removes this machine's folders from what may be posted. Standard library only.

A cell applies it before it cuts a text to length, and the host to whatever a cell says and to all that it
writes. Each knows its own folders: the working folder, those that it imports from, the cache, the temporary
folder, the home, and those that the command line names.
"""

from __future__ import annotations

import dataclasses
import functools
import html
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

T = TypeVar("T")

# Fields that files are matched by, on other machines too. They hold only what the user wrote.
_IDENTIFIERS = {"id", "case", "cell", "cells", "cases", "named", "optional", "unplanned"}
# Fields that a command must be able to use again.
_ARGUMENTS = {"rerun", "path"}
_INSTALLED = Path(__file__).parents[2]

_given: set[Path] = set()


def note_arguments(arguments: Iterable[str]) -> None:
    """The folders that a command line names are local too, and so are those of the files that it names."""
    for argument in arguments:
        for name in filter(os.path.exists, (argument.partition("::")[0], argument.partition("=")[2])):
            path = Path(os.path.normpath(Path(name).absolute()))
            _given.add(path if path.is_dir() else path.parent)


def remove(value: T, *working_folders: Path) -> T:
    """A text, or the texts in dataclasses and containers, without local paths.

    A path in a folder of work or of imports becomes relative. Others start with `CACHE`, `TMP` or `~`.
    """
    if isinstance(value, str) and "/" not in value:
        return value
    remover = _remover(tuple(_folders(working_folders)))
    removed: T = remover.from_value(value, {})
    return removed


def _folders(working_folders: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Each with what stands for it, which is nothing where its paths become relative. The first counts."""
    working = [*working_folders]
    with suppress(FileNotFoundError):
        working.append(Path.cwd())
    yield from ((str(folder), "") for folder in working)
    for folder in filter(os.path.isabs, map(str, [*sys.path, _INSTALLED])):
        yield folder, ""
        if working:  # pytest spells a path so where that is shorter
            yield os.path.relpath(folder, working[0]), ""
    if _INSTALLED.parents[1:] and _INSTALLED.parents[1].name == "layers":  # in a cell of the local engine
        yield str(_INSTALLED.parents[1]), "CACHE/layers"
    for variable in ("TVM_MATRIX_CACHE", "XDG_CACHE_HOME"):
        if cache := os.environ.get(variable):
            yield os.path.abspath(os.path.expanduser(cache)), "CACHE"  # noqa: PTH100, PTH111 (Path's may raise)
    yield os.environ.get("TMPDIR") or "/tmp", "TMP"
    yield os.path.expanduser("~"), "~"  # noqa: PTH111
    yield from ((str(folder), "") for folder in sorted(_given))


class _Remover:
    def __init__(self, folders: Iterable[tuple[str, str]]) -> None:
        names: dict[str, str] = {}
        for folder, name in folders:
            for path in (
                os.path.normpath(folder),
                os.path.realpath(folder) if folder.startswith("/") else "",
            ):
                if path.startswith(("/", "../")) and path.strip("./"):
                    names.setdefault(path, name)
        longest_first = sorted(names, key=len, reverse=True)
        self._names = [names[path] for path in longest_first]
        either = "|".join(f"({_pattern(path)})" for path in longest_first)
        self._paths = re.compile(rf"(?=[./])(?:{either})(?:/|(?![\w-]))")

    def from_value(self, value: Any, done: dict[int, Any], field: str = "") -> Any:
        """`done` spares the work on the dataclasses that many values share."""
        if isinstance(value, str):
            if "/" not in value or field in _IDENTIFIERS:
                return value
            return _as_argument(value) if field in _ARGUMENTS else self._paths.sub(self._replacement, value)
        if isinstance(value, tuple | list):
            return type(value)(self.from_value(item, done, field) for item in value)
        if isinstance(value, dict):
            return {key: item and self.from_value(item, done, key) for key, item in value.items()}
        if not dataclasses.is_dataclass(value) or isinstance(value, type):
            return value
        if id(value) not in done:
            fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
            removed = self.from_value(fields, done)
            done[id(value)] = value if removed == fields else dataclasses.replace(value, **removed)
        return done[id(value)]

    def _replacement(self, found: re.Match[str]) -> str:
        assert found.lastindex
        name = self._names[found.lastindex - 1]
        if found[0].endswith("/"):
            return name and f"{name}/"
        # This names nobody, and a remedy such as `--allow-write /tmp` needs it.
        return found[0] if found[0] == "/tmp" else name or "."


_remover = functools.lru_cache(maxsize=4)(_Remover)


def _pattern(path: str) -> str:
    """Matches it also where it has been quoted for Markdown, JSON, Python, HTML, a URL or a shell."""
    parts = []
    for character in path:
        spellings = [character]
        if not re.fullmatch(r"[A-Za-z0-9/]", character):
            spellings += [f"\\{character}", json.dumps(character)[1:-1], ascii(character)[1:-1]]
            spellings += [ascii(os.fsencode(character))[2:-1], quote(os.fsencode(character))]
            spellings += [html.escape(character), character.replace("'", "'\"'\"'")]
        parts.append(f"(?:{'|'.join(map(re.escape, dict.fromkeys(spellings)))})")
    # So short a path as /tmp or /root is often the end of another.
    start = r"(?:(?<![\w.~)\]}-])|(?<=\\n))" if path.count("/") == 1 else ""
    return start + "".join(parts)


def _as_argument(word: str) -> str:
    """The same file from the working folder, or else from `~`. A path that is near neither stays whole."""
    if not word.startswith(("/", "../")):
        return word
    file, separator, test = word.partition("::")
    working, home = Path.cwd(), Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111
    path = Path(os.path.realpath((working / file).parent), Path(file).name)
    if path.is_relative_to(home) and not working.is_relative_to(home):
        return f"~/{path.relative_to(home)}{separator}{test}"
    if path.parts[:2] != working.parts[:2]:
        return word
    relative = os.path.relpath(path, working)
    return f"{'./' if relative.startswith(('-', '~')) else ''}{relative}{separator}{test}"
