"""Tells a change to a submodule from a folder that git has left behind at a pull or a switch of branches."""

from __future__ import annotations

from pathlib import Path

from matrix.host.git import SUBMODULE_MODE, ask, commit_named, entries, git
from matrix.verify.change.revisions import Revision


def unchanged(root: Path) -> dict[str, str]:
    """The submodules that count as the index pins them, whatever their folders hold, with those commits."""
    pinned = _pinned(Revision(root))
    return {path: commit for path, commit in pinned.items() if not _is_changed(root, path, commit)}


def is_left_over(root: Path, untracked: str) -> bool:
    """Whether a path that git does not track is a former submodule, or lies in one."""
    top, *rest = untracked.split("/")
    if top == "3rdparty" and len(rest) > 1:
        return not git(root, "ls-files", "--", f"{top}/{rest[0]}") or untracked.endswith("/")
    return untracked.endswith("/")  # git lists no file of a repository within its own


def at(revision: Revision, path: str) -> Revision | None:
    """A submodule as a revision has it. None if it has none there, or the clone lacks its files."""
    folder, commit = revision.root / path, _pinned(revision, path).get(path)
    if not (commit and _head(folder)):
        return None
    if not revision.commit and _is_changed(revision.root, path, commit):
        return Revision(folder)
    return Revision(folder, commit) if commit_named(folder, commit) else None


def is_at_another_commit(folder: Path, revision: Revision, path: str) -> bool:
    """Whether a folder is a clone that has not checked out the commit which the revision pins."""
    head, commit = _head(folder), _pinned(revision, path).get(path)
    return bool(head and commit) and head != commit


def _is_changed(root: Path, path: str, pinned: str) -> bool:
    """It is if its files are edited, or it was moved to a commit that no commit of the clone pins."""
    folder = root / path
    if not (head := _head(folder)):
        return False
    status = ("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=all")
    if ask(folder, "--no-optional-locks", *status):
        return True
    if head == pinned or not commit_named(folder, pinned):
        return False
    return not ask(root, "log", "--all", "--format=%H", f"--find-object={head}", "--", path)


def _head(folder: Path) -> str:
    return commit_named(folder, "HEAD") if (folder / ".git").exists() else ""


def _pinned(revision: Revision, *paths: str) -> dict[str, str]:
    """The commits of a revision's submodules, by path. Those of a working tree are in its index."""
    listed = entries(revision.root, revision.commit, *paths)
    return {path: entry.id for path, entry in listed.items() if entry.mode == SUBMODULE_MODE}
