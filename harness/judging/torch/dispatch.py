"""Runs a torch module as it is, while an observer sees each of its ATen operators."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from harness import tensors
from harness.judging.arbiter import attempting
from harness.judging.rules import OperatorRule
from harness.judging.torch import rules as torch_rules
from harness.judging.torch.arrays import to_torch


class AtenCall:
    """One call of an ATen operator."""

    def __init__(self, operator: Any, args: Any, kwargs: Any) -> None:
        self.operator, self.args, self.kwargs = operator, args, kwargs
        self.name: str = operator.overloadpacket.__name__
        self.tensors = tensors_in((args, kwargs))

    @cached_property
    def rule(self) -> OperatorRule:
        names = [argument.name for argument in self.operator._schema.arguments]
        arguments = dict(zip(names, self.args, strict=False)) | self.kwargs
        return torch_rules.rule(self.name, arguments, is_aten=self.operator.namespace == "aten")

    def run(self) -> Any:
        with attempting(self.name):
            return self.operator(*self.args, **self.kwargs)

    def arguments_with(self, others: Iterable[Any]) -> Any:
        """Its `args` and `kwargs`, with other tensors in the places of its own."""
        remaining = iter(others)
        return tree_map_only(torch.Tensor, lambda _: next(remaining), (self.args, self.kwargs))

    def casts(self, result: Any) -> bool:
        return self.name in ("_to_copy", "copy_") and self.tensors[-1].dtype != result.dtype


class Observer(TorchDispatchMode):  # type: ignore[misc]
    """A dispatch mode that sees every operator but views. A fault of ours never passes as the module's."""

    _fault: Exception | None = None

    def run(self, module: Any, arguments: Sequence[Any]) -> list[Any]:
        """The module's outputs as a flat list. Raises NoArbiter."""
        given = to_torch(arguments)
        try:
            with attempting("the module"), torch.no_grad(), self:
                return tensors.flatten(module(*given))
        finally:
            if self._fault is not None:
                raise self._fault

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operator.is_view or torch.Tag.inplace_view in operator.tags:
            return operator(*args, **kwargs or {})
        try:
            return self.observe(AtenCall(operator, args, kwargs or {}))
        except Exception as error:
            self._fault = error
            raise

    def observe(self, call: AtenCall) -> Any:
        raise NotImplementedError


def tensors_in(nested: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(nested) if torch.is_tensor(leaf)]
