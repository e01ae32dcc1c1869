"""A change whose two sides are each built from their own sources, by the user's command."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum

from matrix.cells.cell import Cell, this_arch
from matrix.config import Arch
from matrix.host.git import SUBMODULE_MODE, Entry
from matrix.sources import Tree
from matrix.sources.builds import cache
from matrix.sources.builds.cache import BuildError, Builds
from matrix.sources.builds.command import BuildCommand
from matrix.sources.builds.saved import SavedBuild
from matrix.sources.builds.state import SourceState
from matrix.sources.tree import layout, snapshot
from matrix.sources.tree.placing import Placement
from matrix.sources.tree.source import PACKAGE, Libraries
from matrix.verify.change import scope, submodules
from matrix.verify.change.checkout import Difference
from matrix.verify.change.diffs import FileDiff
from matrix.verify.change.doubt import Doubt
from matrix.verify.change.forms import CellPair, Identity, ProposedChange
from matrix.workspace import Workspace
from reports.folder import build_log
from reports.text.wording import listing

ADD_AN_ARCHITECTURE = "Add --build-arch aarch64, if your command can cross-compile."
_ARM_MACRO = re.compile(rb"\b__(aarch64__|ARM_)")


class Side(StrEnum):
    """One of the two revisions of a verification."""

    BASE = "base"
    CHANGE = "change"


class SideDoesNotBuildError(Exception):
    """The build of one side has failed, so nothing can be run."""

    def __init__(self, side: Side, arch: Arch, cause: BuildError) -> None:
        super().__init__(f"The {side}'s build for {arch} {cause} Its log is {build_log(side, arch)}.")
        self.side = side
        self.log = cause.log


class BuiltChange(ProposedChange):
    """Nothing is built until `sides` is called, so that bad input is refused first."""

    def __init__(
        self,
        difference: Difference,
        tests: Sequence[str],
        command: BuildCommand,
        other_arches: Sequence[Arch],
    ) -> None:
        """`tests` are the changed files that the verification runs."""
        parts = scope.for_tree(difference.files, difference.source, may_be_empty=True)
        self._clone, self._command = difference.before.root, command
        self._arches = list(dict.fromkeys([this_arch(), *other_arches]))
        self._states = {
            Side.BASE: SourceState(self._clone, difference.before.commit),
            Side.CHANGE: _after(difference),
        }
        self._packages = {Side.BASE: difference.before.package(), Side.CHANGE: difference.after.package()}
        self._compiled = cache.differing(*(cache.compiled_ids(self._states[side], command) for side in Side))
        self._placement = Placement(
            self._arches, layout.api_of(self._packages[Side.CHANGE]), ADD_AN_ARCHITECTURE
        )
        files = tuple(dict.fromkeys((*parts.package, *parts.compiled, *self._compiled, *tests)))
        left_out = tuple(path for path in parts.left_out if path not in files)
        sha256 = hashlib.sha256(difference.content).hexdigest()
        self._identity = Identity("checkout", difference.description, sha256, files, left_out)
        self._files = difference.files
        self._with_code_for_arm = with_code_for_arm(difference, parts.compiled)
        self._built: dict[tuple[Side, Arch], SavedBuild] = {}
        self._trees: dict[tuple[str, Arch], tuple[Tree, Tree]] = {}  # by stack
        self._logs: dict[str, str] = {}
        self._caveats: dict[str, None] = {}

    @property
    def identity(self) -> Identity:
        return self._identity

    def stack(self, workspace: Workspace) -> str:
        return self._placement.nearest_stack(workspace.config)

    def usable(self, workspace: Workspace, cells: Sequence[Cell], patterns: Sequence[str]) -> list[Cell]:
        fitting = self._placement.fitting(workspace, cells, patterns)
        self._placement.announce(workspace, fitting)
        return fitting

    def sides(self, workspace: Workspace, cell: Cell) -> CellPair:
        """Raises SideDoesNotBuildError."""
        workspace.require_confinement(cell.arch, f"the changed TVM of {cell.id}")
        before, after = self._trees_for(workspace, cell)
        self._caveats |= dict.fromkeys(self._circumstances(cell, before, after))
        return self._placement.placed(cell, before), self._placement.placed(cell, after)

    def doubts(self, workspace: Workspace, cell: Cell) -> Sequence[Doubt]:
        before, after = self._trees_for(workspace, cell)
        found = [*self._submodules_left_out(), *self._other_toolchain(before.build, after.build)]
        if cell.arch not in self._arches and (runtime := self._changed_runtime(before.build, after.build)):
            cause = (
                f"{cell.id} has the released runtime, which lacks the change to {listing(runtime, limit=3)}."
            )
            found.append(Doubt(cause, ADD_AN_ARCHITECTURE))
        elif cell.arch not in self._arches and self._with_code_for_arm:
            paths = listing(self._with_code_for_arm, limit=3)
            cause = f"{paths} has code that is compiled only for AArch64, and nothing was built for that."
            found.append(Doubt(cause, ADD_AN_ARCHITECTURE))
        return [replace(doubt, cell=cell.id) for doubt in found]

    def caveats(self) -> Sequence[str]:
        return list(self._caveats)

    def file_diffs(self) -> Sequence[FileDiff]:
        return self._files

    def logs(self) -> Mapping[str, str]:
        return self._logs

    def _trees_for(self, workspace: Workspace, cell: Cell) -> tuple[Tree, Tree]:
        arch = self._placement.serving_arch(cell)
        if not self._built:
            self._build_all(Builds(workspace, self._clone, self._command))
        if (cell.stack_name, arch) not in self._trees:
            before, after = (
                snapshot.take(workspace, self._built[side, arch].tree(self._packages[side]), cell)
                for side in Side
            )
            before = replace(before, title="the base, built from its sources", on_trial=False)
            after = replace(after, title="the change, built from its sources")
            self._trees[cell.stack_name, arch] = before, after.as_edits_of(before)
        return self._trees[cell.stack_name, arch]

    def _build_all(self, builds: Builds) -> None:
        for arch in self._arches:
            try:
                self._built[Side.BASE, arch] = self._build(builds, Side.BASE, arch)
                self._built[Side.CHANGE, arch] = self._build_change(builds, arch)
            except BuildError as error:
                raise self._failure(Side.BASE, arch, error) from None

    def _build_change(self, builds: Builds, arch: Arch) -> SavedBuild:
        """A BuildError is the base's."""
        if not self._compiled:
            return self._built[Side.BASE, arch]
        try:
            return self._build(builds, Side.CHANGE, arch)
        except BuildError as error:
            failure = self._failure(Side.CHANGE, arch, error)
            if not error.command_is_proven:  # the base came from the cache, so this machine may be at fault
                builds.try_again(self._states[Side.BASE], arch, "the base, to see whether it builds here,")
            raise failure from None

    def _build(self, builds: Builds, side: Side, arch: Arch) -> SavedBuild:
        build = builds.of(self._states[side], arch, f"the {side}")
        self._logs[build_log(side, arch)] = build.log
        return build

    def _failure(self, side: Side, arch: Arch, error: BuildError) -> SideDoesNotBuildError:
        self._logs[build_log(side, arch)] = error.log
        return SideDoesNotBuildError(side, arch, error)

    def _submodules_left_out(self) -> Iterator[Doubt]:
        found = self._states[Side.CHANGE].submodules(self._clone)
        if absent := [path for path in self._compiled if path in found and not found[path]]:
            yield Doubt(
                f"The change moves {listing(absent)}, which the clone has not initialised.",
                "Run `git submodule update --init --recursive` there, so that the builds have it.",
            )

    def _other_toolchain(self, before: Libraries, after: Libraries) -> Iterator[Doubt]:
        """One side may have been built long before the other."""
        changes_the_build = any(not path.startswith(layout.SOURCE_FOLDERS) for path in self._compiled)
        names = sorted({copy.name for copy in set(before.system) ^ set(after.system)})
        if any("LLVM" in name for name in names) and not changes_the_build:
            yield Doubt(
                "The two sides were linked with different builds of LLVM.",
                "Remove the older with `tvm-matrix clean --builds`.",
            )

    def _changed_runtime(self, before: Libraries, after: Libraries) -> list[str]:
        """Much of the runtime's C++ is for devices, and in no library that is built here."""
        paths = [path for path in self._identity.files if layout.is_of_the_runtime(path)]
        differing = {copy.name for copy in set(before.libraries) ^ set(after.libraries)}
        is_compiled_in = bool(differing - {f"lib/{layout.COMPILER}"})
        return [path for path in paths if is_compiled_in or path.startswith(PACKAGE)]

    def _circumstances(self, cell: Cell, before: Tree, after: Tree) -> Iterator[str]:
        if not self._compiled:
            yield "Both sides ran on one build of the base's sources, as no compiled file has changed."
        elif before.build == after.build:
            yield (
                f"Both sides were built, and have the same libraries: the change to "
                f"{listing(self._compiled, limit=3)} makes no difference to what this command compiles."
            )
        else:
            yield "Each side was built from its own sources."
        if cell.arch not in self._arches:
            yield (
                f"Nothing was built for AArch64, so {cell.id} can run no test or script. It can run only "
                f"models, which are compiled on x86-64, on the released runtime of TVM {cell.stack.version}."
            )


def with_code_for_arm(difference: Difference, compiled: Sequence[str]) -> list[str]:
    """The changed C++ files that ask the preprocessor for the architecture."""
    paths = [path for path in compiled if path.endswith((".cc", ".h"))]
    sides = [revision.files(*paths) for revision in (difference.before, difference.after) if paths]
    return [path for path in paths if any(_ARM_MACRO.search(side.get(path, b"")) for side in sides)]


def _after(difference: Difference) -> SourceState:
    root = difference.after.root
    if difference.after.commit:
        return SourceState(root, difference.after.commit)
    paths = {path for file in difference.files for path in file.paths}
    pinned = {
        path: Entry(SUBMODULE_MODE, commit)
        for path, commit in submodules.unchanged(root).items()
        if path in paths
    }
    on_disk = SourceState.of_working_tree(root, difference.before.commit, paths - pinned.keys())
    return replace(on_disk, edits={**on_disk.edits, **pinned})
