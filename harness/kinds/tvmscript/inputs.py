"""A module's inputs: from its get_inputs(), from data files, or made up from its signature."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from harness import tensors
from harness.adapters.builds import to_numpy
from harness.casefiles import limits
from harness.casefiles.data.array_files import StoredArray
from harness.casefiles.data.data_files import DataFiles
from harness.casefiles.data.given_data import GivenData
from harness.casefiles.data.model_data import ModelData
from harness.casefiles.data.ports import Dimension, Port
from harness.cases import CaseError
from harness.kinds.tvmscript import signature
from harness.kinds.tvmscript.signature import OPEN_SIZE, Size, Slot

_SCALAR = 2  # an integer parameter, which may be a bound, a stride or a divisor

# What a module does with its numbers, as its printed form shows it.
_INDEXES = re.compile(
    r"R\.[\w.]*(take|gather|scatter|index|one_hot|nll_loss|dynamic_strided)|\w\[[^\]\n]*\w\["
)
_DIVIDES = re.compile(r"R\.\w*(divide|mod)\(|(//|%|T\.\w*([Dd]iv|[Mm]od)\().*\w\[")
_SHIFTS = re.compile(r"_shift\(|T\.shift_|<<|>>")
_NEEDS_POSITIVE = re.compile(r"[RT]\.(nn\.)?(log\d*|r?sqrt|pow(er)?|batch_norm|a(sin|cos|tanh))\(")


def dtype_of(slot: Slot) -> np.dtype[Any] | None:
    """None unless the harness can hold it. One that is not declared is float32."""
    with suppress(TypeError):
        if tensors.feedable(dtype := np.dtype(slot.dtype or "float32")):
            return dtype
    return None


def fed_slots(slots: Sequence[Slot], count: int | None, who: str) -> list[Slot]:
    """Those that `count` arrays stand for. TIR's outputs are parameters too, and may be given or not."""
    read = [slot for slot in slots if slot.loaded or not slot.written]
    choices = [[slot for slot in slots if not slot.written], read, list(slots)]
    if any(slot.written for slot in slots):  # a size that is a parameter follows from the buffers
        choices += [[slot for slot in choice if slot.form == "tensor"] for choice in choices]
    for choice in choices if count is not None else [read]:
        if count in (None, len(choice)):
            return choice
    names = ", ".join(slot.name for slot in choices[0]) or "none"
    raise CaseError(
        f"{who} {count} inputs, and the module takes {len(choices[0])}: {names}. Make them agree."
    )


def from_function(returned: Any, slots: Sequence[Slot]) -> ModelData:
    if isinstance(returned, dict) and returned.keys() <= {slot.name for slot in slots}:
        returned = [returned[slot.name] for slot in slots if slot.name in returned]
    leaves = _leaves(returned if isinstance(returned, list | tuple) else [returned], slots)
    given = GivenData(Path("the module"), [], [])
    symbols: dict[str, tuple[int, str]] = {}
    feed = {}
    for slot, leaf in zip(fed_slots(slots, len(leaves), "get_inputs() gives"), leaves, strict=True):
        array = np.asarray(to_numpy(leaf) if hasattr(leaf, "numpy") else leaf)
        wanted = dtype_of(slot) if slot.dtype else array.dtype
        is_default = array.dtype == np.float64 or type(leaf) is int  # a type that nobody chose
        if is_default and wanted is not None and wanted in tensors.FLOATS:
            array = array.astype(wanted)
        stored = StoredArray(Path("get_inputs()"), slot.name, array)
        feed[slot.name] = given.fit(stored, _port(slot, wanted), symbols)
    return ModelData([feed], [None], tuple(given.notes))


def from_files(name: str, listed: Sequence[Any], slots: Sequence[Slot], outputs: Sequence[Slot]) -> ModelData:
    sets = [DataFiles(source, tuple(map(Path, ins)), tuple(map(Path, outs))) for source, ins, outs in listed]
    inputs, results = ([_port(slot, dtype_of(slot)) for slot in each] for each in (slots, outputs))
    given = GivenData(Path(name), inputs, results)
    feeds, stored = zip(*map(given.read, sets), strict=True)
    source = f"inputs from {'; '.join(files.source for files in sets)}"
    return ModelData(feeds, stored, (source, *dict.fromkeys(given.notes)))


def made_up(slots: Sequence[Slot], wanted: Sequence[Slot], printed: str) -> ModelData:
    """For the `wanted` ones of the slots. `printed` is the module."""
    random = np.random.RandomState(0)
    buffers = [slot for slot in slots if slot.form == "tensor"]
    size = sum(math.prod(_sizes(slot)) * np.dtype(dtype_of(slot)).itemsize for slot in buffers)
    limits.check_size(Path("its signature"), "the tensors", size, limits.DATA_BYTES)
    dimensions = [each for slot in slots if slot.form != "scalar" for each in _declared(slot)]
    integers, positive = _integers(buffers, printed), _NEEDS_POSITIVE.search(printed)
    choices_made = (
        set() if all(isinstance(each, int) for each in dimensions) else {f"{OPEN_SIZE} for each open size"}
    )

    def values(slot: Slot, dtype: np.dtype[Any]) -> Any:
        shape = _sizes(slot) if slot.form == "tensor" else []
        if dtype in tensors.FLOATS:
            choices_made.add("floats from 0.1 to 1" if positive else "standard normal floats")
            return random.uniform(0.1, 1, shape) if positive else random.standard_normal(shape)
        if dtype.kind == "b":
            choices_made.add("random booleans")
            return random.randint(2, size=shape)
        if slot.form == "shape":
            return _sizes(slot)
        if slot.form == "scalar":
            (own,) = _declared(slot)
            number = _sizes(slot)[0] if isinstance(own, int) or _occurs(own, dimensions) else _SCALAR
            choices_made.add(f"{number} for {slot.name}")
            return number
        choices = [each for each in integers if each >= 0 or dtype.kind == "i"]
        choices_made.add(f"integers from {choices[0]} to {choices[-1]}")
        return random.choice(choices, shape)

    dtypes = [np.dtype(dtype_of(slot)) for slot in wanted]
    feed = {
        slot.name: np.asarray(values(slot, dtype)).astype(dtype)
        for slot, dtype in zip(wanted, dtypes, strict=True)
    }
    notes = (f"made-up inputs: {', '.join(sorted(choices_made))}",) if choices_made else ()
    return ModelData([feed], [None], notes, made_up=bool(feed))


def _occurs(symbol: Size, sizes: Sequence[Size]) -> bool:
    return any(_occurs(symbol, size[1:]) if isinstance(size, tuple) else size == symbol for size in sizes)


def _integers(buffers: Sequence[Slot], printed: str) -> list[int]:
    """Those that are safe wherever the module may use them."""
    lowest, highest = (0, 7) if _SHIFTS.search(printed) else (-9, 9)
    if _INDEXES.search(printed):
        sizes = [size for slot in buffers for size in _sizes(slot) if size]
        lowest, highest = 0, min([*sizes, highest + 1]) - 1
    divides = _DIVIDES.search(printed)
    return [each for each in range(lowest, highest + 1) if each or not divides] or [0]


def _declared(slot: Slot) -> list[Size]:
    return [None, None] if slot.sizes is None else slot.sizes


def _sizes(slot: Slot) -> list[int]:
    return [signature.evaluate(size, {}) for size in _declared(slot)]


def _leaves(returned: Sequence[Any], slots: Sequence[Slot]) -> list[Any]:
    """A tuple is taken apart, unless it is a shape."""
    leaves: list[Any] = []
    pending = list(returned)
    while pending:
        item = pending.pop(0)
        is_shape = len(leaves) < len(slots) and slots[len(leaves)].form == "shape"
        if isinstance(item, list | tuple) and not (is_shape and all(np.ndim(each) == 0 for each in item)):
            pending[:0] = item
        else:
            leaves.append(item)
    return leaves


def _port(slot: Slot, dtype: np.dtype[Any] | None) -> Port:
    shapes: dict[str, tuple[Dimension, ...] | None] = {"scalar": (), "shape": (None,), "tensor": None}
    if slot.sizes is not None:
        shapes |= {
            "shape": (len(slot.sizes),),
            "tensor": tuple(None if isinstance(size, tuple) else size for size in slot.sizes),
        }
    return Port(slot.name, dtype, shapes[slot.form], str(dtype), optional=slot.written)
