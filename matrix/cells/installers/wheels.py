"""Python packages, through uv."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import tomli_w
import uv
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from matrix.cells.installers import network
from matrix.cells.locks import GLIBC, Pin
from matrix.config import Arch
from matrix.errors import BrokenError, UsageError
from matrix.host import processes

_UV = uv.find_uv_bin()  # before layers are built side by side: in Python 3.11, sysconfig is not thread-safe


def resolve(
    requirements: Sequence[str],
    arch: Arch,
    python: str,
    *,
    prefer: Sequence[Pin] = (),
    only_from: str = "",
    own_files: Sequence[str] = (),
) -> tuple[Pin, ...]:
    """Pins for the requirements and all they need; with `only_from`, for them alone, from that index.

    `own_files` are wheels on disk, which are required too. Versions in `prefer` are kept where they fit.
    """
    with tempfile.TemporaryDirectory() as folder, _required_from_disk(own_files) as on_disk:
        requirements = [*requirements, *on_disk.values()]
        output = Path(folder, "pylock.toml")
        command = ["compile", "-", *_platform(arch, python), *(["--no-deps"] if only_from else [])]
        if prefer:
            # uv takes its preferences from the output file, and only this format needs no addresses.
            listing = Path(folder, "requirements.txt")
            listing.write_text("".join(f"{pin.name}=={pin.version}\n" for pin in prefer))
            _uv([*command, "-o", str(listing)], requirements, only_from)
            command += ["--constraints", str(listing)]
        _uv([*command, "-o", str(output)], requirements, only_from)
        packages = tomllib.loads(output.read_text())["packages"]
    found = []
    for package in packages:
        files = package.get("wheels") or [package["archive"]]
        hashes = tuple(sorted(filter(None, (file.get("hashes", {}).get("sha256") for file in files))))
        if not hashes:
            raise UsageError(f"the index gives no SHA-256 for {package['name']}. Use an index that does.")
        found.append(Pin(package["name"], package["version"], hashes, max(f.get("size", 0) for f in files)))
    return tuple(found)


def newest(name: str, python: str, *, pre: bool) -> Version:
    """The newest release on the index, whatever it needs and whichever platforms and later Pythons it is for.

    An ordinary resolution would pass over one that it cannot use, and say nothing.
    """
    command = ["compile", "-", "--universal", "--no-deps", "--python-version", python]
    unread = {"dependency-metadata": [{"name": name}]}  # so that nothing is downloaded, or built from source
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "pylock.toml")
        _uv([*command, "-o", str(output)], [f"{name}>=0.dev0" if pre else name], "", unread)
        return max(Version(package["version"]) for package in tomllib.loads(output.read_text())["packages"])


def install(
    pins: Sequence[Pin],
    arch: Arch,
    python: str,
    target: Path,
    downloads: Path,
    *,
    only_from: str = "",
    own_files: Sequence[str] = (),
) -> None:
    """Install exactly these pins, checked by hash. `own_files` are wheels on disk that serve some of them."""
    command = ["install", "-r", "-", "--require-hashes", "--no-deps", *_platform(arch, python)]
    command += ["--target", str(target), "--cache-dir", str(downloads), "--link-mode", "hardlink"]
    with _required_from_disk(own_files) as on_disk:
        lines = []
        for pin in pins:
            requirement = on_disk.get(pin.name, f"{pin.name}=={pin.version}")
            lines.append(" ".join([requirement, *(f"--hash=sha256:{each}" for each in pin.sha256)]))
        _uv(command, lines, only_from)


@contextmanager
def _required_from_disk(files: Sequence[str]) -> Iterator[dict[str, str]]:
    """A requirement for each wheel, by name. It names a link, as uv cuts even a quoted path at '#'."""
    with tempfile.TemporaryDirectory() as folder:
        requirements = {}
        for file in map(Path, files):
            name, link = str(parse_wheel_filename(file.name)[0]), Path(folder, file.name)
            if name in requirements:
                raise UsageError(f"{file} is a second wheel of {name}. Give only one.")
            link.symlink_to(file)
            requirements[name] = f"{name} @ {link.as_uri()}"
        yield requirements


def _platform(arch: Arch, python: str) -> list[str]:
    platform = f"{arch}-manylinux_{GLIBC.replace('.', '_')}"
    return ["--python-platform", platform, "--python-version", python, "--only-binary", ":all:"]


def _uv(
    command: list[str],
    lines: Sequence[str],
    only_from: str,
    more_settings: network.Settings | None = None,
) -> None:
    settings, environment = network.for_uv(only_from)
    argv = [_UV, "pip", *command, "--python", sys.executable, "--quiet", "--color", "never"]
    try:
        with tempfile.NamedTemporaryFile(suffix=".toml") as file:  # given one file, uv reads no other
            tomli_w.dump(settings | (more_settings or {}), file)
            file.flush()
            processes.run([*argv, "--config-file", file.name], environment, "\n".join(lines))
    except subprocess.CalledProcessError as error:
        failure, action = (UsageError, "resolve") if command[0] == "compile" else (BrokenError, "install")
        raise failure(
            f"uv could not {action} the packages:\n"
            f"{error.output.strip()}\nCheck the pins, the package index and the network, then try again."
        ) from None
