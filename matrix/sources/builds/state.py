"""The state of the sources of a repository and its submodules. The user's clone is only read."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from matrix.host.git import SUBMODULE_MODE, Entry, ask, entries, git


@dataclass(frozen=True)
class UncommittedFile:
    """A file of a working tree, read once, so that an edit during a build cannot get into it."""

    mode: str
    content: bytes

    @property
    def entry(self) -> Entry:
        blob = b"blob %d\0%s" % (len(self.content), self.content)
        return Entry(self.mode, hashlib.sha1(blob, usedforsecurity=False).hexdigest())


@dataclass(frozen=True)
class SourceState:
    """A commit, with what a working tree has in place of some of its paths. None is a path that it lacks."""

    repository: Path
    commit: str
    edits: Mapping[str, UncommittedFile | SourceState | Entry | None] = field(default_factory=dict)

    @staticmethod
    def of_working_tree(root: Path, commit: str, paths: Iterable[str]) -> SourceState:
        """The commit, with these paths as they are on disk."""
        return SourceState(root, commit, {path: _on_disk(root / path) for path in paths})

    @property
    def entry(self) -> Entry:
        """As a submodule."""
        return Entry(SUBMODULE_MODE, self.commit)

    def entries(self, objects: Path) -> dict[str, Entry]:
        """`objects` is a repository that has the commit."""
        found = entries(objects, self.commit)
        for edited, edit in self.edits.items():
            if edit is None:
                found.pop(edited, None)
            else:
                found[edited] = edit if isinstance(edit, Entry) else edit.entry
        return found

    def submodules(self, objects: Path) -> dict[str, SourceState | None]:
        """None for those that the clone has not initialised."""
        return self._submodules_among(self.entries(objects), objects)

    def _submodules_among(self, listed: Mapping[str, Entry], objects: Path) -> dict[str, SourceState | None]:
        found: dict[str, SourceState | None] = {}
        for path, entry in listed.items():
            if isinstance(edit := self.edits.get(path), SourceState):
                found[path] = edit
            elif entry.mode == SUBMODULE_MODE:
                repository = next(self._repositories_of(path, objects), None)
                found[path] = SourceState(repository, entry.id) if repository else None
        return found

    def ids(self) -> dict[str, str]:
        """A name for the content of each path. It stays the same when uncommitted work is committed."""
        listed = self.entries(self.repository)
        ids = {path: f"{entry.mode} {entry.id}" for path, entry in listed.items()}
        for path, submodule in self._submodules_among(listed, self.repository).items():
            ids[path] = submodule._id() if submodule else f"{ids[path]}, not initialised"
        return ids

    def _id(self) -> str:
        names = [self.commit]
        for path, edit in sorted(self.edits.items()):
            content = edit.entry if isinstance(edit, UncommittedFile) else edit
            names += [path, content._id() if isinstance(content, SourceState) else str(content)]
        return " ".join(names)

    def _repositories_of(self, path: str, objects: Path) -> Iterator[Path]:
        """git keeps a submodule's repository when its folder goes, as on a branch that has removed it."""
        if (self.repository / path / ".git").exists():
            yield self.repository / path
        settings = ("config", "--blob", f"{self.commit}:.gitmodules", "-z", "--get-regexp", r"\.path$")
        for setting in ask(objects, *settings).split("\0"):
            key, _, value = setting.partition("\n")
            name = key.removeprefix("submodule.").removesuffix(".path")
            if value == path and ".." not in name.split("/"):
                kept = self.repository / ask(self.repository, "rev-parse", "--git-common-dir") / "modules"
                if (kept / name / "HEAD").is_file():
                    yield kept / name


def _on_disk(path: Path) -> UncommittedFile | SourceState | None:
    if path.is_symlink():
        return UncommittedFile("120000", os.fsencode(path.readlink()))
    if path.is_file():
        return UncommittedFile("100755" if path.stat().st_mode & 0o100 else "100644", path.read_bytes())
    if not (path / ".git").exists():
        return None
    listed = git(
        path, "-c", "diff.autoRefreshIndex=false", "diff", "-z", "--name-only", "--no-renames", "HEAD"
    )
    listed += git(path, "ls-files", "-z", "--others", "--exclude-standard")
    edited = (os.fsdecode(name).rstrip("/") for name in listed.split(b"\0") if name)
    state = SourceState.of_working_tree(path, ask(path, "rev-parse", "HEAD"), edited)
    # Without refreshing its index, which we may not write, git also lists files that were only touched.
    committed = entries(path, state.commit)
    edits = {
        name: edit
        for name, edit in state.edits.items()
        if not (isinstance(edit, UncommittedFile) and edit.entry == committed.get(name))
    }
    return SourceState(path, state.commit, edits)
