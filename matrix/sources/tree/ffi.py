"""Finds a tree's own tvm-ffi: the Python package, its extension module, and its libraries."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from matrix.config import Arch
from matrix.sources.tree import elf, layout
from matrix.sources.tree.layout import BuiltTree
from matrix.sources.tree.source import Files

LIBRARY = "libtvm_ffi.so"
_IN_LAYER = "site/tvm_ffi"
_SUBMODULE = "3rdparty/tvm-ffi"


@dataclass(frozen=True)
class Ffi:
    """A build of tvm-ffi that belongs to a tree."""

    where: str  # for the report, so with no path of this machine
    version: str
    files: Files  # by path in the layer
    binaries: dict[str, Path]  # the same


def find(tree: BuiltTree, python: str) -> Ffi | None:
    """The first that is built for the cell's architecture and Python."""
    submodule = tree.root / _SUBMODULE
    sources = submodule / "python" / "tvm_ffi"
    for where, built in _places(tree.root):
        module = _extension_module(built, tree.arch, python)
        # An editable install, or a build that was never installed, leaves the Python among the sources.
        package = built if (built / "__init__.py").is_file() else sources
        folders = (built / "lib", submodule / "build" / "lib", tree.libraries)
        folder = next((folder for folder in folders if _is_for(folder / LIBRARY, tree.arch)), None)
        if not (module and folder and (package / "__init__.py").is_file()):
            continue
        files = {name: data for name, data in layout.read_files(package, _IN_LAYER) if name[-3:] != ".so"}
        for headers in (built / "include", submodule / "include", submodule / "3rdparty/dlpack/include"):
            files = dict(layout.read_files(headers, f"{_IN_LAYER}/include")) | files
        version = str(layout.version_in([files.get(f"{_IN_LAYER}/_version.py", b"")]))
        binaries = {f"{_IN_LAYER}/lib/{path.name}": path for path in sorted(folder.glob("libtvm_ffi*.so"))}
        binaries[f"{_IN_LAYER}/{module.name}"] = module
        return Ffi(where, version, tuple(sorted((files | _metadata(version)).items())), binaries)
    return None


def _places(root: Path) -> Iterator[tuple[str, Path]]:
    """The folders that may hold the extension module, the tree's own before the shell's."""
    yield "python/", root / "python" / "tvm_ffi"
    for environment in sorted(root.glob("*/pyvenv.cfg")):
        yield from (("its virtual environment", package) for package in _installed(environment.parent))
    yield _SUBMODULE, root / _SUBMODULE / "python" / "tvm_ffi"
    yield _SUBMODULE, root / _SUBMODULE / "build"
    for active in filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))):
        yield from (("the active environment", package) for package in _installed(Path(active)))


def _installed(environment: Path) -> list[Path]:
    return sorted(environment.glob("lib*/python3*/site-packages/tvm_ffi"))


def _extension_module(folder: Path, arch: Arch, python: str) -> Path | None:
    names = [f"core.cpython-{python.replace('.', '')}-{arch}-linux-gnu.so"]
    if python != "3.11":  # tvm-ffi's stable ABI begins with 3.12
        names.append("core.abi3.so")
    return next((folder / name for name in names if _is_for(folder / name, arch)), None)


def _is_for(library: Path, arch: Arch) -> bool:
    return library.is_file() and elf.read(library).arch == arch


def _metadata(version: str) -> dict[str, bytes]:
    """tvm-ffi asks the first RECORD on the path where its library is, which would be the stack's."""
    folder = f"site/apache_tvm_ffi-{version}.dist-info"
    return {
        f"{folder}/METADATA": f"Metadata-Version: 2.1\nName: apache-tvm-ffi\nVersion: {version}\n".encode(),
        f"{folder}/RECORD": f"tvm_ffi/lib/{LIBRARY},,\n".encode(),
    }
