"""torch's OpInfo database. It is private API, so nothing else imports it."""

from __future__ import annotations

import itertools
import random
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map

from harness.suites.opinfo.portable import PortableNumerics

MOST_SAMPLES = 150  # a few operators have thousands

# OpInfo puts the tensor under test first, where these functions take it second.
_SWAPPED = {"einsum", "nn.functional.embedding", "polygamma", "special.polygamma", "where"}
# Their samples come from a set of strings, whose order changes with Python's hash seed.
_UNREPEATABLE = {"meshgrid"}


@dataclass(frozen=True)
class Sample:
    """One call of a torch operator, as OpInfo generates it."""

    function: str  # as OpInfo spells it: add, nn.functional.elu, __getitem__
    args: tuple[Any, ...]  # in the public function's order
    kwargs: dict[str, Any]
    expected: Callable[[], Any]  # runs OpInfo's own op on the sample


def operators() -> list[str]:
    """Names such as `add`, `F.elu` and `div.floor_rounding`."""
    return sorted(name for name, info in _infos().items() if info.name not in _UNREPEATABLE)


def samples(operator: str, dtype: str) -> list[Sample]:
    """The same samples at every call; none where the CPU lacks the operator or the dtype."""
    info = _infos()[operator]
    if getattr(torch, dtype) not in info.supported_dtypes("cpu"):
        return []
    seed = zlib.crc32(f"{operator}/{dtype}".encode())
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    torch.set_default_dtype(torch.float32)
    found = []
    with warnings.catch_warnings(action="ignore"), PortableNumerics():
        made = info.sample_inputs("cpu", getattr(torch, dtype), requires_grad=False, set_seed=False)
        for item in itertools.islice(made, MOST_SAMPLES):
            # Some generators change one dict or list between samples.
            args, kwargs = tree_map(lambda leaf: leaf, ((item.input, *item.args), item.kwargs))
            public = (args[1], args[0], *args[2:]) if info.name in _SWAPPED else args
            found.append(Sample(info.name, public, kwargs, partial(info.op, *args, **kwargs)))
    return found


@cache
def _infos() -> dict[str, Any]:
    # The import forbids setting torch.backends' flags, which a case.py may do. This block undoes that.
    with getattr(torch.backends, "__allow_nonbracketed_mutation")(), warnings.catch_warnings(action="ignore"):
        from torch.testing._internal.common_methods_invocations import op_db
    return {info.full_name.replace("nn.functional.", "F."): info for info in op_db}
