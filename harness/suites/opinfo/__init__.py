"""torch's own operator samples, each as a plain case.py.

Choosing the samples takes minutes, so `selection` does it once and writes their names to `chosen`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from harness.cases import CaseError, Frozen, Recipe
from harness.suites.opinfo import chosen

QUICK = (
    "F.channel_shuffle/float32/0/t1x4x10x10,2",
    "F.conv_transpose1d/float32/2/t2x2x4,t2x2x4,t4,dilation=4,groups=2,output_padding=2,padding=1",
    "F.embedding/float32/3/t2x2,t5x5,padding_idx=2",
    "F.hardswish/float32/0/t10x10",
    "F.interpolate.bilinear/float32/2/t2x3x4x5,3_4,align_corners=True,mode=bilinear,scale_factor=None",
    "F.pad.circular/int64/7/t1x3x4x4,-1_1_-2_1,circular",
    "F.softmin/float32/0/t5,0",
    "__radd__/float64/5/t5x10x5,t5x10x5",
    "addmm.decomposed/float32/0/t2x3,t2x2,t2x3,alpha=1,beta=1",
    "bitwise_xor/bool/4/t5x10x5,t10x5",
    "cumsum/float32/3/t5x5x5,1,dtype=float32",
    "div.trunc_rounding/float16/5/t5x10x5,t5x10x5,rounding_mode=trunc",
    "gather/float32/0/t10x5,0,t5x5",
    "hstack/float32/1/t5x5_t5x5_t5x5",
    "linalg.cross/int64/2/t1x3,t5x3,dim=-1",
    "linalg.vector_norm/float32/99/t3x5,dim=0_1,keepdim=False,ord=6",
    "median/float32/7/t3x5,dim=0,keepdim=True",
    "mv/float16/0/t5x10,t10",
    "rot90/float32/9/t5x5x5,-3,1_-1",
    "tril/int64/3/t10x5,-1",
)


def cases() -> Iterator[Recipe]:
    for name in chosen.NAMES.split():
        yield name, partial(_freeze, name)


def _freeze(name: str) -> Frozen:
    from harness.suites.opinfo import samples  # imports torch, which listing does not need

    try:
        return samples.freeze(samples.find(name))
    except samples.Unfit as error:
        raise CaseError(
            f"The OpInfo sample {name} does not suit this torch: {error}. "
            "Choose the samples again, as docs/suites.md says."
        ) from None
