"""Every node case that the preparing stack's onnx release ships, with its stored outputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import onnx

from harness import tensors
from harness.cases import CaseError, Frozen, Recipe
from harness.kinds.onnx import containers, onnx_case
from harness.suites.onnx_node import binding
from harness.tensors import Array

_RANDOM = {
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}


def cases() -> Iterator[Recipe]:
    root = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
    folders = sorted(path.parent for path in root.glob("*/model.onnx"))
    if not folders:
        raise CaseError(
            f"onnx {onnx.__version__} ships no node cases as files. "
            "In matrix.toml, set `prepare` to a stack whose onnx does, such as 1.20.1."
        )
    for folder in folders:
        yield folder.name, partial(_freeze, folder)


def _freeze(folder: Path) -> Frozen:
    case = _load(folder)
    # An expanded case spells out one operator's function body, and is about that operator.
    plain, expanded, _ = folder.name.partition("_expanded")
    if expanded and (original := folder.with_name(plain) / "model.onnx").exists():
        subject = onnx_case.operators(onnx.load(original))[0]
        return replace(case, operators=tuple(dict.fromkeys([subject, *case.operators])))
    return case


def _load(folder: Path) -> Frozen:
    """Every node case has a single data set, so its constants can live in the model."""
    model = onnx.load(folder / "model.onnx")
    if reason := _unfeedable(model.graph):
        return onnx_case.skipped(model, reason)
    (data,) = folder.glob("test_data_set_*")
    given = {
        item.name: containers.read(data / f"input_{n}.pb", item.type)
        for n, item in enumerate(model.graph.input)
    }
    stored = tensors.flatten(
        [containers.read(data / f"output_{n}.pb", item.type) for n, item in enumerate(model.graph.output)]
    )
    feed = containers.elements(model, given)
    lengths = {
        name: containers.length_of(given[name]) for name in containers.among(containers.inputs_of(model))
    }
    model = containers.unfolded(model, lengths, [feed])
    for node in onnx_case.nodes(model.graph):
        if _is_random(node, feed):
            return onnx_case.skipped(
                model, f"{node.op_type} is random here, so its values cannot be compared"
            )
    constants = {name: feed.pop(name) for name in binding.constant_inputs(model.graph)}
    binding.bind(model, constants)
    notes = [f"bound as constants: {', '.join(constants)}"] if constants else []
    return onnx_case.freeze(model, [feed], [stored], notes=[*notes, *containers.note(lengths)])


def _unfeedable(graph: onnx.GraphProto) -> str:
    for verb, role, items in [("feed", "input", graph.input), ("judge", "output", graph.output)]:
        for item in items:
            kind = str(item.type.WhichOneof("value")).removesuffix("_type")
            if tensor := containers.element_of(item.type):
                element = tensor.tensor_type.elem_type
                if tensors.comparable(onnx.helper.tensor_dtype_to_np_dtype(element)):
                    continue
                kind = onnx.TensorProto.DataType.Name(element).lower()
            return f"the harness cannot {verb} the type {kind} ({role} {item.name})"
    return ""


def _is_random(node: onnx.NodeProto, feed: Mapping[str, Array]) -> bool:
    if node.op_type == "Dropout" and len(node.input) == 3:
        _, ratio, training = node.input
        return bool(feed[training]) and bool(feed.get(ratio, 0.5))
    return node.op_type in _RANDOM
