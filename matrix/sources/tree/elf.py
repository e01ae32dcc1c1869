"""What a shared library says of itself. It is read, never loaded, so it may be for another machine."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from matrix.config import Arch
from matrix.errors import UsageError

_MACHINES: dict[str, Arch] = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}
_PACKED_RELOCATIONS = {"GLIBC_ABI_DT_RELR": "GLIBC_2.36"}


@dataclass(frozen=True)
class SharedLibrary:
    """An ELF library's architecture, dependencies and versions of glibc."""

    path: Path
    arch: Arch | None  # None for a machine that has no cells
    needed: tuple[str, ...]
    search_folders: tuple[Path, ...]  # its RPATH or RUNPATH
    needs_glibc: Version
    offers_glibc: Version  # for a libc


def read(path: Path) -> SharedLibrary:
    from elftools.common.exceptions import ELFError  # slow to import, and only a tree needs it
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile
    from elftools.elf.gnuversions import GNUVerDefSection, GNUVerNeedSection

    tags, needs, offers = [], [], []
    try:
        with path.open("rb") as file:
            elf = ELFFile(file)
            for section in elf.iter_sections():
                if isinstance(section, DynamicSection):
                    tags += list(section.iter_tags())
                elif isinstance(section, GNUVerNeedSection):
                    needs += [each.name for _, versions in section.iter_versions() for each in versions]
                elif isinstance(section, GNUVerDefSection):
                    offers += [each.name for _, versions in section.iter_versions() for each in versions]
    except ELFError as error:
        raise UsageError(
            f"{path}: it is truncated, or is not a Linux library ({error}). Build or copy it again."
        ) from None
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Make it readable.") from None

    def texts(attribute: str) -> list[str]:
        return [getattr(tag, attribute) for tag in tags if hasattr(tag, attribute)]

    origin = str(path.resolve().parent)
    folders = (folder for listed in (*texts("rpath"), *texts("runpath")) for folder in listed.split(":"))
    return SharedLibrary(
        path,
        _MACHINES.get(elf["e_machine"]) if elf.elfclass == 64 else None,
        tuple(texts("needed")),
        tuple(Path(each.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)) for each in folders if each),
        _newest_glibc(needs),
        _newest_glibc(offers),
    )


def _newest_glibc(versions: list[str]) -> Version:
    found = (re.fullmatch(r"GLIBC_([\d.]+)", _PACKED_RELOCATIONS.get(name, name)) for name in versions)
    return max((Version(match[1]) for match in found if match), default=Version("0"))
