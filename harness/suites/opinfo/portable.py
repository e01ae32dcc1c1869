"""Makes OpInfo draw the same bytes on every CPU.

Its generators call LAPACK, BLAS and vectorised functions, whose last bits depend on the machine. Computed in
float64 and rounded to float32, they do not.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

_INEXACT = frozenset(
    """randn mm bmm _softmax _log_softmax geqrf _linalg_svd _linalg_slogdet linalg_cholesky_ex
    linalg_ldl_factor_ex linalg_lu_factor_ex""".split()
)


class PortableNumerics(TorchDispatchMode):  # type: ignore[misc]
    """A dispatch mode that computes in float64 those operators whose last bits depend on the CPU."""

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if operator.overloadpacket.__name__ not in _INEXACT:
            return operator(*args, **kwargs)
        operands = [leaf for leaf in tree_leaves(args) if torch.is_tensor(leaf)]
        dtype = operands[0].dtype if operands else kwargs.get("dtype") or torch.get_default_dtype()
        if not dtype.is_floating_point:
            return operator(*args, **kwargs)

        def widened(tensor: Any) -> Any:
            return tensor.double() if tensor.is_floating_point() else tensor

        def narrowed(tensor: Any) -> Any:
            return tensor.float().to(dtype) if tensor.is_floating_point() else tensor

        wide = kwargs if operands else kwargs | {"dtype": torch.float64}
        return tree_map_only(
            torch.Tensor, narrowed, operator(*tree_map_only(torch.Tensor, widened, args), **wide)
        )
