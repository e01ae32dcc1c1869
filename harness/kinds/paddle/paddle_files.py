"""Reads a Paddle case: the model, its weights, and the data that came with it or inputs made up for it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from harness.casefiles import limits
from harness.casefiles.data import drawn_inputs, model_data
from harness.casefiles.data.drawn_inputs import POSITIVE, WITHIN_ONE, Range
from harness.casefiles.data.model_data import ModelData
from harness.casefiles.data.ports import Port
from harness.casefiles.discovery import CaseFile
from harness.cases import CaseError, Frozen
from harness.kinds.paddle import programs, weight_files

_EXPORT = "Export it with paddle.jit.save or paddle.static.save_inference_model of Paddle 2"
_NOT_MODELS = {
    (".json",): f"this is a model in Paddle 3's format, which TVM cannot import. {_EXPORT}",
    (
        ".pdiparams",
        "__params__",
    ): "these are a model's weights. Give its .pdmodel or __model__, or the folder",
    (".pdparams", ".pdopt"): f"this is a pickled checkpoint, and holds no program. {_EXPORT}",
}
_BEYOND_TENSORS = ("save", "save_combine", "load", "load_combine", "py_func", "run_program")
_RANDOM = """bernoulli dirichlet exponential gaussian_random gumbel_softmax multinomial poisson randint
    randperm truncated_gaussian_random uniform_random uniform_random_batch_size_like""".split()
_SCAFFOLDING = ("scale", "fill_constant", "assign_value", "assign", "shape")
_BATCH = 2

_DOMAINS: dict[tuple[str, str], Range] = {
    **{(name, "X"): POSITIVE for name in "log log2 log10 log1p sqrt rsqrt pow elementwise_pow".split()},
    **{(f"elementwise_{name}", "Y"): POSITIVE for name in ("div", "floordiv", "mod")},
    **{(name, "X"): WITHIN_ONE for name in ("asin", "acos")},
    ("roi_align", "ROIs"): ([0, 0, 5, 5], [3, 3, 8, 8]),  # left, top, right, bottom
}
# By operator, the operand that it takes elements from, and the axes along which it may.
_TABLES = {"lookup_table_v2": ("W", 1)} | dict.fromkeys(
    ("gather", "gather_nd", "index_select", "scatter", "scatter_nd_add"), ("X", None)
)


def freeze(content: bytes, weights: bytes, data: ModelData) -> Frozen:
    operators = _operators(programs.Program.FromString(content))
    return Frozen(
        "paddle", content, data.encoded(), operators, weights, notes=data.notes, made_up=data.made_up
    )


def read(case: CaseFile) -> Frozen:
    file = case.file
    for endings, cause in _NOT_MODELS.items():
        if file.name.lower().endswith(endings):
            raise CaseError(f"{file}: {cause}.")
    content = limits.read_bytes(file, limits.MODEL_BYTES)
    program = _parse(file, content)
    ports = programs.ports(program)
    inputs, outputs = (
        [ports.get(name) or Port(name, None, None, "not a tensor") for name in names]
        for names in (programs.input_names(program), programs.output_names(program))
    )
    weights = weight_files.read(file, [ports[name] for name in programs.weight_names(program)])
    if reason := _reason_to_skip(program, inputs):
        return Frozen("paddle", b"", (), _operators(program), skip=reason)

    def make_up() -> tuple[dict[str, Any], list[str]]:
        shapes = {port.name: drawn_inputs.shape_of(port, _BATCH) for port in inputs}
        return drawn_inputs.make(file, inputs, shapes, _ranges(program, inputs, ports))

    return freeze(content, weights, model_data.read(case, inputs, outputs, make_up))


def _parse(file: Path, content: bytes) -> Any:
    try:
        program = programs.Program.FromString(content)
    except DecodeError:
        program = programs.Program()
    operators = list(programs.operators(program))
    # protobuf gives bytes for a name that is not UTF-8.
    names = [each.name for block in program.blocks for each in block.vars] + [op.type for op in operators]
    used = {name for op in operators for name in programs.arguments(op.inputs)}
    if not program.blocks or not all(isinstance(name, str) for name in (*names, *used)):
        raise CaseError(
            f"{file}: it is truncated or damaged, or is not a Paddle program. Save or download it again."
        )
    if not programs.output_names(program):
        raise CaseError(f"{file}: it fetches no output, so it is not an inference model. {_EXPORT}.")
    if beyond := [op.type for op in operators if op.type in _BEYOND_TENSORS]:
        raise CaseError(
            f"{file}: its operator {beyond[0]} would use files or run code. {_EXPORT}, without it."
        )
    return program


def _operators(program: Any) -> tuple[str, ...]:
    """In order of first use, with those that exporters add last."""
    names = dict.fromkeys(op.type for op in programs.operators(program))
    return tuple(sorted(names, key=lambda name: name in _SCAFFOLDING))


def _reason_to_skip(program: Any, inputs: list[Port]) -> str:
    for port in inputs:
        if port.dtype is None:
            return f"input {port} is of a type that the harness cannot feed"
    for operator in programs.operators(program):
        trains = operator.type == "dropout" and not getattr(
            programs.attribute(operator, "is_test"), "b", False
        )
        if trains or operator.type in _RANDOM:
            return f"{operator.type} is random here, so the model has no one right answer"
    return ""


def _ranges(program: Any, inputs: list[Port], ports: dict[str, Port]) -> dict[str, Range]:
    """What some inputs must lie in. Any integer may end up as an index."""

    def shape(slots: Any, parameter: str) -> tuple[int, ...]:
        found = [ports[name] for name in programs.slot(slots, parameter) if name in ports]
        return drawn_inputs.shape_of(found[0], _BATCH) if found else ()

    ranges: dict[str, Range] = {}
    extents: list[int] = []
    for operator in programs.operators(program):
        for slot in operator.inputs:
            if within := _DOMAINS.get((operator.type, slot.parameter)):
                ranges |= dict.fromkeys(slot.arguments, within)
        if operator.type in _TABLES:
            parameter, axes = _TABLES[operator.type]
            extents += shape(operator.inputs, parameter)[:axes]
        if (counts := shape(operator.inputs, "RoisNum")) and (boxes := shape(operator.inputs, "ROIs")):
            each = [len(range(image, boxes[0], counts[0])) for image in range(counts[0])]
            ranges |= dict.fromkeys(programs.slot(operator.inputs, "RoisNum"), (each, each))
    integers = [port.name for port in inputs if port.dtype and port.dtype.kind in "iu"]
    return (dict.fromkeys(integers, (0, max(0, min(extents) - 1))) if extents else {}) | ranges
