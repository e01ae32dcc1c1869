"""apache/tvm#15284: a 2048-term dot product misses 1e-5, as any left-to-right float32 sum does"""

import torch


class Model(torch.nn.Module):
    def forward(self, a, w, b):
        return torch.nn.functional.linear(a, w, b)


def get_inputs():
    torch.manual_seed(0)
    return [torch.randn(1, 2048), torch.randn(256, 2048), torch.randn(256)]
