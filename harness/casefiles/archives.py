"""Unpacks a stranger's zip or tar archive: plain files only, inside one folder, and within limits."""

from __future__ import annotations

import lzma
import os
import re
import stat
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from backports import tarfile

from harness.casefiles import limits
from harness.casefiles.folders import head
from harness.cases import CaseError

_SUFFIX = re.compile(r"(?<=.)\.(zip|tar|tgz|tar\.(gz|xz|bz2))$", re.IGNORECASE)
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, ValueError)
_DEEPEST = 32
_LONGEST_HEADER = limits.MIB


def is_archive(path: Path) -> bool:
    return bool(_SUFFIX.search(path.name)) and path.is_file()


def stem(archive: Path) -> str:
    return _SUFFIX.sub("", archive.name).strip(".") or "archive"


def unpack(archive: Path, folder: Path) -> None:
    """By its content, since GitHub takes a tar only under another name."""
    limits.check_file(archive, limits.ARCHIVE_BYTES)
    folder.mkdir()
    admit = _Admission(archive, folder)
    try:
        if head(archive, 2) == b"PK":
            with zipfile.ZipFile(archive) as zipped:
                for entry in zipped.infolist():
                    plain = stat.S_IFMT(entry.external_attr >> 16) in (0, stat.S_IFREG, stat.S_IFDIR)
                    entry.filename = admit(_name_in_zip(entry), entry.file_size, plain=plain)
                    zipped.extract(entry, folder)
        else:
            with tarfile.open(archive, tarinfo=_BoundedHeader) as tar:
                for item in tar:
                    item.name = admit(item.name, item.size, plain=item.isfile() or item.isdir())
                    tar.extract(item, folder, set_attrs=False, filter="data")
    except (*_DAMAGE, RuntimeError, FileExistsError, IsADirectoryError, NotADirectoryError) as error:
        raise CaseError(  # a RuntimeError is a password or an unknown compression
            f"{archive}: it cannot be unpacked: {error}. Download it again, or unpack it yourself."
        ) from None
    except OSError as error:
        if error.errno:
            raise
        raise CaseError(f"{archive}: it is damaged: {error}. Download it again.") from None


@dataclass
class _Admission:
    """Refuses a member that the libraries would rename, overwrite or link, or that is over the limits."""

    archive: Path
    folder: Path
    count: int = 0
    size: int = 0

    def __call__(self, name: str, size: int, *, plain: bool) -> str:
        """Returns the name with this system's separators."""
        self.count += 1
        self.size += size
        limits.check_size(self.archive, "its files, unpacked,", self.size, limits.ARCHIVE_BYTES)
        path, spelled = PureWindowsPath(name), name.replace("\\", "/")
        if self.count > limits.ARCHIVE_FILES:
            fault = f"it has over {limits.ARCHIVE_FILES:,} files, the limit"
        elif path.root or ".." in path.parts:
            fault = f"{name!r} would be unpacked outside its folder"
        elif not plain:
            fault = f"{name!r} is a link or a special file"
        elif len(path.parts) > _DEEPEST or any(len(os.fsencode(part)) > 255 for part in path.parts):
            fault = f"the path {name[:80]!r} is too long"
        elif (self.folder / spelled).is_file():
            fault = f"it has {name!r} twice"
        else:
            return spelled
        raise CaseError(f"{self.archive}: {fault}. Look at what it holds, and give the case's own files.")


class _BoundedHeader(tarfile.TarInfo):  # type: ignore[misc]
    """tarfile reads an extended header into memory, however long it says that it is."""

    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        if not self.isfile() and self.size > _LONGEST_HEADER:
            raise ValueError("a header is too long")
        return super()._proc_member(tar)


def _name_in_zip(entry: zipfile.ZipInfo) -> str:
    """Linux and macOS write UTF-8 without the flag that says so."""
    try:
        return entry.filename if entry.flag_bits & 0x800 else entry.filename.encode("cp437").decode()
    except UnicodeError:
        return entry.filename
