"""Our own grids of parameters and values. Every module in `families` is picked up."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator

from harness.cases import Recipe
from harness.suites.sweeps import families
from harness.suites.sweeps.grids import Sweep

QUICK = (
    "average-pool/onnx/dims=2,ceil_mode=1,pad=both,count_include_pad=0",
    "avg-pool/torch/dims=1,ceil_mode=1,padding=1,count_include_pad=1",
    "cast/onnx/from=float32,to=float16",
    "cast/onnx/from=uint64,to=float32",
    "chain/onnx/masked-attention",
    "div/onnx/dtype=int32",
    "exp/onnx/length=67",
    "gather/onnx/axis=-1,indices=mixed,dtype=int64",
    "leaky-relu/onnx/alpha=1e30,values=ordinary",
    "log/onnx/values=denormal",
    "max-pool/onnx/dims=3,ceil_mode=1,pad=both,dilation=2",
    "maximum/torch/values=nan",
    "reduce-sum/onnx/shape=2x0x4,axis=1",
    "resize/onnx/method=cubic,coordinates=half_pixel,size=up",
    "resize/onnx/method=nearest,coordinates=asymmetric,rounding=floor,size=down",
    "roi-align/onnx/opset=16,align=half_pixel,mode=avg,ratio=2,boxes=over-edge",
    "round/onnx/ties/dtype=float32",
    "softmax/onnx/symbolic_dims=NCL",
    "tanh/onnx/dtype=float16",
    "top-k/onnx/ties/largest=1,k=7",
)


def cases() -> Iterator[Recipe]:
    for name in sorted(module.name for module in pkgutil.iter_modules(families.__path__)):
        for item in vars(importlib.import_module(f"{families.__name__}.{name}")).values():
            if isinstance(item, Sweep):
                yield from item.recipes()
