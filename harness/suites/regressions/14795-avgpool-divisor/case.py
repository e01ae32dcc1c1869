"""apache/tvm#14795: divisor_override is ignored"""

import torch


class Model(torch.nn.Module):
    def forward(self, a):
        return torch.nn.functional.avg_pool2d(a, 2, divisor_override=3)


def get_inputs():
    torch.manual_seed(0)
    return [torch.randn(1, 2, 4, 6)]
