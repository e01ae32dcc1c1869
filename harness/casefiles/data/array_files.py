"""Reads arrays from .npy, .npz and TensorProto files. Nothing is unpickled."""

from __future__ import annotations

import math
import tokenize
import warnings
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from harness.casefiles import limits
from harness.cases import CaseError
from harness.tensors import Array

_PICKLED = (
    "holds pickled Python objects, which are never loaded because they can run code. "
    "Save plain arrays with numpy.savez(file, **inputs)."
)
_NUMPY_ERRORS = (ValueError, TypeError, EOFError, SyntaxError, OverflowError, tokenize.TokenError)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, RuntimeError, OSError)


@dataclass(frozen=True)
class StoredArray:
    """An array from a user's file, with the names that it has there."""

    file: Path
    label: str  # its key in an .npz, or else its file's stem
    array: Array
    name: str = ""  # the name inside a TensorProto

    def __str__(self) -> str:
        return f"{self.file}" if self.label == self.file.stem else f"{self.file}, array {self.label!r}"


class ArrayReader:
    """A reader of one case's data files, which holds all of them together to the size limit."""

    def __init__(self) -> None:
        self._size = 0

    def read(self, file: Path) -> list[StoredArray]:
        limits.check_file(file, limits.DATA_BYTES)
        if file.suffix.lower() == ".pb":
            return [self._tensor(file)]
        try:
            with file.open("rb") as stream, warnings.catch_warnings():
                warnings.simplefilter("ignore")  # NumPy warns of headers that Python 2 wrote
                if stream.peek(2)[:2] != b"PK":
                    return [StoredArray(file, file.stem, self._array(file, stream))]
                return self._archive(file, stream)
        except (*_NUMPY_ERRORS, *_ZIP_ERRORS) as error:
            raise CaseError(
                f"{file}: it is truncated or damaged, or NumPy did not write it ({error}). "
                "Save it again with numpy.save or numpy.savez."
            ) from None

    def _count(self, file: Path, size: int) -> None:
        self._size += size
        limits.check_size(file, "the case's data", self._size, limits.DATA_BYTES)

    def _archive(self, file: Path, stream: IO[bytes]) -> list[StoredArray]:
        with zipfile.ZipFile(stream) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if any(member.filename.endswith(".pkl") for member in members):  # torch.save's
                raise CaseError(f"{file}: it {_PICKLED}")
            unpacked = sum(member.file_size for member in members)
            limits.check_size(file, "the case's data", self._size + unpacked, limits.DATA_BYTES)
            arrays = []
            for member in members:
                with archive.open(member) as content:
                    arrays.append(
                        StoredArray(file, member.filename.removesuffix(".npy"), self._array(file, content))
                    )
            return arrays

    def _array(self, file: Path, stream: IO[bytes]) -> Array:
        if stream.read(1) == b"\x80":
            raise CaseError(f"{file}: it {_PICKLED}")
        stream.seek(0)
        npy = np.lib.format
        first = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(stream)
        if dtype.hasobject:
            raise CaseError(f"{file}: it {_PICKLED}")
        self._count(file, abs(math.prod(shape)) * dtype.itemsize)
        stream.seek(0)
        array = npy.read_array(stream, allow_pickle=False)
        return array.astype(dtype.newbyteorder("="), order="C", copy=False)

    def _tensor(self, file: Path) -> StoredArray:
        try:
            tensor = onnx.TensorProto.FromString(file.read_bytes())
            if tensor.data_location == tensor.EXTERNAL:
                raise CaseError(f"{file}: its data is in another file. Save the tensor with its data inside.")
            itemsize = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
            self._count(file, abs(math.prod(tensor.dims)) * itemsize)
            return StoredArray(file, file.stem, onnx.numpy_helper.to_array(tensor), str(tensor.name))
        except (DecodeError, KeyError, TypeError, ValueError):
            raise CaseError(
                f"{file}: it is truncated or damaged, or is not an ONNX tensor. "
                "Save it again with onnx.save_tensor."
            ) from None
