"""What every kind of case provides. Standard library only."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from harness.case_settings import CaseSettings
from harness.cases import Api, CaseError, Draft, Family, Files, Frozen, Recipe
from harness.kinds.graph import Graph, Inspector
from harness.kinds.reproducer import Reproducer
from harness.protocol import Library, Settings
from harness.results import BuildName, Result, Stage

if TYPE_CHECKING:
    from harness.adapters import Adapter
    from harness.blame import Stages
    from harness.casefiles.discovery import CaseFile, Folder
    from harness.kinds.variations import Random

# shared: a case is only data, and may follow others in a process.
# fork: it holds code, so one that is not built in has a process to itself.
# exec: the kind itself gives each case a process of its own.
Isolation = Literal["shared", "fork", "exec"]


@dataclass(frozen=True)
class Context:
    """The environment of one request in a cell: TVM's adapter, the settings and the stage tracker."""

    adapter: Adapter
    settings: Settings
    stages: Stages
    library: Library | None = None  # in cross mode, the case as another cell compiled it
    lost: dict[Stage, str] = field(default_factory=dict)  # the references that killed an earlier try, and how
    build: BuildName | None = None  # of a case that has a schedule, once its traces have been found


@dataclass(frozen=True)
class Stacks:
    """The stacks in which a draft can be frozen, by their names."""

    usual: str
    selected: Sequence[str]  # those of the run's cells, which have to be built anyway
    apis: dict[str, Api]  # of all, the newest first


class Kind(Protocol):
    """A kind of case: how its files are found, read, run and taken apart.

    A kind's module imports only the standard library at its top: the host and every cell load them all.
    A class that inherits from this one gets the defaults.
    """

    name: str
    forms: str  # what a user may give, for messages
    family: Family = Family.OPERATORS
    layers: tuple[str, ...] = ()  # the optional layers that each of its cases needs
    libraries: tuple[str, ...] = ()  # the slow imports of `load` that can come before TVM's
    apis: frozenset[Api] = frozenset(Api)  # in a cell that has another, its cases are not planned
    isolation: Isolation = "shared"
    crosses: bool = False  # whether it has `compile`, for cross mode
    schedulable: bool = False  # whether it has `find_schedule`, and `compile` for a case with a schedule
    has_variants: bool = False  # whether it has `variants`, for the guard
    settings: frozenset[str] = frozenset()  # the fields of CaseSettings that it has a use for
    frontend: str = ""  # a pattern for the paths in the tvm package that only its cases run
    takes_data: bool = False  # whether, though it is Python, it takes data files as a model does
    imported: bool = True  # by a frontend of the cell's API, so that Relax's settings rule out Relay cells
    cost: float = 0.1  # rough seconds for a case, natively

    # On the host, which never runs a user's code.

    def claims(self, file: Path, folder: Folder | None) -> bool:
        """Whether a file is a case. `folder` is the one in which it was found, or None if it was named."""

    def parts(self, model: Path) -> Collection[Path]:
        """The other files that a model consists of, such as its weights. They are not taken for its data."""
        return ()

    def open_dimensions(self, case: CaseFile) -> Sequence[str]:
        """The symbolic dimensions to which `read` can give the file's `sizes`. Raises CaseError."""
        return ()

    def read(self, case: CaseFile) -> Frozen | Draft:
        """A draft where only a cell can finish the case. Raises CaseError."""

    def freeze(self, draft: Draft, stacks: Stacks, collect_in: Callable[[str], Frozen]) -> Frozen:
        """A draft's only case. `collect_in` has a stack's cell make it, so that a kind can try several."""
        return collect_in(stacks.usual)

    def check_settings(self, case: Frozen, settings: CaseSettings) -> None:
        """Raises CaseError where they do not fit the case."""
        return

    def output_names(self, case: Frozen) -> Sequence[str]:
        """Where a model has names for them."""
        return ()

    def models(self, case: Frozen) -> Sequence[Frozen]:
        """What the judge compares: a model itself, the models captured from a script, nothing of a test."""
        return ()

    def with_verdict(self, case: Frozen, result: Result, model: int, judged: Result) -> Result:
        """The case's result, now that a closer look has found one of its `models` to be wrong."""
        return judged

    def graph(self, case: Frozen, cell: Inspector) -> Graph:
        """A model with one data set as nodes, for judging, locating and reducing. Raises CaseError."""
        raise CaseError(f"a {self.name} case cannot be cut into nodes")

    def files(self, case: Frozen) -> Files:
        """The case's own files with its weights and data, as `--case` takes them. The first is the case."""
        return {}

    def reproducer(self, case: Frozen, result: Result, api: Api) -> Reproducer | None:
        """The kind's share of a stand-alone script that fails as `result` did, or None if it has none.

        A share is files, and Python text that imports the kind's own functions as usual. Their source, and
        that of all they use from `harness`, is copied into the script, so they should take plain values,
        and not a Frozen or a Context. What the script does not call is left out. A model's share is:

            code = f'''
                from harness.kinds.toy import importers, runtime

                def to_tvm(inputs):
                    return importers.to_{api}(HERE / "model.toy")

                def reference(inputs):
                    return runtime.run(HERE / "model.toy", inputs)
            '''
            return ModelSteps("Toy", code, {"model.toy": case.model})

        That of a case which is itself a script is `Program.of_script(name, case.model)`. The inputs, the
        case's bundle, the requirements and the bug report are added for every kind.
        """
        return None

    # In a cell.

    def load(self, context: Context) -> None:
        """Import and warm what its cases need, once for all the worker's children. Runs no case."""
        return

    def collect(self, draft: Draft, context: Context) -> Iterator[Recipe]:
        """The cases of a draft. The name of an only case is empty. Raises CaseError."""
        raise TypeError(f"{self.name} cases have no drafts")

    def inspect(self, case: Frozen, what: str, context: Context) -> Any:
        """What the host cannot work out itself, as a value for `tensors.encode`. Raises CaseError."""
        raise TypeError(f"a {self.name} case has no {what} to inspect")

    def find_schedule(self, case: Frozen, context: Context) -> BuildName:
        """The traces of a case's schedule, for a cell that is too slow to seek them. Raises StoppedError."""
        raise TypeError(f"a {self.name} case cannot be scheduled")

    def variants(self, case: Frozen, relatives: Sequence[Frozen]) -> Callable[[Random], Frozen]:
        """What draws a case like this one, or raises InvalidDrawError. Its first note describes it."""
        raise TypeError(f"a {self.name} case has no variants")

    def compile(self, case: Frozen, context: Context) -> Library | None:
        """For cross mode: the case compiled for another cell, or None if that cell must do all of it."""
        return None

    def observe(self, case: Frozen, context: Context, *, with_reference: bool) -> bytes | None:
        """What running the case gave, for `judge` in another cell, or None if this cell must judge it.

        Raises StoppedError.
        """
        return None

    def judge(self, case: Frozen, observation: bytes, context: Context) -> Result | None:
        """The verdict on what `observe` gave in another cell, or None if only that cell can reach one."""
        return None

    def keeps_process(self, case: Frozen) -> bool:
        """Whether other cases may follow its wrong answer in a process, though it may have harmed that."""
        return False

    def run(self, case: Frozen, context: Context) -> Result:
        """May raise StoppedError with the result."""
