"""Relax and TIR modules in TVMScript, against their own `reference()` or their plainest build."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from harness.casefiles.discovery import CaseFile, Folder
from harness.cases import Api, Draft, Files, Frozen, Recipe
from harness.kinds.kind import Context, Isolation, Kind, Stacks
from harness.kinds.reproducer import Reproducer
from harness.kinds.tvmscript import module_case, module_files
from harness.machine import outside_files
from harness.protocol import Library
from harness.results import BuildName, Result


class TvmScriptKind(Kind):
    """The kind of Relax and TIR modules that are written in TVMScript."""

    name = module_case.KIND
    forms = "a .py with a TVMScript module"
    isolation: Isolation = "fork"
    settings = frozenset({"passes", "must_change", "threads"})
    schedulable = True
    takes_data = True
    imported = False
    cost = 0.6

    def claims(self, file: Path, folder: Folder | None) -> bool:
        return module_files.claims(file, folder)

    def read(self, case: CaseFile) -> Draft:
        return module_files.read(case)

    def freeze(self, draft: Draft, stacks: Stacks, collect_in: Callable[[str], Frozen]) -> Frozen:
        """In the first stack whose TVM can parse it."""
        for stack in dict.fromkeys([stacks.usual, *stacks.selected]):
            if module_case.UNPARSED not in (case := collect_in(stack)).options:
                break
        return case

    def files(self, case: Frozen) -> Files:
        return {"case.py": case.model}

    def reproducer(self, case: Frozen, result: Result, api: Api) -> Reproducer:
        return module_case.steps(case, result)

    def load(self, context: Context) -> None:
        """A crash ends a child, and in a hunt its successors would each import all this again."""
        with suppress(Exception):  # the case that needs it meets that again, and blames TVM
            from harness.kinds.tvmscript import generated  # noqa: F401

    def collect(self, draft: Draft, context: Context) -> Iterator[Recipe]:
        from harness.kinds.tvmscript import freezing

        def freeze() -> Frozen:
            with outside_files.watching() as outside:
                case = freezing.of_draft(draft, context)
            return replace(case, options=case.options | outside.as_options())

        yield "", freeze

    def find_schedule(self, case: Frozen, context: Context) -> BuildName:
        return _runner_of(case).find_schedule(case, context)

    def compile(self, case: Frozen, context: Context) -> Library | None:
        return _runner_of(case).for_another_cell(case, context)

    def keeps_process(self, case: Frozen) -> bool:
        """A hunt meets hundreds of wrong answers, each of which costs less than a new process under QEMU."""
        return module_case.GENERATED in case.options

    def run(self, case: Frozen, context: Context) -> Result:
        return _runner_of(case).run(case, context)


class _Runner(Protocol):
    def find_schedule(self, case: Frozen, context: Context) -> BuildName: ...

    def for_another_cell(self, case: Frozen, context: Context) -> Library | None: ...

    def run(self, case: Frozen, context: Context) -> Result: ...


def _runner_of(case: Frozen) -> _Runner:
    if module_case.GENERATED in case.options:
        from harness.kinds.tvmscript import generated

        return generated
    from harness.kinds.tvmscript import comparison

    return comparison


TVMSCRIPT = TvmScriptKind()
