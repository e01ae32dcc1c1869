"""torch modules as graphs of the functions that they call, and back to a case.py."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness import tensors
from harness.cases import DataSet, Files, Frozen
from harness.kinds.graph import Form, Graph, Inspector, Node, constant_values
from harness.kinds.torch.reproducer import npz, source_of
from harness.tensors import BFLOAT16, Array

_MOST_LITERAL = 32  # elements
_SOURCE = """\
{imports}

{loader}
class Model(torch.nn.Module):
{constructor}    def forward({parameters}):
{body}
"""
_CONSTRUCTOR = "    def __init__(self):\n        super().__init__()\n{}\n"
_INPUTS = "\n\ndef get_inputs():\n    return [\n{}    ]\n"
_LOADER = """
def load(name, dtype):
    with np.load("tensors.npz") as arrays:
        return torch.from_numpy(arrays[name]).view(dtype)

"""


@dataclass(frozen=True)
class _Call:
    """As `harness.kinds.torch.calls` lists it."""

    function: str  # empty where the node only gives an operand a new name
    arguments: Mapping[str, str]  # by position or keyword
    returned: int  # how many of the node's outputs it returns. The rest are operands that it has changed
    changed: tuple[int, ...]  # those operands
    written: tuple[int, ...]  # all that it writes to
    unpacked: bool


def graph_of(case: Frozen, cell: Inspector) -> Graph:
    """An output that is no tensor has an empty name. Raises CaseError."""
    listed = cell.inspect(case, "calls")
    nodes = tuple(_node(position, call) for position, call in enumerate(listed["calls"]))
    return Graph(
        _TorchForm(case, frozenset(listed["inputs"]), frozenset(listed["outputs"])),
        nodes,
        tuple(listed["outputs"]),
        listed["inputs"] | listed["constants"],
        frozenset(constant_values(nodes, listed["constants"], ())),
    )


def files_of(case: Frozen) -> Files:
    """The case as it is. One from a suite or a script gets the get_inputs() and the weights that it lacks."""
    if b"get_inputs" in case.model:
        return {"case.py": case.model}
    inputs: dict[str, Array] = {}
    arguments = source_of(list(tensors.decode(case.data_sets[0].inputs)), inputs)
    loaded = "".join(
        f'        "{name}": {_tensor(name, item, saved=True)},\n' for name, item in inputs.items()
    )
    added = f"\n\nimport numpy as np\n\n{_LOADER}\ndef get_inputs():\n    inputs = {{\n{loaded}    }}\n"
    added += f"    return {arguments}\n"
    weights = {name: item for name, item in tensors.decode(case.state).items() if name.isidentifier()}
    if weights:
        filled = (
            f"        self.{name}.data = {_tensor(name, weights[name], saved=True)}\n" for name in weights
        )
        added += f"\n\nclass Model(Model):\n{_CONSTRUCTOR.format(''.join(filled)).rstrip()}\n"
    return {"case.py": case.model + added.encode()} | _saved(inputs | weights)


def statements_of(calls: Sequence[dict[str, Any]], spelled: Mapping[str, str]) -> list[str]:
    """Recorded calls as lines of Python. `spelled` has the expression for each tensor that is no variable."""
    return [line for at, call in enumerate(calls) for line in _statements(_node(at, call), spelled, set())]


def _saved(arrays: Mapping[str, Array]) -> Files:
    large = {name: item for name, item in arrays.items() if _is_large(item)}
    bits = {name: item.view("int16") if item.dtype == BFLOAT16 else item for name, item in large.items()}
    return {"tensors.npz": npz(bits)} if large else {}


def _node(position: int, call: dict[str, Any]) -> Node:
    changed, outputs = call["changed"], call["outputs"]
    body = _Call(
        call["function"],
        call["arguments"],
        len(outputs),
        tuple(changed.values()),
        tuple(call["written"]),
        call["unpacked"],
    )
    return Node(position, call["place"], call["operator"], tuple(call["inputs"]), (*outputs, *changed), body)


class _TorchForm(Form):
    def __init__(self, case: Frozen, inputs: frozenset[str], outputs: frozenset[str]) -> None:
        self._case = case
        self._inputs, self._outputs = inputs, outputs  # of the whole model

    def freeze(self, graph: Graph) -> Frozen | None:
        if not all(name in graph.values for name in graph.free):
            return None
        inputs, weights = _split(graph)
        return Frozen(
            "torch",
            self._source(graph, saved=False).encode(),
            (DataSet(tensors.encode(list(inputs.values()))),),
            tuple(dict.fromkeys(node.operator for node in graph.nodes)),
            tensors.encode({name: array for name, array in weights.items() if _is_large(array)}),
            layers=self._case.layers,
            options={name: value for name, value in self._case.options.items() if name == "settings"},
        )

    def files(self, graph: Graph) -> Files:
        arrays = {name: graph.values[name] for name in graph.free}
        return {"case.py": self._source(graph, saved=True).encode()} | _saved(arrays)

    def simpler(self, node: Node) -> Iterator[Node]:
        arguments = node.body.arguments
        last = [key for key in arguments if key.isdecimal()][-1:]
        for key in [*(key for key in arguments if not key.isdecimal()), *last]:
            fewer = {other: text for other, text in arguments.items() if other != key}
            if arguments[key].format(*node.inputs) == arguments[key]:  # it holds no tensor
                yield replace(node, body=replace(node.body, arguments=fewer))

    def _source(self, graph: Graph, *, saved: bool) -> str:
        """A frozen case has its large tensors apart, and a saved one loads them."""
        inputs, weights = _split(graph)
        spelled = {name: f"self.{name}" for name in weights}
        free = {*inputs, *weights} - self._inputs
        lines, returned = list[str](), {name: spelled.get(name, name) for name in graph.outputs}
        for at, node in enumerate(graph.nodes):
            lines += _statements(node, spelled, free)
            if any(later.body.written for later in graph.nodes[at + 1 :]):  # it may overwrite these
                for name in (name for name in node.outputs if name in returned and name not in self._outputs):
                    returned[name] = f"{name}_kept"
                    lines.append(f"{name}_kept = {name}.clone()")
        body = "\n".join([*lines, f"return {', '.join(returned.values())}"])
        buffers = "".join(
            f'        self.register_buffer("{name}", {_tensor(name, array, saved=saved)})\n'
            for name, array in weights.items()
        )
        loads = saved and any(map(_is_large, (*inputs.values(), *weights.values())))
        imports = {
            "import numpy as np": loads,
            "import torch": True,
            "import torch.nn.functional as F": "F." in body,
            "import torchvision": "torchvision" in body,
        }
        source = _SOURCE.format(
            imports="\n".join(line for line, needed in imports.items() if needed),
            loader=_LOADER if loads else "",
            constructor=_CONSTRUCTOR.format(buffers) if weights else "",
            parameters=", ".join(["self", *inputs]),
            body=textwrap.indent(body, " " * 8),
        )
        if not saved:
            return source
        given = "".join(f"        {_tensor(name, array, saved=True)},\n" for name, array in inputs.items())
        return source + _INPUTS.format(given)


def _split(graph: Graph) -> tuple[dict[str, Array], dict[str, Array]]:
    """Its inputs and its weights."""
    inputs = {name: graph.values[name] for name in graph.free if name not in graph.constants}
    return inputs, {name: graph.values[name] for name in graph.free if name in graph.constants}


def _statements(node: Node, spelled: Mapping[str, str], cuts: set[str]) -> Iterator[str]:
    """A value that is fed at a cut is copied before it is written to: the model did not write to an input."""
    call: _Call = node.body
    operands = [spelled.get(name, name) for name in node.inputs]
    for at in (at for at in call.written if node.inputs[at] in cuts):
        yield f"copy{node.position}_{at} = {operands[at]}.clone()"
        operands[at] = f"copy{node.position}_{at}"
    if call.function:
        returned = node.outputs[: call.returned]
        targets = ", ".join(name or "_" for name in returned)
        if call.unpacked:
            targets = f"[{targets}]"
        expression = _expression(call, operands)
        yield f"{targets} = {expression}" if any(returned) else expression
    for name, at in zip(node.outputs[call.returned :], call.changed, strict=True):
        yield f"{name} = {operands[at]}"


def _expression(call: _Call, operands: list[str]) -> str:
    given = {key: text.format(*operands) for key, text in call.arguments.items()}
    arguments = [text if key.isdecimal() else f"{key}={text}" for key, text in given.items()]
    match call.function.split("."), arguments:
        case ["torch", "Tensor", attribute, "__get__"], [owner]:
            return f"{owner}.{attribute}"
        case ["torch", "Tensor", "__getitem__"], [owner, index]:
            return f"{owner}[{index}]"
        case ["torch", "Tensor", "__setitem__"], [owner, index, value]:
            return f"{owner}[{index}] = {value}"
        case ["torch", "Tensor", method], [owner, *rest]:
            return f"{owner}.{method}({', '.join(rest)})"
    return f"{call.function.replace('torch.nn.functional.', 'F.')}({', '.join(arguments)})"


def _is_large(array: Array) -> bool:
    return array.size > _MOST_LITERAL


def _tensor(name: str, array: Array, *, saved: bool) -> str:
    dtype = f"torch.{array.dtype.name}"
    if _is_large(array) and saved:
        return f'load("{name}", {dtype})'
    if _is_large(array) or not array.size:
        return f"torch.empty({list(array.shape)}, dtype={dtype})"
    return f"torch.tensor({_elements(array)}, dtype={dtype})"


def _elements(array: Array) -> str:
    if array.ndim:
        return f"[{', '.join(_elements(array[at, ...]) for at in range(len(array)))}]"
    if array.dtype not in tensors.FLOATS:
        return repr(array.item())
    if not math.isfinite(number := float(array)):
        return f'float("{number}")'
    short = float(str(array[()]))
    return repr(short if array.dtype.type(short) == array else number)
