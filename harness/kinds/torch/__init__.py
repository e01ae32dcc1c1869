"""torch modules, against eager torch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.case_settings import CaseSettings
from harness.casefiles import companions, python_files
from harness.casefiles.discovery import CaseFile, Folder
from harness.cases import Api, Bundle, CaseError, Draft, Files, Frozen, Recipe
from harness.kinds.graph import Graph, Inspector
from harness.kinds.kind import Context, Isolation
from harness.kinds.model import ModelKind
from harness.kinds.reproducer import Reproducer
from harness.kinds.torch import torch_files
from harness.machine import outside_files
from harness.results import Result

if TYPE_CHECKING:
    from harness.subject import Subject

_PROBE = """import torch
class Model(torch.nn.Module):
    def forward(self, a, b):
        return a + b
"""


class TorchKind(ModelKind):
    name = "torch"
    forms = "a case.py with a torch module"
    frontend = r"rela[xy]/frontend/(torch/|pytorch)"
    layers: tuple[str, ...] = ("torch",)
    libraries: tuple[str, ...] = ("torch", "torch._dynamo")
    isolation: Isolation = "fork"
    cost = 0.4
    settings = ModelKind.settings | {"keep_params_in_input", "dynamic_shapes", "from_fx"}

    def claims(self, file: Path, folder: Folder | None) -> bool:
        return torch_files.claims(file, folder)

    def read(self, case: CaseFile) -> Draft:
        source = python_files.read(case.file)
        beside = companions.of_case(case.file, source, case.folder)
        return Draft(self.name, source, Bundle(beside.files), options=beside.options)

    def graph(self, case: Frozen, cell: Inspector) -> Graph:
        from harness.kinds.torch import torch_form

        return torch_form.graph_of(case, cell)

    def files(self, case: Frozen) -> Files:
        from harness.kinds.torch import torch_form

        return torch_form.files_of(case)

    def reproducer(self, case: Frozen, result: Result, api: Api) -> Reproducer:
        from harness.kinds.torch import reproducer

        return reproducer.steps(case, api)

    def collect(self, draft: Draft, context: Context) -> Iterator[Recipe]:
        from harness.kinds.torch import torch_case

        def freeze() -> Frozen:
            # The model runs only to name its operators. If that kills the process, it is a case all the same.
            operators = ["unknown"] if context.lost else []
            with outside_files.watching() as outside:
                case = torch_case.freeze(draft.source, None, operators, context.stages.enter)
            return replace(case, options=draft.options | outside.as_options())

        yield "", freeze

    def check_settings(self, case: Frozen, settings: CaseSettings) -> None:
        from harness import tensors

        arguments = tensors.decode(case.data_sets[0].inputs)
        ranks = [leaf.ndim for leaf in tensors.flatten(arguments) if hasattr(leaf, "ndim")]
        if settings.from_fx and not all(hasattr(argument, "ndim") for argument in arguments):
            raise CaseError("from_fx takes only tensors. Write the other arguments into the model.")
        if settings.dynamic_shapes and len(settings.dynamic_shapes) != len(ranks):
            raise CaseError(
                f"dynamic_shapes needs one table for each of the {len(ranks)} tensor inputs. "
                "Give {} for a fixed one."
            )
        for rank, axes in zip(ranks, settings.dynamic_shapes, strict=False):
            if beyond := [axis for axis in axes if int(axis) >= rank]:
                raise CaseError(
                    f"dynamic_shapes names axis {beyond[0]} of an input of rank {rank}. Count from 0."
                )

    def inspect(self, case: Frozen, what: str, context: Context) -> Any:
        """For `calls`, the torch functions that the module calls."""
        from harness.kinds.torch.calls import list_calls

        return list_calls(case) if what == "calls" else super().inspect(case, what, context)

    def subject(self, case: Frozen) -> Subject:
        from harness.kinds.torch.subject import TorchSubject

        return TorchSubject(case)

    def probe(self) -> Frozen:
        import numpy as np

        from harness.kinds.torch import torch_case

        return torch_case.freeze(_PROBE, list(np.arange(12, dtype=np.float32).reshape(2, 2, 3)), ["add"])


TORCH = TorchKind()
