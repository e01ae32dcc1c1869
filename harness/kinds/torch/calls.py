"""Records the torch functions that a model calls, to cut it into nodes or to capture it from a script."""

from __future__ import annotations

import math
import traceback
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from harness import tensors
from harness.blame import CASE_FILE
from harness.cases import CaseError, Frozen
from harness.kinds.torch import torch_case


def list_calls(case: Frozen) -> dict[str, Any]:
    """The `calls`, the tensors that they start from as `inputs` and `constants`, and the `outputs`' names.

    A call's `arguments` are Python, in which `{0}` stands for the first of its `inputs`. Raises CaseError.
    """
    model, arguments = torch_case.thaw(case), torch_case.to_torch(tensors.decode(case.data_sets[0].inputs))
    recorder = CallRecorder(model.named_modules())
    inputs = {recorder.name(leaf, "x"): torch_case.to_numpy(leaf) for leaf in _tensors(arguments)}
    try:
        with torch.no_grad(), recorder:
            returned = tensors.flatten(model(*arguments))
        outputs = [recorder.read(leaf) if torch.is_tensor(leaf) else "" for leaf in returned]
    except Exception as error:
        raise CaseError(f"its calls cannot be listed: {error}") from error
    return {"calls": recorder.calls, "inputs": inputs, "constants": recorder.constants, "outputs": outputs}


class CallRecorder(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """The mode that lists each call to torch. A tensor gets a new name whenever it is written to, so that
    each name has one value."""

    def __init__(self, modules: Iterable[tuple[str, Any]] = ()) -> None:
        super().__init__()
        self._modules = {id(module): name for name, module in modules}
        self.calls: list[dict[str, Any]] = []
        self.constants: dict[str, Any] = {}
        self.named: dict[str, Any] = {}  # kept alive, so that no id is used twice
        self._names: dict[int, tuple[str, int]] = {}  # by a tensor's id, with its version
        self._last_written: dict[int, str] = {}  # by the storage's address

    def name(self, tensor: Any, prefix: str) -> str:
        name = f"{prefix}{len(self.named)}"
        self.named[name] = tensor
        self._names[id(tensor)] = name, _version(tensor)
        return name

    def read(self, tensor: Any) -> str:
        if id(tensor) not in self._names:
            self.constants[self.name(tensor, "w")] = torch_case.to_numpy(tensor)
        name, version = self._names[id(tensor)]
        writer = version != _version(tensor) and self._last_written.get(tensor.untyped_storage().data_ptr())
        if writer:  # it was written to through another view
            inputs, name = [name, writer], self.name(tensor, "t")
            self._add("alias", "", {}, inputs, [], changed={name: 0})
        return name

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        operands = _tensors([args, kwargs])
        inputs, versions = [self.read(each) for each in operands], [_version(each) for each in operands]
        result = func(*args, **kwargs or {})
        written = [at for at, each in enumerate(operands) if _version(each) != versions[at]]
        returned = tensors.flatten(result)
        if not written and not any(map(torch.is_tensor, returned)):
            return result  # a size or an element: later calls have it as a literal
        changed = {}
        if written and result is not operands[written[0]]:
            changed = {self.name(operands[at], "t"): at for at in written}
        outputs = [self.name(leaf, "t") if torch.is_tensor(leaf) else "" for leaf in returned]
        for each in (operands[at] for at in written):
            self._last_written[each.untyped_storage().data_ptr()] = self._names[id(each)][0]
        places = iter(range(len(operands)))
        given = {str(at): item for at, item in enumerate(args)} | (kwargs or {})
        arguments = {key: literal(item, places) for key, item in given.items()}
        function = _qualified(func)
        packet = str(func.overloadpacket) if isinstance(func, torch._ops.OpOverload) else function
        operator = packet.removesuffix(".__get__").rpartition(".")[2].strip("_")
        self._add(operator, function, arguments, inputs, outputs, changed)
        self.calls[-1] |= {"written": written, "unpacked": isinstance(result, list | tuple)}
        return result

    def _add(
        self,
        operator: str,
        function: str,
        arguments: dict[str, str],
        inputs: list[str],
        outputs: list[str],
        changed: dict[str, int],
    ) -> None:
        """`changed` has the new names of the operands that were written to, and not returned."""
        call = {"operator": operator, "function": function, "arguments": arguments, "changed": changed}
        call |= {"place": self._place()}
        self.calls.append(call | {"inputs": inputs, "outputs": outputs, "written": [], "unpacked": False})

    def _place(self) -> str:
        """The innermost submodule that is running, or else the line of the case's own source."""
        frames = list(traceback.walk_stack(None))
        modules = (self._modules.get(id(frame.f_locals.get("self"))) for frame, _ in frames)
        lines = (f"line {line}" for frame, line in frames if frame.f_code.co_filename == CASE_FILE)
        return next(filter(None, modules), "") or next(lines, "")


def _tensors(value: Any) -> list[Any]:
    found = []
    for leaf in tensors.flatten(value):
        if isinstance(leaf, slice):
            found += _tensors([leaf.start, leaf.stop, leaf.step])
        elif torch.is_tensor(leaf):
            found.append(leaf)
    return found


def _version(tensor: Any) -> int:
    """How often it has been written to. One that was made in inference mode keeps no count."""
    return 0 if tensor.is_inference() else int(tensor._version)


def _qualified(func: Any) -> str:
    if isinstance(func, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return f"torch.ops.{func}"
    own = func.__name__
    for owner, space in [("torch.nn.functional", torch.nn.functional), ("torch", torch)]:
        if getattr(space, own, None) is func:
            return f"{owner}.{own}"
    if name := torch.overrides.resolve_name(func):
        return str(name)
    for owner, space in [("torch.Tensor", torch.Tensor), ("torch._C._nn", torch._C._nn)]:
        if getattr(space, own, None) is func:
            return f"{owner}.{own}"
    raise CaseError(f"{own} has no public name")


def literal(value: Any, places: Any = None) -> str:
    """Tensors take their numbers from `places`, in the order of `_tensors`."""
    match value:
        case torch.Tensor():
            return f"{{{next(places)}}}"
        case list():
            return f"[{', '.join(literal(item, places) for item in value)}]"
        case tuple():
            items = [literal(item, places) for item in value]
            return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
        case slice():
            return f"slice{literal((value.start, value.stop, value.step), places)}"
        case np.ndarray() | np.generic():
            return literal(value.tolist(), places)
        case type():
            return f"{value.__module__}.{value.__name__}".removeprefix("builtins.")
        case float():
            return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
        case torch.device():
            return repr(str(value))
        case str():
            return ascii(value).replace("{", "{{").replace("}", "}}")
        case None | int() | complex() | range() | torch.dtype() | torch.layout() | torch.memory_format():
            return repr(value)
    if value is Ellipsis:
        return "..."
    raise CaseError(f"a {type(value).__name__} cannot be written as a literal")
