"""Runs inside a cell, where torch is: prints the outcome of each trial as JSON."""

import json

import numpy as np
import torch
from torch.nn import functional

from harness import tensors
from harness.judging.judge import judge
from harness.judging.torch import randomness
from harness.judging.torch.arbiter import TorchArbiter
from harness.kinds.torch.torch_case import to_numpy, to_torch


def outcome(module, other, *arguments):
    """The verdict when `other` stands for TVM."""
    arrays = to_numpy(list(arguments))
    with torch.no_grad():
        reference, actual = (tensors.flatten(to_numpy(f(*to_torch(arrays)))) for f in (module, other))
    drawn, arbiter = randomness.of_outputs(module, arrays, len(reference)), TorchArbiter(module, arrays)
    result = judge(actual, reference, reference_name="torch", arbiter=arbiter, randomness=drawn)
    return result.outcome + (", no arbiter" if "no arbiter could run" in result.message else "")


def in_order(a, b):
    return torch.from_numpy((a[:, None, :] * b).numpy().cumsum(-1, dtype=np.float32)[..., -1].copy())


def nudged(x):
    return torch.nextafter(x, x + 1)


def writes_through_a_view(x, y):
    out = torch.zeros(2, len(x))
    out[1].add_(x).add_(y).sub_(x)
    return out.t(), None


def product_in_float32(a, b):
    if a.dtype != torch.float32:
        raise TypeError("only float32")
    return a @ b.T


def attention(a, dropout):
    return functional.scaled_dot_product_attention(*[a.view(1, 1, 64, 8)] * 3, dropout_p=dropout)


def noisy_and_not(a):
    noisy = a + torch.randn_like(a)
    return noisy, a.exp() + torch.ones_like(noisy)


def partly_overwritten(a):
    b = a.clone()
    b[:9].uniform_()
    return b


library = torch.library.Library("trials", "DEF")
library.define("product(Tensor a, Tensor b) -> Tensor")
library.impl("product", product_in_float32, "CPU")
torch.manual_seed(0)
linear = torch.nn.Linear(2048, 64, bias=False)
row, x, y = torch.randn(2, 2048) * 100, torch.randn(512) * 1e4, torch.randn(512)
weight = linear.weight.detach()
small = torch.randn(4096)
network = torch.nn.Sequential(
    torch.nn.Conv2d(3, 8, 3),
    torch.nn.BatchNorm2d(8),
    torch.nn.GELU(),
    torch.nn.AvgPool2d(2),
    torch.nn.Upsample(scale_factor=1.5, mode="bilinear"),
    torch.nn.GroupNorm(2, 8),
    torch.nn.Flatten(2),
    torch.nn.TransformerEncoderLayer(36, 2, 16, batch_first=True),
).eval()
image = torch.randn(1, 3, 10, 10)

TRIALS = {
    "rounding": {
        "another order": outcome(linear, lambda a: in_order(a, linear.weight), row),
        "no kernel for float64": outcome(lambda a, b: torch.ops.trials.product(a, b), in_order, row, weight),
        "a view written in place": outcome(
            writes_through_a_view, lambda _, b: (torch.stack([b * 0, b], 1), None), x, y
        ),
        "bfloat16": outcome(lambda a: (a + 8) - 8, lambda a: a, y.bfloat16()),
        "a rounded scalar": outcome(
            lambda a: (a - 1000.1) * 9, lambda a: ((a.double() - 1000.1) * 9).float(), y + 1000
        ),
        "nested arguments": outcome(lambda p, k: (p[0] + p[1] - p[0]) * k, lambda p, k: p[1] * k, [x, y], 2),
    },
    "pass": {
        "arithmetic is not exact": outcome(lambda a: a.exp().flip(0), lambda a: nudged(a.exp().flip(0)), y),
        "an output beside a random one": outcome(noisy_and_not, noisy_and_not, y),
        "attention that drops nothing": outcome(lambda a: attention(a, 0), lambda a: attention(a, 0), y),
    },
    "wrong-value": {
        "movement is exact": outcome(
            lambda a: torch.cat([a, a])[::3], lambda a: nudged(torch.cat([a, a])[::3]), y
        ),
        "float16 weights": outcome(linear, lambda a: a @ linear.weight.half().float().T, row),
        "no kernel for float64": outcome(
            lambda a, b: torch.ops.trials.product(a, b), lambda a, b: a @ b.T * 1.001, row, weight
        ),
        "an output beside a random one": outcome(noisy_and_not, lambda a: (a, a.exp()), y),
        "a dropped cast": outcome(lambda a: a.half().float(), lambda a: a, y),
        "a scalar compared in float64": outcome(
            lambda a: a > 0.1, lambda a: a.double() > 0.1, torch.tensor([0.1])
        ),
        "a weak formula": outcome(lambda a: torch.expm1(a) * 1e30, lambda a: (a.exp() - 1) * 1e30, small),
        "a network": outcome(network, lambda a: network(a.half().float()), image),
    },
    "wrong-value, no arbiter": {
        "a quantised tensor": outcome(
            lambda a: torch.quantize_per_tensor(a, 0.1, 0, torch.qint8).dequantize(), torch.neg, y
        )
    },
    "wrong-shape": {"of a draw": outcome(torch.rand_like, lambda a: a[1:], y)},
    "no-reference": {
        "dropout": outcome(functional.dropout, torch.neg, y),
        "attention that drops": outcome(lambda a: attention(a, 0.5), lambda a: attention(a, 0), y),
        "a draw into a view": outcome(partly_overwritten, torch.neg, y),
        "its own generator": outcome(lambda a: torch.rand(512, generator=torch.Generator()), torch.neg, y),
        "a random shape": outcome(lambda a: a[torch.rand(512) > 0.5], torch.neg, y),
        "a draw that Python reads": outcome(lambda a: a * torch.rand(1).item(), torch.neg, y),
    },
}
print(json.dumps(TRIALS))
