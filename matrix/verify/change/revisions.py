"""Reads a git repository. Nothing in it or in its working tree is written."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.cases import Files
from matrix.errors import UsageError
from matrix.host.git import entries, git

PACKAGE = "python/tvm"


@dataclass(frozen=True)
class Revision:
    """A commit of a repository or, where `commit` is empty, its working tree."""

    root: Path
    commit: str = ""

    def files(self, *paths: str) -> Files:
        """The regular files at or below these paths, but for those that git ignores."""
        if not self.commit:
            listed = git(
                self.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths
            )
            found = (self.root / name for name in map(os.fsdecode, listed.split(b"\0")) if name)
            return {
                path.relative_to(self.root).as_posix(): path.read_bytes() for path in found if path.is_file()
            }
        held = entries(self.root, self.commit, *paths)
        blobs = {name: entry.id for name, entry in held.items() if entry.mode.startswith("100")}
        return dict(zip(blobs, self._contents(list(blobs.values())), strict=True))

    def package(self) -> Files:
        """The tvm package, by paths within it."""
        return {name.removeprefix(f"{PACKAGE}/"): data for name, data in self.files(PACKAGE).items()}

    def ignored(self, paths: Sequence[str]) -> list[str]:
        """Those that the working tree's rules keep out of git, whether or not it has them."""
        given = b"\0".join(map(os.fsencode, paths))
        asking = ("--no-literal-pathspecs", "check-ignore", "-z", "--stdin")
        listed = git(self.root, *asking, check=False, given=given)
        return [os.fsdecode(name) for name in listed.split(b"\0") if name]

    def _contents(self, blobs: Sequence[str]) -> list[bytes]:
        stream = io.BytesIO(git(self.root, "cat-file", "--batch", given="\n".join(blobs).encode()))
        contents = []
        for blob in blobs:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise UsageError(f"{self.root} lacks the object {blob}. Fetch {self.commit[:10]} whole.")
            contents.append(stream.read(int(size)))
            stream.readline()
        return contents
