"""Applies a diff to the installed tvm package, in memory, whole or not at all."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from matrix.errors import UsageError
from matrix.verify.change import scope
from matrix.verify.change.diffs import FileDiff, Hunk

Changes = dict[str, bytes | None]  # by path within the package: the new content, or None for a deleted file
_REMEDY = "Name the release that the change is for with --stack, rebase it, or use --tree or --wheel."


class _MisfitError(Exception):
    """Why a file's changes do not fit."""


def apply(
    files: Sequence[FileDiff], package: Path, source: str, target: str, remedy: str = _REMEDY
) -> Changes:
    """The files that come out different. `source` and `target` name the diff and the package in messages."""

    def installed(path: str) -> bytes | None:
        return (package / path).read_bytes() if (package / path).is_file() else None

    patch: Changes = {}
    before_commit: Changes = {}
    commit = 0
    for file in files:
        if file.commit != commit:
            commit, before_commit = file.commit, dict(patch)
        old, new = (path and scope.in_package(path) for path in (file.old, file.new))
        try:
            # git describes a copy from the source as it was, even where the same commit changes the source.
            content = (before_commit if file.copied else patch).get(old, installed(old)) if old else b""
            if content is None:
                raise _MisfitError("the package has no such file")
            if new and new != old and (patch.get(new, installed(new)) is not None or _blocked(package, new)):
                raise _MisfitError(f"it creates {file.new}, which the package already has")
            content = _changed(content, file)
            if new is None and content:
                raise _MisfitError("the file to be deleted has other content in the package")
        except _MisfitError as error:
            where = f"commit {commit}, " if commit else ""
            raise UsageError(
                f"{source} does not apply to {target}: {where}{file.paths[0]}: {error}. Nothing was applied. "
                f"{remedy}"
            ) from None
        if old and not file.copied:
            patch[old] = None
        if new:
            patch[new] = content
    patch = {path: content for path, content in patch.items() if content != installed(path)}
    if not patch:
        raise UsageError(f"{source} leaves {target} as it is, so there is nothing to verify. Check the diff.")
    for path, content in patch.items():
        if path.endswith(".py") and (fault := _syntax_error(content)) and not _syntax_error(installed(path)):
            raise UsageError(
                f"{source} leaves python/tvm/{path} with a syntax error {fault}. Correct the change."
            )
    return patch


def _blocked(package: Path, path: str) -> bool:
    return (package / path).is_dir() or any((package / parent).is_file() for parent in Path(path).parents)


def _changed(content: bytes, file: FileDiff) -> bytes:
    newline = b"\r\n" if content.partition(b"\n")[0].endswith(b"\r") else b"\n"
    *whole, last = content.replace(newline, b"\n").split(b"\n")
    lines = [line + b"\n" for line in whole] + [last] * bool(last)
    same_base = not lines or file.was_made_against(content)
    result: list[bytes] = []
    done = shift = 0
    for number, hunk in enumerate(file.hunks, 1):
        try:
            at = _locate(hunk, lines, done, hunk.start + shift, same_base)
        except _MisfitError as error:
            raise _MisfitError(f"hunk {number} ({hunk.header}) {error}") from None
        result += lines[done:at] + hunk.side(b"+")
        done, shift = at + len(hunk.side(b"-")), at - hunk.start
    return b"".join(result + lines[done:]).replace(b"\n", newline)


def _locate(hunk: Hunk, lines: list[bytes], first: int, expected: int, same_base: bool) -> int:
    """Lines may have moved since the release, but every one must match: there is no fuzz."""
    old = hunk.side(b"-")
    if not old:
        if same_base and first <= expected <= len(lines):
            return expected
        raise _MisfitError("has no context to place it by. Make the diff with three lines of context")
    places = _places(old, lines, first)
    if not places:
        raise _MisfitError(_mismatch(hunk, lines, expected))
    if same_base and expected in places:
        return expected
    # TVM's converters resemble each other, and the nearest match may be another operator's.
    if owner := _owner(hunk, lines):
        stray, places = places[0], [at for at in places if _enclosing(lines, at) == owner]
        if not places:
            raise _MisfitError(f"fits only at line {stray + 1}, outside {owner.decode()}")
    if len(places) > 1 and expected not in places:
        raise _MisfitError(
            f"fits both at line {places[0] + 1} and at line {places[1] + 1}. "
            "Make the diff with more context (-U10)"
        )
    return expected if expected in places else places[0]


def _places(wanted: list[bytes], lines: list[bytes], first: int) -> list[int]:
    starts = (at for at in range(first, len(lines)) if lines[at] == wanted[0])
    return [at for at in starts if lines[at : at + len(wanted)] == wanted]


def _owner(hunk: Hunk, lines: list[bytes]) -> bytes:
    """The class or function that git quoted in the hunk's header, unless the hunk names one itself."""
    quoted = _defined(hunk.heading)
    if any(map(_defined, hunk.side(b"-"))):
        return b""
    # With its Python driver, git quotes methods too, and without their indentation.
    return quoted if quoted.startswith(b"class") or quoted in map(_defined, lines) else b""


def _enclosing(lines: list[bytes], at: int) -> bytes:
    return next(filter(None, map(_defined, reversed(lines[:at]))), b"")


def _defined(line: bytes) -> bytes:
    found = re.match(rb"(class|def) \w+", line)
    return found[0] if found else b""


def _mismatch(hunk: Hunk, lines: list[bytes], expected: int) -> str:
    old, new = hunk.side(b"-"), hunk.side(b"+")
    if any(sign == b"+" for sign, _ in hunk.lines) and _places(new, lines, 0):
        return "is already in the package"
    if absent := [line for line in old if line not in lines]:
        line = absent[0].decode(errors="replace").rstrip()[:120]
        return f"expects the line {line!r}, which the file does not have"
    return f"does not match the file near line {expected + 1}, or anywhere else"


def _syntax_error(content: bytes | None) -> str:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(content or b"")
    except SyntaxError as error:
        return f"at line {error.lineno}: {error.msg}"
    except ValueError as error:
        return f"({error})"
    return ""
