"""apache/tvm#17881: % took the sign of the dividend, not of the divisor"""

import torch


class Model(torch.nn.Module):
    def forward(self, a, b, i, j):
        return a % b, i % j


def get_inputs():
    torch.manual_seed(0)
    return [
        torch.tensor([7.5, -7.5, 7.5]),
        torch.tensor([-2.0, 2.0, 2.0]),
        torch.tensor([9, -9, -9]),
        torch.tensor([-4, 4, -4]),
    ]
