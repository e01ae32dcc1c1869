"""Tells which files are ONNX models, without parsing them. Standard library only."""

from __future__ import annotations

from pathlib import Path

from harness.casefiles.folders import Folder, head_text

# GitHub takes no .onnx attachment, so people add .txt to the name.
_MODEL_SUFFIXES = (".onnx", ".onnx.txt", ".onnxtxt", ".onnxtext", ".onnxjson")
# Other tools use these too, so in a folder only the content makes such a file a model.
_TEXT_SUFFIXES = (".txt", ".textproto", ".txtpb", ".pbtxt", ".prototxt")


def claims(file: Path, folder: Folder | None) -> bool:
    name = file.name.lower()
    if name.endswith(_MODEL_SUFFIXES):
        return True
    if folder is None:
        return name.endswith((*_TEXT_SUFFIXES, ".json"))
    return name.endswith(_TEXT_SUFFIXES) and _starts_as_a_model(head_text(file, 4096))


def _starts_as_a_model(text: str) -> bool:
    """In protobuf's text format, or in ONNX's own."""
    body = "".join(line for line in map(str.strip, text.splitlines()) if not line.startswith("#"))
    return body.startswith("ir_version") or (
        body.startswith("<") and "opset_import" in body.partition(">")[0]
    )
