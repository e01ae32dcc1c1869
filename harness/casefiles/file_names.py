"""The names by which data is told from a model, and an input from an output. Standard library only."""

from __future__ import annotations

import re
import tarfile
import zipfile
import zlib
from itertools import islice
from pathlib import Path, PurePath

ARRAY_SUFFIXES = (".npz", ".npy", ".pb")  # the forms of data that are read
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".xz", ".bz2", ".zst", ".7z", ".rar")
_MOST_MEMBERS = 500  # as many as are looked at: a compressed tar has no index


def _any_word(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({words})(?![a-z])", re.IGNORECASE)


INPUT = re.compile(r"input|(?<![a-z])(feeds?|inps?)(?![a-z])", re.IGNORECASE)
DATA = _any_word("(test)?data(sets?)?|samples?|tensors?|arrays?|batch")
OUTPUT = _any_word("outputs?|out|expected|results?|golden|ref|reference")
WEIGHTS = _any_word("weights?|params?|state|checkpoint|ckpt")


def not_unpacked(archive: Path) -> list[PurePath]:
    """The files of a zip or tar archive that lie neither beside it nor in a folder of its name."""
    if archive.suffix.lower() not in ARCHIVE_SUFFIXES or not archive.is_file():
        return []
    try:
        if zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as zipped:
                names = zipped.namelist()[:_MOST_MEMBERS]
        else:
            with tarfile.open(archive) as tar:
                names = [member.name for member in islice(tar, _MOST_MEMBERS)]
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile, tarfile.TarError):
        return []
    homes = (archive.parent, archive.parent / archive.name.partition(".")[0])
    return [
        member
        for member in map(PurePath, names)
        if not member.name.startswith(".")
        and not any((home / name).exists() for home in homes for name in (member, member.name))
    ]
