"""Lock files: names, versions and hashes, and never an address, so that any mirror can serve them."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import tomli_w
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from matrix.config import ARCHES, DOCKER, FFI, TVM, Arch, Config, OptionalLayer, Stack, Table
from matrix.errors import UsageError
from matrix.host import tomlfiles
from matrix.host.files import write_atomically

FORMAT = 1
SUBDIRS: dict[Arch, str] = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
GLIBC = "2.28"  # what the manylinux wheels of every stack need


class Pin(Table, frozen=True):
    """One package at an exact version, with its hashes."""

    name: str
    version: str
    sha256: tuple[str, ...]  # of each file that may serve
    size: int = 0  # of the download, where the index tells
    file: str = ""  # conda only: the path within the channel


class Lock(Table, frozen=True):
    """The content of a lock file."""

    requirements: tuple[str, ...]  # what was asked for: a lock is stale when this differs
    package: tuple[Pin, ...]


@dataclass(frozen=True)
class LockRequest:
    """What one lock file has to answer."""

    name: str
    source: Literal["conda", "conda-torch", "wheels", "torch-index"]
    arch: Arch
    requirements: tuple[str, ...]
    python: str = ""
    optional: bool = False


def need_os(host: Arch) -> LockRequest:
    return LockRequest(f"os-{host}", "conda", host, (_sysroot(host),))


def need_tools(host: Arch) -> LockRequest:
    """TVM builds a module that has no kernel with a C++ compiler, which must be for the cell's platform."""
    wanted = ["gxx_impl_linux-aarch64=15", _sysroot("aarch64")]
    if host == "x86_64":
        wanted += ["gxx_impl_linux-64=15", _sysroot(host), "qemu-execve-aarch64==10.2.2"]
    return LockRequest(f"tools-{host}", "conda", host, tuple(wanted))


def need_python(version: str, arch: Arch) -> LockRequest:
    wanted = (f"python={version}", _sysroot(arch), "libstdcxx", "libgomp")
    return LockRequest(f"python{version}-{arch}", "conda", arch, wanted)


def need_stack(name: str, stack: Stack, arch: Arch) -> LockRequest:
    return LockRequest(
        f"{name}-{arch}", "wheels", arch, (f"python=={stack.python}", *stack.requirements), stack.python
    )


def need_cpu_torch(stack: Stack) -> LockRequest:
    wanted = (f"python=={stack.python}", f"torch=={stack.torch}", f"torchvision=={stack.torchvision}")
    name = f"cpu-torch{stack.torch}-vision{stack.torchvision}-python{stack.python}-x86_64"
    return LockRequest(name, "torch-index", "x86_64", wanted, stack.python)


def need_conda_torch(stack: Stack) -> LockRequest:
    """The MKL build, which gives the bits of PyPI's. The generic one is too inexact for a reference."""
    wanted = (
        f"python={stack.python}",
        f"pytorch =={stack.torch} cpu_mkl*",
        f"torchvision =={stack.torchvision} cpu*",
    )
    name = f"conda-torch{stack.torch}-vision{stack.torchvision}-python{stack.python}-x86_64"
    return LockRequest(name, "conda-torch", "x86_64", wanted, stack.python, optional=True)


def need_packages(name: str, layer: OptionalLayer, python: str, arch: Arch) -> LockRequest:
    """Not for one stack, so that a stack of the user's own finds a built-in lock."""
    wanted = (f"python=={python}", *layer.packages)
    return LockRequest(f"{name}-python{python}-{arch}", "wheels", arch, wanted, python, optional=True)


def need_programs(name: str, layer: OptionalLayer, host: Arch) -> LockRequest:
    return LockRequest(f"{name}-linux-{host}", "conda", host, layer.programs, optional=True)


def needs_of_layer(config: Config, name: str, python: str) -> list[LockRequest]:
    layer = config.layers[name]
    if layer.programs:
        return [need_programs(name, layer, arch) for arch in ARCHES]
    return [need_packages(name, layer, python, arch) for arch in layer.arches]


def find(config: Config, need: LockRequest) -> Lock | None:
    """The user's lock for a need, or else the built-in one, if it is not stale."""
    for folder in (Path(config.locks), DOCKER / "locks"):
        path = folder / f"{need.name}.toml"
        if path.is_file() and (lock := answer(_read(path, path.stat().st_mtime_ns), need)):
            return lock
    return None


def answer(lock: Lock, need: LockRequest) -> Lock | None:
    """A stored lock as it serves a need, or None if it is stale.

    It is not stale merely because one of the two asks for the very tvm-ffi that it gives.
    """
    packages = with_fitting_ffi(lock, need)
    given = {f"{FFI}=={pin.version}" for pin in packages if pin.name == FFI}
    if set(lock.requirements) - given != set(need.requirements) - given:
        return None
    return Lock(need.requirements, packages)


def with_fitting_ffi(lock: Lock, need: LockRequest) -> tuple[Pin, ...]:
    """Its pins, but with no newer tvm-ffi than a built-in stack has for the same TVM, unless it asks for one.

    TVM's wheels set no upper bound on tvm-ffi, so a resolver takes versions with which they crash.
    """
    own = {pin.name: pin for pin in lock.package}
    if FFI not in own or any(canonicalize_name(Requirement(text).name) == FFI for text in lock.requirements):
        return lock.package
    for path in sorted((DOCKER / "locks").glob(f"tvm*-{need.arch}.toml")):
        built_in = _read(path, path.stat().st_mtime_ns)
        known = {pin.name: pin for pin in built_in.package}
        if (
            TVM in known.keys() & own.keys()
            and known[TVM].version == own[TVM].version
            and f"python=={need.python}" in built_in.requirements
            and Version(known[FFI].version) < Version(own[FFI].version)
        ):
            return tuple((own | {FFI: known[FFI]}).values())
    return lock.package


def pins(config: Config, need: LockRequest) -> tuple[Pin, ...]:
    lock = find(config, need)
    if lock is None:
        raise UsageError(
            f"{Path(config.locks, need.name)}.toml is missing, or was made for other pins. "
            "Run `tvm-matrix lock --missing`, with the same --config."
        )
    return lock.package


def write(config: Config, need: LockRequest, packages: tuple[Pin, ...]) -> Path:
    path = Path(config.locks, f"{need.name}.toml")
    content = {"format": FORMAT, **msgspec.to_builtins(Lock(need.requirements, packages))}
    write_atomically(path, f"# Written by `tvm-matrix lock`.\n{tomli_w.dumps(content)}".encode())
    return path


@functools.cache
def _read(path: Path, _modified: int) -> Lock:
    return tomlfiles.convert(tomlfiles.read(path, FORMAT), Lock, path)


def _sysroot(arch: Arch) -> str:
    return f"sysroot_{SUBDIRS[arch]}=={GLIBC}"
