"""Reads the TOML files that people edit into typed values, with errors that say what to change."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import msgspec.inspect as types

from harness.text import decode
from matrix.errors import UsageError, unknown

T = TypeVar("T")
MAX_BYTES = 32 << 20


def read(path: Path, version: int) -> dict[str, Any]:
    """The file's table, less its `format` key. A file without one is of format 1."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise UsageError(f"{path} is larger than {MAX_BYTES >> 20} MiB. Check that it is the right file.")
        table = tomllib.loads(decode(data))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Correct it.") from None
    except (RecursionError, ValueError):
        raise UsageError(f"{path} has a value that is too long or too deeply nested. Correct it.") from None
    found = table.pop("format", 1)
    if type(found) not in (int, float) or found < 1 or found % 1:
        raise UsageError(
            f"{path}: `format` is {found!r}, and must be a whole number from 1, without quotes. "
            f"Write `format = {version}`."
        )
    if found > version:
        raise UsageError(
            f"{path} has format {found!r}, and this release reads {version}. Upgrade tvm-matrix."
        )
    return table


def convert(table: dict[str, Any], kind: type[T], path: Path) -> T:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        for problem in _unknown_words(table, types.type_info(kind), f"{path}"):
            raise problem from None
        text = re.sub(r" - at `\$\.?(.*)`", r" at `\1`", str(error))
        raise UsageError(f"{path}: {text}. Correct it.") from None


def _unknown_words(value: Any, kind: types.Type, where: str) -> Iterator[UsageError]:
    match kind, value:
        case types.StructType(fields=fields), dict():
            known = {field.encode_name: field.type for field in fields}
            for key, item in value.items():
                if key in known:
                    yield from _unknown_words(item, known[key], f"{where}, {key}")
                else:
                    yield unknown("key", key, known, where)
        case types.DictType(value_type=inner), dict():
            for key, item in value.items():
                yield from _unknown_words(item, inner, f"{where}.{key}")
        case types.VarTupleType(item_type=inner), list():
            for number, item in enumerate(value, 1):
                yield from _unknown_words(item, inner, f"{where} #{number}")
        case types.UnionType(types=options), _:
            for option in options:
                yield from _unknown_words(value, option, where)
        case types.LiteralType(values=words), str() if value not in words:
            yield unknown("value", value, map(str, words), where)
        case types.EnumType(cls=members), str() if value not in map(str, members):
            yield unknown("value", value, map(str, members), where)
