"""Reads unified diffs: git's, several commits in one mailbox, and those of plain `diff -u`.

`git apply` and `patch` both pass over what they do not understand, and a hunk passed over is a false proof.
So whatever looks like part of a diff is either read or refused.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.text import decode
from matrix.errors import UsageError

_HUNK = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@ ?(.*)")
_MAIL = re.compile(rb"From [0-9a-f]{40,64} ")
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_QUOTED = rb'"(?:[^"\\]|\\.)*"'
_GIT_HEADER = re.compile(
    rb"(old mode|new mode|deleted file mode|new file mode|(?:rename|copy) (?:from|to)"
    rb"|(?:dis)?similarity index|index) (.+)"
)
# What `diff -r` prints in place of a file's changes, and git for a merge or a submodule.
_NO_CONTENT = re.compile(
    rb"Only in .+: |Binary files .+ differ|Submodule \S+ [0-9a-f]+\.\.|diff --(cc|combined) "
)
_EPOCH = re.compile(rb"\t(1970-01-01|1969-12-31) ")  # how `diff -N` marks a file that is not there
_NOTHING = "/dev/null"
_REMEDY = "Make the diff again with `git diff`, and do not edit it by hand."


@dataclass(frozen=True)
class Hunk:
    header: str
    start: int  # where its old lines begin, from 0
    heading: bytes  # the line that git quotes after @@, such as a class's first
    lines: tuple[tuple[bytes, bytes], ...]  # a sign (space, - or +), and a line with its LF if it has one

    def side(self, sign: bytes) -> list[bytes]:
        """The lines before (-) or after (+)."""
        return [text for mark, text in self.lines if mark in (b" ", sign)]


@dataclass
class FileDiff:
    old: str | None  # None for a new file
    new: str | None  # None for a deleted one
    hunks: list[Hunk] = field(default_factory=list)
    copied: bool = False
    special: str = ""  # "binary file", "symbolic link" or "submodule"
    blob: str = ""  # the start of git's name for the old content
    commit: int = 0  # its place in a mailbox, from 1

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(path for path in (self.old, self.new) if path is not None))

    def was_made_against(self, content: bytes) -> bool:
        """Whether git's name for the old content is given, and is that of this content."""
        blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()
        return bool(self.blob) and blob.startswith(self.blob)


def parse(data: bytes, source: str) -> list[FileDiff]:
    """The files' changes, in order. Line ends are read as LF."""
    try:
        data = decode(data, "surrogateescape").encode(errors="surrogateescape")
    except UnicodeError:
        raise UsageError(f"{source} is UTF-16 that is damaged or cut short. Save it again.") from None
    if re.search(rb"^\x1b\[[0-9;]*m(diff |--- )", data, re.MULTILINE):
        data = _COLOUR.sub(b"", data)
    lines = [line.rstrip(b"\r") for line in data.removesuffix(b"\n").split(b"\n")]
    return list(_Parser(lines, source).files())


def new_file(path: str, content: bytes) -> FileDiff:
    lines = tuple((b"+", line) for line in content.splitlines(keepends=True))
    return FileDiff(None, path, [Hunk("", 0, b"", lines)])


class _Parser:
    def __init__(self, lines: list[bytes], source: str) -> None:
        self._lines = lines
        self._source = source
        self._at = 0

    def files(self) -> Iterator[FileDiff]:
        commit, in_message, after_hunk = 0, False, False
        while self._at < len(self._lines):
            line = self._peek()
            git = line.startswith(b"diff --git ")
            if git or (self._at_names() and not in_message):
                file = self._git_file() if git else self._plain_file()
                file.commit, in_message, after_hunk = commit, False, True
                yield file
                continue
            if _MAIL.match(line):
                commit, in_message, after_hunk = commit + 1, True, False
            elif line.rstrip() in (b"---", b"--") or line.startswith(b"commit "):  # a message or a mail ends
                in_message = after_hunk = False
            elif not in_message and _NO_CONTENT.match(line):
                raise self._error("it names a change without giving its content")
            elif not in_message and line.startswith((b"@@", b"+", b"-") if after_hunk else b"@@ -"):
                raise self._error("this line is outside any hunk, so a header is missing or miscounts")
            self._at += 1

    def _peek(self, ahead: int = 0) -> bytes:
        return self._lines[self._at + ahead] if self._at + ahead < len(self._lines) else b""

    def _error(self, cause: str) -> UsageError:
        return UsageError(f"{self._source}, line {min(self._at + 1, len(self._lines))}: {cause}. {_REMEDY}")

    def _at_names(self) -> bool:
        return self._peek().startswith(b"--- ") and self._peek(1).startswith(b"+++ ")

    def _side(self) -> tuple[str, bool]:
        """The name on a --- or +++ line, and whether there is such a file."""
        line = self._peek()[4:]
        self._at += 1
        name = _name(line.split(b"\t")[0].rstrip())
        return name, name != _NOTHING and not _EPOCH.search(line)

    def _plain_file(self) -> FileDiff:
        (old, was), (new, stays) = self._side(), self._side()
        if not (was or stays):
            raise self._error("neither side names a file")
        path = _without_prefix(new if old == _NOTHING else old, old if new == _NOTHING else new)
        return FileDiff(path if was else None, path if stays else None, self._hunks())

    def _git_file(self) -> FileDiff:
        both = self._peek().removeprefix(b"diff --git ").rstrip()
        self._at += 1
        header: dict[str, bytes] = {}
        while found := _GIT_HEADER.fullmatch(self._peek().rstrip()):
            header[found[1].decode()] = found[2]
            self._at += 1
        verb = "copy" if "copy from" in header else "rename"
        if f"{verb} from" in header and f"{verb} to" in header:
            old, new = _name(header[f"{verb} from"]), _name(header[f"{verb} to"])
        else:
            old = new = _without_prefix(*_halves(both))
        file = FileDiff(
            None if "new file mode" in header else old,
            None if "deleted file mode" in header else new,
            copied=verb == "copy",
            blob=header.get("index", b"").partition(b"..")[0].decode(errors="replace"),
        )
        modes = {value.split()[-1] for key, value in header.items() if key.endswith(("mode", "index"))}
        file.special = "submodule" if b"160000" in modes else "symbolic link" if b"120000" in modes else ""
        if self._at_names():
            (before, was), (after, stays) = self._side(), self._side()
            file.old, file.new = file.old if was else None, file.new if stays else None
            if not file.paths or (was and not before.endswith(old)) or (stays and not after.endswith(new)):
                raise self._error("the lines above do not name one file")
            file.hunks = self._hunks()
        elif self._peek().startswith((b"GIT binary patch", b"Binary files ")):
            file.special = "binary file"
            self._at += 1
        elif not file.special and not _needs_no_hunk(header):
            raise self._error(f"the changes to {new} are missing, so the diff is cut short")
        return file

    def _hunks(self) -> list[Hunk]:
        hunks = []
        while found := _HUNK.fullmatch(self._peek()):
            header = self._peek().decode(errors="replace")
            old, new = (1 if count is None else int(count) for count in found.group(2, 3))
            self._at += 1
            hunks.append(
                Hunk(header, int(found[1]) - bool(old), found[4].rstrip(), self._body(header, old, new))
            )
        if not hunks:
            raise self._error("a hunk should begin here")
        return hunks

    def _body(self, header: str, old: int, new: int) -> tuple[tuple[bytes, bytes], ...]:
        lines = []
        while old or new:
            # Editors and mail strip the space from an empty line of context.
            sign, text = self._peek()[:1] or b" ", self._peek()[1:]
            old, new = old - (sign != b"+"), new - (sign != b"-")
            if self._at >= len(self._lines) or sign not in b" -+" or min(old, new) < 0:
                raise self._error(f"the hunk {header} is cut short, or miscounts its lines")
            unterminated = self._peek(1).startswith(b"\\ ")
            lines.append((sign, text if unterminated else text + b"\n"))
            self._at += 1 + unterminated
        return tuple(lines)


def _needs_no_hunk(header: dict[str, bytes]) -> bool:
    """A change of name or mode alone, or a file that is empty (git's name for which begins e69de29)."""
    if "index" in header:
        return b"e69de29" in header["index"] and ("new file mode" in header or "deleted file mode" in header)
    moved = ("rename to" in header or "copy to" in header) and header.get("similarity index") in (
        None,
        b"100%",
    )
    return moved or "new mode" in header or "new file mode" in header


def _name(raw: bytes) -> str:
    if re.fullmatch(_QUOTED, raw):  # git quotes as C does, with octal for each byte of an accent
        raw = re.sub(rb"\\([0-3][0-7]{2}|.)", _unescape, raw[1:-1])
    return raw.decode(errors="replace")


def _unescape(found: re.Match[bytes]) -> bytes:
    code = found[1]
    return bytes([int(code, 8)]) if len(code) == 3 else {b"t": b"\t", b"n": b"\n"}.get(code, code)


def _halves(both: bytes) -> tuple[str, str]:
    """The two names of a `diff --git` line. They may hold spaces, but end alike."""
    spaces = [found.start() for found in re.finditer(b" ", both)] or [0]
    pairs = [(_name(both[:at]), _name(both[at + 1 :])) for at in spaces]
    return next((pair for pair in pairs if pair[0].partition("/")[2] == pair[1].partition("/")[2]), pairs[0])


def _without_prefix(old: str, new: str) -> str:
    """The path that both sides mean, without a/ and b/ or the names of the two trees that were compared."""
    top, slash, rest = new.partition("/")
    if (
        slash
        and top not in ("", ".", "..")
        and top != old.partition("/")[0]
        and not new.startswith("python/tvm/")
    ):
        return rest
    return re.sub(r"^(\.|[ab]|[^/.][^/]*(?=/python/tvm/))/", "", new)
