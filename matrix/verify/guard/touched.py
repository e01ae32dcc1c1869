"""What a change touches in one stack, and the cells in which that can be traced."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from matrix.cells import selection
from matrix.cells.cell import Cell
from matrix.config import Profile
from matrix.sources import release
from matrix.verify.change import scope
from matrix.verify.change.diffs import FileDiff
from matrix.verify.change.forms import CellPair
from matrix.verify.change.scope import Place
from matrix.verify.guard import neighbourhood
from matrix.verify.guard.built_in import depth_for
from matrix.verify.guard.index import View
from matrix.verify.guard.sites import ChangedFile
from matrix.workspace import Workspace

_OF_THE_MACHINE = re.compile(
    rb"(import|from) platform\b|[\"']platform[\"']|platform\.\w+\(|uname|sysconfig|cpuinfo|longdouble"
    rb"|get_system_|detect_target"
)


class TouchedCode:
    """The files that a change alters in one stack."""

    def __init__(
        self, workspace: Workspace, cells: Sequence[CellPair], paths: Sequence[str], diffs: Sequence[FileDiff]
    ) -> None:
        """`paths` are the changed files, as TVM's repository has them. The `diffs` are of some of those."""
        self.operators = neighbourhood.defined_in(diffs)
        self._workspace = workspace
        self.cells = cells
        self.paths = paths
        self.native = self._native()
        same_libraries = all(after.tvm.has_the_libraries_of(before.tvm) for before, after in cells)
        compiled_paths = [path for path in paths if scope.place(path) is Place.COMPILED]
        self.compiled_paths = [] if same_libraries else compiled_paths
        before, after = self.native
        files = (self._read(scope.in_package(path)) for path in paths if scope.place(path) is Place.PACKAGE)
        self.files = [file for file in files if file.before != file.after]
        self.traceable = self.is_native(before)  # an index would take ten times as long under emulation
        # A wheel does not say what is changed in it.
        self.compiled = bool(self.compiled_paths) or not (same_libraries or before == after or self.files)

    def is_native(self, cell: Cell) -> bool:
        return cell.arch == self._workspace.engine(cell.arch).arch

    @property
    def by_operators(self) -> bool:
        """Whether some of the change is beyond tracing."""
        return self.compiled or (bool(self.files) and not self.traceable)

    @property
    def asks_for_the_machine(self) -> bool:
        """Whether a changed file may act by the machine that it runs on, and not only by the target."""
        return any(_OF_THE_MACHINE.search(file.before + file.after) for file in self.files)

    @property
    def for_tests(self) -> list[Cell]:
        """Tests pick their own pipeline and target, so one cell does for them. It is without the change."""
        return [min((before for before, _ in self.cells), key=lambda cell: not self.is_native(cell))]

    @property
    def fused(self) -> list[CellPair]:
        """The selected cells with the fusing pipeline, unless some are among them."""
        if any(before.profile.pipeline == "fused" for before, _ in self.cells):
            return []
        plain = [pair for pair in self.cells if not pair[0].profile_name]
        return [twin for pair in plain for twin in self._fusing(pair)]

    @property
    def other_views(self) -> list[CellPair]:
        """Those in which a model may take another way through TVM than in the native one."""
        others = [
            *self._fusing(self.native),
            *(pair for pair in self.cells if pair[0].profile.pipeline != "fused"),
        ]
        cheap = [pair for pair in others if self.is_native(pair[0]) or pair[0].tvm.for_compiling()]
        return [pair for pair in cheap if pair != self.native]

    def views_after(self) -> list[View]:
        """Where the changed lines may run. The first is native."""
        after = self.native[1]
        if all(depth_for(file.path, after.stack.api) == "legalise" for file in self.files):
            return [View(after, "legalise")]
        return [View(cell, "run") for _, cell in (self.native, *self.other_views)]

    def with_profile(self, pair: CellPair, profile: str) -> list[CellPair]:
        """The same two cells with a profile, if the configuration has such a cell."""
        before, after = pair
        declared = selection.declared(self._workspace.config)
        return [
            (cell.with_tvm(before.tvm), cell.with_tvm(after.tvm))
            for cell in declared
            if cell.id == f"{before.id}-{profile}"
        ]

    def _read(self, name: str) -> ChangedFile:
        before, after = self.native
        package = release.package(self._workspace.config, self._workspace.store, before)
        return ChangedFile(name, before.tvm.python_file(name, package), after.tvm.python_file(name, package))

    def _native(self) -> CellPair:
        """A plain cell that is not emulated, if there can be one."""
        pair = min(self.cells, key=lambda pair: not self.is_native(pair[0]))
        before, after = (replace(cell, profile_name="", profile=Profile()) for cell in pair)
        if self.is_native(before) or not (before.tvm.for_compiling() and after.tvm.for_compiling()):
            return before, after
        return before.compiler(), after.compiler()

    def _fusing(self, pair: CellPair) -> list[CellPair]:
        before, after = pair
        return [
            (cell.with_tvm(before.tvm), cell.with_tvm(after.tvm))
            for cell in selection.declared(self._workspace.config)
            if (cell.stack_name, cell.arch, cell.profile.pipeline)
            == (before.stack_name, before.arch, "fused")
        ][:1]
