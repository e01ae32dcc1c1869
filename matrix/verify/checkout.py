"""Takes the change in a TVM working tree as a diff. Nothing in the tree or its repository is written."""

from __future__ import annotations

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from matrix.errors import UsageError
from matrix.verify import diffs, scope
from matrix.verify.diffs import FileDiff
from matrix.verify.scope import Place

_APACHE = re.compile(r"^(\S+)\s+\S*[:/]apache/(?:incubator-)?tvm(?:\.git)?/?\s", re.MULTILINE)
# Each of these overrides a setting that would change the diff's form, or run another program to make it.
_DIFF = (
    *("-c", "diff.autoRefreshIndex=false", "-c", "diff.suppressBlankEmpty=false", "diff", "--no-ext-diff"),
    *(
        "--no-textconv",
        "--no-color",
        "--unified=3",
        "--inter-hunk-context=0",
        "--find-renames",
        "--full-index",
    ),
    *("--src-prefix=a/", "--dst-prefix=b/", "--submodule=short", "--ignore-submodules=untracked"),
)


@dataclass(frozen=True)
class Difference:
    files: list[FileDiff]
    content: bytes  # all of the change, for its hash
    description: str


def read(folder: Path, base: str | None) -> Difference:
    """The working tree, with its untracked files, against its merge base with `base` or with upstream."""
    root = _root(folder)
    name, tip = (base, _named(root, base)) if base else _upstream(root)
    fork = _ask(root, "merge-base", "HEAD", tip)
    if not fork:
        raise UsageError(
            f"{folder}: HEAD and {name} have no commit in common. In a shallow clone, run "
            "`git fetch --unshallow`. Or name another base with --base."
        )
    description = f"the working tree at {_ask(root, 'rev-parse', 'HEAD')[:10]}, against {fork[:10]} ({name})"
    content = _git(root, *_DIFF, fork, "--")
    files = diffs.parse(content, f"the diff of {folder}")
    for path in map(os.fsdecode, _git(root, "ls-files", "-z", "--others", "--exclude-standard").split(b"\0")):
        # Models, logs and scripts lie about in a working tree, and are no part of the change.
        if not scope.is_known(path) or "__pycache__" in path:
            continue
        if scope.place(path) is not Place.PACKAGE:
            files.append(FileDiff(None, path))
        elif (root / path).is_symlink():
            files.append(FileDiff(None, path, special="symbolic link"))
        else:
            text = (root / path).read_bytes()
            files.append(diffs.new_file(path, text))
            content += b"\0%s\0%s" % (os.fsencode(path), text)
    if not files:
        raise UsageError(f"{folder}: nothing differs in {description}. Name an earlier commit with --base.")
    return Difference(files, content, description)


def _root(folder: Path) -> Path:
    if not folder.is_dir():
        raise UsageError(f"{folder}: no such folder. Give --checkout a clone of TVM.")
    root = Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel")).rstrip("\n"))
    if not (root / "python" / "tvm").is_dir():
        raise UsageError(
            f"{folder}: its git repository, {root}, has no python/tvm. Give --checkout a clone of TVM."
        )
    return root


def _named(root: Path, base: str) -> str:
    meanings = {_commit(root, f"refs/{kind}/{base}") for kind in ("tags", "heads")} - {""}
    if len(meanings) > 1:
        raise UsageError(f"--base {base!r} is both a tag and a branch. Write tags/{base} or heads/{base}.")
    if commit := _commit(root, base):
        return commit
    raise UsageError(f"--base {base!r} names no commit in {root}. Fetch it, or check the spelling.")


def _upstream(root: Path) -> tuple[str, str]:
    remotes = [*_APACHE.findall(_ask(root, "remote", "-v")), "upstream", "origin"]
    names = [f"remotes/{remote}/{branch}" for remote in remotes for branch in ("main", "HEAD", "master")]
    for name in [*names, "heads/main", "heads/master"]:
        if commit := _commit(root, f"refs/{name}"):
            return name.partition("/")[2], commit
    raise UsageError(f"{root}: found no upstream branch, such as upstream/main. Name the base with --base.")


def _commit(root: Path, name: str) -> str:
    return _ask(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")


def _ask(root: Path, *arguments: str) -> str:
    """git's answer, or nothing if it has none."""
    return _git(root, *arguments, check=False).decode(errors="replace").strip()


def _git(folder: Path, *arguments: str, check: bool = True) -> bytes:
    # A hook or an alias that calls us has these set, for its own repository.
    aimed = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_DIFF_OPTS")
    environment = {name: value for name, value in os.environ.items() if name not in aimed}
    try:
        done = subprocess.run(["git", "-C", folder, *arguments], env=environment, capture_output=True)
    except FileNotFoundError:
        raise UsageError(
            "--checkout needs git, which is not installed. Install it, or use --patch."
        ) from None
    if check and done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise UsageError(f"{folder}: git cannot read it: {said}\nGive --checkout a clone of TVM.")
    return b"" if done.returncode else done.stdout
