"""Writes a case.py from the calls that a model makes to torch.

The script's own class cannot be carried to another cell: it needs the script, and so that script's TVM.
Nor can its trace, which belongs to one version of torch. The calls are the same in every version.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from harness import tensors
from harness.cases import CaseError, DataSet, Frozen
from harness.kinds.torch import calls, torch_case, torch_form
from harness.kinds.torch.calls import CallRecorder
from harness.tensors import Array

_SOURCE = """import torch
import torch.nn.functional as F
{imports}

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
{tensors}
    def forward(self{inputs}):
{steps}"""


def freeze(function: Callable[..., Any], inputs: Sequence[Array]) -> Frozen:
    """Raises CaseError unless what was written gives the very outputs that the model gave."""
    with torch.inference_mode(False):  # in which torch does not count the writes to a tensor
        return _freeze(function, inputs)


def _freeze(function: Callable[..., Any], inputs: Sequence[Array]) -> Frozen:
    arguments = torch_case.to_torch(list(inputs))
    recorder = CallRecorder()
    names = [recorder.name(tensor, "x") for tensor in arguments]
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        before = torch.get_rng_state()
        with recorder:
            returned = function(*arguments)
        if not torch.equal(before, torch.get_rng_state()):
            raise CaseError("the model draws random numbers, so its outputs cannot be compared")
        outputs = tensors.flatten(returned)
        state = {name: recorder.constants[name] for name in _weights(recorder, outputs)}
        source = _source(recorder, names, list(state), returned)
        namespace: dict[str, Any] = {}
        exec(source, namespace)
        copy = namespace["Model"]()
        copy.load_state_dict(torch_case.to_torch(state))
        again = tensors.flatten(copy(*torch_case.to_torch(list(inputs))))
    if _fingerprint(again) != _fingerprint(outputs):
        raise CaseError("the model's calls to torch do not add up to its outputs")
    data_set = DataSet(tensors.encode(list(inputs)))
    operators = tuple(dict.fromkeys(call["operator"] for call in recorder.calls if call["function"]))
    return Frozen("torch", source.encode(), (data_set,), operators, state=tensors.encode(state))


def _fingerprint(outputs: list[Any]) -> str:
    return tensors.fingerprint([tensors.outputs_of(torch_case.to_numpy(outputs))])


def _weights(recorder: CallRecorder, outputs: list[Any]) -> list[str]:
    """The names of the constants that are used. One whose shape was only looked at is left out."""
    used = {name for call in recorder.calls for name in call["inputs"]}
    used |= {recorder.read(leaf) for leaf in outputs if torch.is_tensor(leaf)}
    return [name for name in recorder.constants if name in used]


def _source(recorder: CallRecorder, inputs: list[str], weights: list[str], returned: Any) -> str:
    spelled = {name: f"self.{name}" for name in weights}

    def written(leaf: Any) -> str:
        if not torch.is_tensor(leaf):
            return calls.literal(leaf).format()
        name = recorder.read(leaf)
        return spelled.get(name, name)

    results = ", ".join(map(written, tensors.flatten(returned)))
    steps = torch_form.statements_of(recorder.calls, spelled)
    steps.append(f"return {results}" if torch.is_tensor(returned) else f"return ({results},)")
    return _SOURCE.format(
        imports="import torchvision\n" if any("ops.torchvision." in step for step in steps) else "",
        tensors="".join(f"        {_declaration(name, recorder.named[name])}\n" for name in weights),
        inputs="".join(f", {name}" for name in inputs),
        steps="".join(f"        {line}\n" for line in steps),
    )


def _declaration(name: str, tensor: Any) -> str:
    blank = f"torch.zeros({list(tensor.shape)}, dtype={tensor.dtype})"
    if isinstance(tensor, torch.nn.Parameter):
        return f"self.{name} = torch.nn.Parameter({blank}, requires_grad=False)"
    return f'self.register_buffer("{name}", {blank})'
