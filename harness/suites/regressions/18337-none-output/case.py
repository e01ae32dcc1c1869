"""apache/tvm#18337: returning None beside a tensor segfaulted the importer"""

import torch


class Model(torch.nn.Module):
    def forward(self, a):
        return a * 2, None


def get_inputs():
    torch.manual_seed(0)
    return [torch.randn(2, 3)]
