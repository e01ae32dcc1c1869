"""Frames: JSON with raw bytes beside it. They carry cases, tensors, libraries and results.

Standard library only. Equal values give equal bytes, so a frame's hash can name its content. A frame may
leave out large bytes, such as a model's weights, and name them as blobs by their own hash.
"""

from __future__ import annotations

import dataclasses
import io
import json
import struct
from collections.abc import Callable
from typing import Any

MAGIC = b"TVMX"
_HEADER = struct.Struct("<4sQQ")  # magic, length of the JSON, length of the raw bytes
_BYTES, _BLOB = "\0bytes", "\0blob"
_LEAST_BLOB = 1 << 20  # bytes


class FrameError(Exception):
    """The bytes are not a whole frame."""


def pack(value: Any, put_blob: Callable[[bytes], str] | None = None) -> bytes:
    """Frame JSON values, bytes and dataclasses, nested in any way. `put_blob` keeps a blob, and names it."""
    parts: list[bytes] = []
    size = 0

    def encode(item: Any) -> Any:
        nonlocal size
        if isinstance(item, bytes) and put_blob and len(item) >= _LEAST_BLOB:
            return {_BLOB: put_blob(item)}
        if isinstance(item, bytes):
            parts.append(item)
            size += len(item)
            return {_BYTES: [size - len(item), size]}
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}

    text = json.dumps(value, default=encode, separators=(",", ":")).encode()
    return b"".join([_HEADER.pack(MAGIC, len(text), size), text, *parts])


def receive(read: Callable[[int], bytes], get_blob: Callable[[str], Any] | None = None) -> Any:
    """The next frame from a stream's `read`. Raises EOFError where the stream ends first."""
    magic, text_size, raw_size = _HEADER.unpack(_exactly(read, _HEADER.size))
    if magic != MAGIC:
        raise FrameError(f"a frame starts with {MAGIC!r}, not {magic!r}")
    text, raw = _exactly(read, text_size), _exactly(read, raw_size)

    def decode(item: dict[str, Any]) -> Any:
        if get_blob and _BLOB in item:
            return get_blob(item[_BLOB])
        return raw[slice(*item[_BYTES])] if _BYTES in item else item

    try:
        return json.loads(text, object_hook=decode)
    except ValueError as error:
        raise FrameError(f"a frame holds no JSON: {error}") from error


def unpack(frame: bytes, get_blob: Callable[[str], Any] | None = None) -> Any:
    return receive(io.BytesIO(frame).read, get_blob)


def blobs_of(frame: bytes) -> list[str]:
    """The names of the blobs that a frame leaves out."""
    names: list[str] = []
    unpack(frame, names.append)
    return sorted(set(names))


def _exactly(read: Callable[[int], bytes], size: int) -> bytes:
    parts = []
    while size:
        part = read(min(size, 1 << 24))
        if not part:
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)
