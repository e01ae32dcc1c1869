"""A torch module, against eager torch."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from harness import tensors
from harness.adapters import Adapter
from harness.blame import Stages, first_lines
from harness.case_settings import CaseSettings
from harness.cases import Api, Frozen
from harness.judging.randomness import Randomness
from harness.judging.torch import randomness
from harness.judging.torch.arbiter import TorchArbiter
from harness.kinds.torch import importers, torch_case
from harness.results import Stage
from harness.subject import NoReferenceError, Subject
from harness.tensors import Array, Outputs

# Folding these gives the same bits on every machine.
_MOVES = frozenset(
    """get tensor zeros ones full empty view reshape flatten squeeze unsqueeze t transpose permute expand
    contiguous clone detach cat stack getitem""".split()
)


class TorchSubject(Subject):
    """A torch module under test. Each use thaws it anew, as a run may change its buffers and inputs."""

    def __init__(self, case: Frozen) -> None:
        self._case = case

    def to_tvm(self, adapter: Adapter, stages: Stages) -> Any:
        inputs = self.inputs(0)
        arguments = torch_case.to_torch(list(inputs.values()))
        if adapter.api is Api.RELAY:
            with stages.of_torch(), torch.no_grad():
                traced = importers.trace(self._of_tensors(), arguments)
            with stages.of_tvm(Stage.IMPORT):
                return importers.to_relay(traced, inputs)
        settings = CaseSettings.of(self._case)
        if settings.from_fx:
            with stages.of_torch(), torch.no_grad():
                graph = importers.fx_trace(self._of_tensors())
            with stages.of_tvm(Stage.IMPORT), torch.no_grad():
                return importers.fx_to_relax(graph, inputs, settings.keep_params_in_input)
        importers.list_operators_once()
        with stages.of_torch(), torch.no_grad():
            program = importers.export(self._of_tensors(), arguments, settings.dynamic_shapes)
        with stages.of_tvm(Stage.IMPORT):
            return importers.to_relax(program, settings.keep_params_in_input)

    def needs_own_compiler(self, adapter: Adapter) -> bool:
        if not adapter.folds_constants:
            return False
        arguments = torch_case.to_torch(self._arguments(0))
        variable = {id(leaf): leaf for leaf in tensors.flatten(arguments)}
        folded = []

        class Tracker(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
            def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
                result = func(*args, **kwargs or {})
                made = {id(leaf): leaf for leaf in tensors.flatten(result) if torch.is_tensor(leaf)}
                operands = [leaf for leaf in tensors.flatten([args, kwargs]) if torch.is_tensor(leaf)]
                if any(id(leaf) in variable for leaf in operands):
                    variable.update(made)
                elif made and func.__name__.strip("_") not in _MOVES:
                    folded.append(func)
                return result

        with suppress(BaseException):  # a model that torch refuses is reported by the stage that meets it
            model = torch_case.thaw(self._case)
            with torch.no_grad(), Tracker():
                model(*arguments)
        return bool(folded)

    def inputs(self, data_set: int) -> dict[str, Array]:
        arrays = [leaf for leaf in tree_flatten(self._arguments(data_set))[0] if isinstance(leaf, np.ndarray)]
        return {f"input{index}": array for index, array in enumerate(arrays)}

    def reference(self, data_set: int) -> tuple[str, Outputs]:
        arguments = torch_case.to_torch(self._arguments(data_set))
        try:
            with torch.no_grad():
                returned = torch_case.to_numpy(torch_case.thaw(self._case)(*arguments))
        except BaseException as error:
            raise NoReferenceError(f"torch refused the model: {first_lines(error)}") from error
        return "torch", tensors.outputs_of(returned)

    def run_reference(self, inputs: dict[str, Array]) -> Any:
        with torch.no_grad():
            return torch_case.to_numpy(self._of_tensors()(*torch_case.to_torch(list(inputs.values()))))

    def randomness(self, data_set: int, count: int) -> list[Randomness]:
        return randomness.of_outputs(torch_case.thaw(self._case), self._arguments(data_set), count)

    def arbiter(self, data_set: int, announce: Callable[[], None]) -> TorchArbiter:
        return TorchArbiter(torch_case.thaw(self._case), self._arguments(data_set), announce=announce)

    def _arguments(self, data_set: int) -> list[Any]:
        return list(tensors.decode(self._case.data_sets[data_set].inputs))

    def _of_tensors(self) -> Any:
        return of_tensors(torch_case.thaw(self._case), self._arguments(0))


def of_tensors(model: Any, arguments: list[Any]) -> Any:
    """The module as a function of its tensors alone, which is all that TVM can be handed."""
    if all(isinstance(argument, np.ndarray) for argument in arguments):
        return model
    leaves, nesting = tree_flatten(arguments)
    places = [index for index, leaf in enumerate(leaves) if isinstance(leaf, np.ndarray)]

    class Bound(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.inner = model

        def forward(self, *given: Any) -> Any:
            filled = dict(enumerate(leaves)) | dict(zip(places, given, strict=True))
            return self.inner(*tree_unflatten(list(filled.values()), nesting))

    return Bound().eval()
