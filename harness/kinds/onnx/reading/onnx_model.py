"""Loads an ONNX model, binary or text, with its external data inside."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

import onnx
import onnx.parser
from google.protobuf.message import DecodeError, Message  # type: ignore[import-untyped]

from harness.casefiles import limits
from harness.cases import CaseError
from harness.kinds.onnx.onnx_case import nodes
from harness.text import decode

_AGAIN = "Export or download it again."
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")


def load(file: Path) -> onnx.ModelProto:
    """onnx.checker is not asked: it refuses models that ONNX Runtime runs, and newer IR versions."""
    model, size = _parse(file)
    tensors = list(_tensors(file, model))
    _check_structure(file, model)
    _inline(file, [tensor for tensor in tensors if tensor.data_location == tensor.EXTERNAL], size)
    for tensor in tensors:
        _check_content(file, tensor)
    return model


def external_files(file: Path) -> set[Path]:
    """The files in which a model keeps its weights. One that cannot be read has none."""
    try:
        entries = [entry for tensor in _tensors(file, _parse(file)[0]) for entry in tensor.external_data]
    except (CaseError, OSError):
        return set()
    locations = {entry.value for entry in entries if entry.key == "location"}
    return {file.parent.joinpath(*PureWindowsPath(location).parts) for location in locations}


def _parse(file: Path) -> tuple[onnx.ModelProto, int]:
    """The model without its external data, and the file's size."""
    data = limits.read_bytes(file, limits.MODEL_BYTES)
    if data.startswith(b"PK\x03\x04"):
        raise CaseError(f"{file}: this is a zip archive or a saved torch model. Give the ONNX model itself.")
    is_text = not _CONTROL.search(decode(data[:4096], "replace"))
    return _from_text(file, data) if is_text else _from_binary(file, data), len(data)


def _from_binary(file: Path, data: bytes) -> onnx.ModelProto:
    try:
        return onnx.load_model_from_string(data)
    except (DecodeError, UnicodeError):
        raise CaseError(f"{file}: it is truncated or damaged, or is not an ONNX model. {_AGAIN}") from None


def _from_text(file: Path, data: bytes) -> onnx.ModelProto:
    limits.check_size(file, "a model as text", len(data), limits.TEXT_BYTES)
    try:
        text = decode(data)
    except UnicodeError as error:
        raise CaseError(f"{file}: its text cannot be decoded: {error}. Save it as UTF-8.") from None
    text = re.sub(r"\r\n?", "\n", text)
    # Pasted from a web page, a model has no-break spaces. Those within a string stay.
    text = (
        re.sub(r'("(?:[^"\\\n]|\\.)*")|\xa0', lambda found: found[1] or " ", text) if "\xa0" in text else text
    )
    causes = []
    for form in ["json"] if text.lstrip().startswith("{") else ["onnxtxt", "textproto"]:
        try:
            return (
                onnx.parser.parse_model(text)
                if form == "onnxtxt"
                else onnx.load_model_from_string(text, form)
            )
        except Exception as error:  # the C++ parser also lets its standard library's errors through
            said = error.args[0] if error.args else ""
            cause = said.decode(errors="replace") if isinstance(said, bytes) else str(said)
            causes.append(f"As {form}: {' '.join(cause.split())[:300]}")
    raise CaseError(
        f"{file}: it is not a binary ONNX model, nor one in ONNX's text formats. {' '.join(causes)} "
        "Correct it, or export the model again."
    )


def _tensors(file: Path, message: Message) -> Iterator[onnx.TensorProto]:
    """Every tensor, wherever it is held. On the way, names that are not text are refused."""
    for field in message.DESCRIPTOR.fields:
        if field.type not in (field.TYPE_MESSAGE, field.TYPE_STRING) or field.name == "doc_string":
            continue
        value = getattr(message, field.name)
        if isinstance(value, Message | str | bytes):
            value = [value] if message.HasField(field.name) else []
        for item in value:
            if isinstance(item, bytes):
                raise CaseError(f"{file}: it is damaged: the name {item[:60]!r} is not UTF-8. {_AGAIN}")
            if isinstance(item, Message):
                yield from _tensors(file, item)
    if isinstance(message, onnx.TensorProto):
        yield message


def _check_structure(file: Path, model: onnx.ModelProto) -> None:
    graph = model.graph
    if not model.HasField("graph"):
        raise CaseError(f"{file}: it has no graph, so it is truncated or is not an ONNX model. {_AGAIN}")
    if not model.opset_import:
        raise CaseError(f"{file}: it imports no opset, so it is truncated or incomplete. {_AGAIN}")
    if not graph.output:
        raise CaseError(f"{file}: the graph has no output, so nothing could be compared. Give it one.")
    defined = {"", *(value.name for value in graph.input), *(tensor.name for tensor in graph.initializer)}
    defined.update(sparse.values.name for sparse in graph.sparse_initializer)
    defined.update(name for node in nodes(graph) for name in node.output)
    used = [name for node in graph.node for name in node.input] + [value.name for value in graph.output]
    for name in used:
        if name not in defined:
            raise CaseError(f"{file}: the graph uses {name!r}, which nothing defines. Correct the model.")


def _check_content(file: Path, tensor: onnx.TensorProto) -> None:
    needed = _declared_bytes(tensor)
    if needed is None:
        return
    if tensor.HasField("raw_data"):
        fits = len(tensor.raw_data) == needed
    else:
        fits = len(getattr(tensor, onnx.helper.tensor_dtype_to_field(tensor.data_type))) == math.prod(
            tensor.dims
        )
    if not fits:
        raise CaseError(
            f"{file}: the data of {tensor.name!r} does not fill its shape {list(tensor.dims)}. {_AGAIN}"
        )


def _declared_bytes(tensor: onnx.TensorProto) -> int | None:
    """None for strings, and for types that are packed or that this onnx does not know."""
    if tensor.data_type not in {*range(tensor.FLOAT, tensor.COMPLEX64), tensor.BFLOAT16} - {tensor.STRING}:
        return None
    return math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize


def _inline(file: Path, tensors: list[onnx.TensorProto], size: int) -> None:
    spans = [_span(file, tensor) for tensor in tensors]
    size += sum(length for _, _, length in spans)
    limits.check_size(file, "the model with its external data", size, limits.MODEL_BYTES)
    for tensor, (source, offset, length) in zip(tensors, spans, strict=True):
        with source.open("rb") as stream:
            stream.seek(offset)
            tensor.raw_data = stream.read(length)
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")


def _span(file: Path, tensor: onnx.TensorProto) -> tuple[Path, int, int]:
    """The file, offset and length of a tensor's external data."""
    entry = {item.key: item.value for item in tensor.external_data}
    location = entry.get("location", "")
    about = f"{file}: the external data of {tensor.name!r}, {location!r},"
    spelled = PureWindowsPath(location)  # which reads both kinds of separator
    source = file.parent.joinpath(*spelled.parts)
    # A download cache links the model and its data to one folder elsewhere.
    homes = (file.parent.resolve(), file.resolve().parent)
    if spelled.anchor or "\0" in location or not any(map(source.resolve().is_relative_to, homes)):
        raise CaseError(f"{about} is outside the model's folder. Save the model with its data beside it.")
    if not source.is_file():
        raise CaseError(f"{about} is missing. Put that file beside the model.")
    available = source.stat().st_size
    if available:
        limits.check_file(source, limits.MODEL_BYTES)
    try:
        offset, length = int(entry.get("offset") or 0), int(entry.get("length") or 0)
    except ValueError:
        raise CaseError(f"{about} has an offset or a length that is not a number. {_AGAIN}") from None
    if not length:
        declared = _declared_bytes(tensor)
        length = available - offset if declared is None else declared
    if not 0 <= offset <= offset + length <= available:
        raise CaseError(
            f"{about} is truncated: it has {available:,} bytes, and the tensor ends at {offset + length:,}. "
            + _AGAIN
        )
    return source, offset, length
