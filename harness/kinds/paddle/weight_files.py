"""Finds a Paddle model's weights, and checks that they are the ones that it declares."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from harness.casefiles import limits
from harness.casefiles.data.ports import Port
from harness.casefiles.folders import stem
from harness.cases import CaseError
from harness.kinds.paddle import programs
from harness.tensors import Array

_LEGACY_NAMES = ("__params__", "params", "__variables__")


def of_model(model: Path) -> set[Path]:
    """The files beside a model that hold or describe its weights."""
    files = _combined_candidates(model)
    files += [file.with_name(f"{file.name}.info") for file in files]
    if model.name == "__model__":
        with suppress(DecodeError):
            names = programs.weight_names(programs.Program.FromString(model.read_bytes()))
            files += _separate_files(model, names)
    return set(filter(os.path.isfile, files))


def _combined_candidates(model: Path) -> list[Path]:
    """Where all the weights may be in one file, the likeliest first."""
    names = [f"{stem(model)}.pdiparams", f"{stem(model)}.pdiparams.txt"]
    return [model.with_name(name) for name in (*names, *(_LEGACY_NAMES if model.name == "__model__" else ()))]


def _separate_files(model: Path, names: Sequence[str]) -> list[Path]:
    """Where each weight is, if it has a file to itself. A name that leads out of the folder has none."""
    return [model.parent / name for name in names if Path(name).name == name and name.isprintable()]


def read(model: Path, weights: Sequence[Port]) -> bytes:
    """As one .pdiparams file. The weights are in its order."""
    if not weights:
        return b""
    candidates = _combined_candidates(model)
    if file := next((path for path in candidates if path.is_file()), None):
        return _checked(file, model, weights)
    files = _separate_files(model, [port.name for port in weights])
    if len(files) == len(weights) and all(file.is_file() for file in files):
        limits.check_size(
            model, "its weights", sum(file.stat().st_size for file in files), limits.MODEL_BYTES
        )
        return b"".join(_checked(file, model, [port]) for file, port in zip(files, weights, strict=True))
    wanted = "__params__, or a file for each," if model.name == "__model__" else candidates[0].name
    raise CaseError(
        f"{model}: it has weights, such as {weights[0]}, and they are missing. Put {wanted} beside it."
    )


def split(content: bytes, names: Sequence[str]) -> dict[str, bytes]:
    """Each weight's share of a .pdiparams file."""
    shares, start = {}, 0
    for name in names:
        end = _tensor_at(content, start, name)[1]
        shares[name], start = content[start:end], end
    return shares


def share_of(array: Array, described: bytes) -> bytes:
    """An array as a .pdiparams file holds it. `described` is its serialised `programs.Tensor`."""
    return struct.pack("<IQII", 0, 0, 0, len(described)) + described + array.tobytes()


def _checked(file: Path, model: Path, weights: Sequence[Port]) -> bytes:
    content = limits.read_bytes(file, limits.MODEL_BYTES)
    remedy = f"Save or download it again, with {model.name}."
    end = 0
    for wanted in weights:
        try:
            found, end = _tensor_at(content, end, wanted.name)
        except (struct.error, DecodeError, ValueError, OverflowError):
            raise CaseError(
                f"{file}: it is truncated or damaged at weight {wanted.name!r}, or holds no weights. {remedy}"
            ) from None
        if found.type_name != wanted.type_name or _size(wanted) not in (None, _size(found)):
            raise CaseError(f"{file}: it holds {found}, but the model declares {wanted}. {remedy}")
    if end != len(content):
        raise CaseError(f"{file}: it holds more than the model's {len(weights)} weights. {remedy}")
    return content


def _size(port: Port) -> int | None:
    sizes = [size for size in port.shape or () if isinstance(size, int)]
    return math.prod(sizes) if len(sizes) == len(port.shape or ()) else None


def _tensor_at(content: bytes, at: int, name: str) -> tuple[Port, int]:
    """A tensor's description, and where it ends."""
    version, levels = struct.unpack_from("<IQ", content, at)
    if version:
        raise ValueError("no tensor starts here")
    at += 12
    for _ in range(levels):  # of offsets, where it holds sequences
        at += 8 + struct.unpack_from("<Q", content, at)[0]
    (length,) = struct.unpack_from("<4xI", content, at)
    at += 8 + length
    port = programs.port(name, programs.Tensor.FromString(content[at - length : at]))
    if at + port.least_bytes > len(content):
        raise ValueError("its data is cut short")
    return port, at + port.least_bytes
