"""A module that a script has only as TorchScript is captured as Python that computes the same."""

import json

import pytest

IN_THE_CELL = """
import io, json, numpy as np, torch
from harness.kinds.script.capture import torch_source, torchscript
from harness.kinds.torch import torch_case

class Branches(torch.nn.Module):
    def forward(self, x):
        y = x.sin() if x.dim() == 2 else torch.add(x, x.cos(), alpha=3)
        return y * (x.size(2) // 3 + len(x.shape) / 8) if x.size(1) != x.size(3) else y

class Loops(torch.nn.Module):
    def forward(self, x):
        for turn in range(3):
            x = x * 0.5 + turn
        count = 0
        while count < 2:
            x, count = -x.tanh(), count + 1
        return x

class Unpacks(torch.nn.Module):
    def forward(self, x):
        left, right = x.chunk(2, 1)
        values, places = left.max(2)
        return torch.cat([right, left], 1), values + places

class Reshapes(torch.nn.Module):
    def forward(self, x):
        return x.reshape(x.size(1), -1)

def loaded(module):
    torch.jit.save(module, file := io.BytesIO())
    file.seek(0)
    return torch.jit.load(file)

x = torch.randn(1, 2, 4, 4)
modules = {kind.__name__: torch.jit.script(kind()) for kind in (Branches, Loops, Unpacks)}
convolutions = (torch.nn.Conv2d(2, 4, 2, 2, 1, groups=2), torch.nn.ConvTranspose2d(2, 3, 3, 2, 1, 1))
for module in (Reshapes(), *convolutions):
    modules[type(module).__name__] = torch.jit.trace(module, x)
agrees, other = {}, torch.randn(1, 2, 4, 4)
for name, module in modules.items():
    module = loaded(module)
    captured = torch_case.thaw(torch_source.freeze(torchscript.interpreter(module), [x.numpy()]))
    got, wanted = (torch.utils._pytree.tree_leaves(each(other)) for each in (captured, module))
    agrees[name] = len(got) == len(wanted) and all(map(torch.equal, got, wanted))
print(json.dumps(agrees))
"""


@pytest.mark.cells
def test_the_captured_module_agrees_on_other_inputs(cli):
    (cli.folder / "modules.py").write_text(IN_THE_CELL)  # torch.jit.script reads the source
    done = cli("exec", "tvm19-x86_64", "--", "modules.py")
    assert done.code == 0, done.text
    names = ("Branches", "Loops", "Unpacks", "Reshapes", "Conv2d", "ConvTranspose2d")
    assert json.loads(done.text.splitlines()[-1]) == dict.fromkeys(names, True)
