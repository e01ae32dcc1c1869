"""Thin sessions over the command line. Arguments after `--` go to the command."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tomllib
import venv
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path

import nox

if sys.platform == "win32":
    sys.exit("error: cells are built and run on Linux only. Use WSL 2, or the GitHub workflows.")

import fcntl

ROOT = Path(__file__).resolve().parent
nox.needs_version = ">=2024.4.15"
nox.options.sessions = ["matrix"]
nox.options.default_venv_backend = "none"  # the sessions share two environments: see `programs`


def programs(session: nox.Session, *, dev: bool = False) -> Path:
    """The bin folder of an environment that holds this checkout, installed only when its needs change."""
    folder = ROOT / ".nox" / ("dev" if dev else "run")
    stamp, needs = folder / "installed", f"{ROOT}\n{(ROOT / 'pyproject.toml').read_text()}"
    folder.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != needs:
            session.run(*installer(folder, dev=dev), "--editable", f"{ROOT}{'[dev]' if dev else ''}")
            stamp.write_text(needs)
    return folder / "bin"


def installer(folder: Path, *, dev: bool) -> list[str]:
    """Make an environment, and return the command that installs into it.

    uv is ten times as fast as pip, but does not read pip's settings. So it serves only a contributor who has
    installed it beside nox, as `.ci/run` does.
    """
    python, uv = str(folder / "bin" / "python"), Path(sys.executable).with_name("uv")
    with_uv = dev and uv.exists()
    venv.create(folder, with_pip=not with_uv, symlinks=True)
    if with_uv:
        return [str(uv), "pip", "install", "--quiet", "--system-certs", "--python", python]
    return [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]


def is_only_session(name: str, command_line: Sequence[str]) -> bool:
    """Whether nox is sure to run no other, which it has no public way to tell."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("-f", "--noxfile")
    parser.add_argument("-s", "-e", "--sessions", "--session", nargs="*", action="extend")
    given, others = parser.parse_known_args(list(takewhile(lambda word: word != "--", command_line)))
    if given.sessions is None:
        return not others and os.environ.get("NOXSESSION", name) == name
    return bool(given.sessions == [name])


def command(session: nox.Session, *arguments: str) -> None:
    """Run the command in the caller's folder, and keep its exit code, which session.run would turn into 1."""
    argv = [str(programs(session) / "tvm-matrix"), *arguments, *session.posargs]
    if is_only_session(session.name, sys.argv[1:]):  # become it, so that signals reach it too
        os.chdir(session.invoked_from)
        os.execv(argv[0], argv)
    if code := subprocess.call(argv, cwd=session.invoked_from):
        sys.exit(code)


@nox.session
def matrix(session: nox.Session) -> None:
    """Build the cells, run the cases, and write the report."""
    command(session, "run")


@nox.session
def verify(session: nox.Session) -> None:
    """Run cases before and after a change to TVM."""
    command(session, "verify")


@nox.session
def build(session: nox.Session) -> None:
    """Build the cells, and run nothing."""
    command(session, "build")


@nox.session
def lock(session: nox.Session) -> None:
    """Refresh the locks."""
    command(session, "lock")


@nox.session
def cli(session: nox.Session) -> None:
    """Any other command: nox -s cli -- doctor."""
    command(session)


def pytest(session: nox.Session, *arguments: str, measured: bool = False) -> None:
    python = str(programs(session, dev=True) / "python")
    two_at_a_time = ("-n2", "--dist=loadgroup", "--no-loadscope-reorder")
    measuring = (python, "-m", "tests.line_coverage") if measured else ()
    session.run(*measuring, python, "-m", "pytest", *two_at_a_time, *arguments, *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """Run all tests."""
    pytest(session)


@nox.session
def unit(session: nox.Session) -> None:
    """Run the tests that need no network, cell, daemon or browser."""
    pytest(session, "-m", "not (cells or daemon or browser or network)")


@nox.session
def coverage(session: nox.Session) -> None:
    """Run all tests, and report the lines that no command or worker reached."""
    pytest(session, measured=True)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on all code, and mypy and import-linter on the source."""
    tools = programs(session, dev=True)
    session.run(str(tools / "ruff"), "check")
    session.run(str(tools / "ruff"), "format", "--check")
    session.run(str(tools / "mypy"))
    session.run(str(tools / "lint-imports"), "--no-cache")


@nox.session
def bench(session: nox.Session) -> None:
    """Measure speed; or, given a name, run that module of benchmarks/."""
    named = session.posargs and not session.posargs[0].startswith("-")
    name, *arguments = session.posargs if named else ("speed", *session.posargs)
    session.run(str(programs(session, dev=True) / "python"), "-m", f"benchmarks.{name}", *arguments)


def cell_session(cell: str) -> Callable[[nox.Session], None]:
    def run(session: nox.Session) -> None:
        command(session, "run", "--cell", cell)

    run.__doc__ = f"Run the matrix in {cell} alone."
    return run


for stack in tomllib.loads((ROOT / "matrix" / "matrix.toml").read_text())["stacks"]:
    for arch in ("x86_64", "aarch64"):
        nox.session(name=f"{stack}-{arch}")(cell_session(f"{stack}-{arch}"))
