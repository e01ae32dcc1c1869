"""Which models cross mode leaves to the emulator, as the compiling machine folds their constants."""

import onnx.parser
import pytest

from harness.kinds.onnx import folding

CONSTANTS = "<float f = {3e10}, int64 i = {3}, bool b = {1}>"


@pytest.mark.parametrize(
    ("nodes", "depends_on_the_machine"),
    [
        ("c = Mul(f, f)", False),
        ("c = Exp(f)", True),
        ("c = Exp(x)", False),
        ("c = Cast<to=1>(i)", False),
        ("c = CastLike(i, x)", False),
        ("k = Cast<to=6>(i)  c = Cast<to=1>(k)", False),
        ("k = Cast<to=6>(b)  c = Cast<to=1>(k)", False),
        ("k = Cast<to=6>(f)  c = Cast<to=1>(k)", True),
        ("k = Div(i, i)  c = Cast<to=1>(k)", True),
        ("n = Size(x)  k = Div(n, i)  c = Cast<to=1>(k)", False),
    ],
)
def test_only_what_every_machine_folds_alike_may_be_crossed(nodes, depends_on_the_machine):
    graph = f"g (float[2] x) => (float[2] y) {CONSTANTS} {{ {nodes}  y = Add(x, c) }}"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    assert folding.in_onnx(model) is depends_on_the_machine


OF_TORCH = """
import numpy as np, torch, types
from harness.kinds.script.capture.torch_source import freeze
from harness.kinds.torch.subject import TorchSubject

weight = torch.rand(2, 2)
for function in (lambda x: x.exp() @ weight, lambda x: x @ weight.t(), lambda x: x @ weight.exp()):
    case = freeze(function, [np.ones((2, 2), "float32")])
    print(TorchSubject(case).needs_own_compiler(types.SimpleNamespace(folds_constants=True)))
"""


@pytest.mark.cells
def test_a_torch_module_may_move_its_weights_but_not_compute_from_them_alone(cli):
    done = cli("exec", "tvm19-x86_64", "--", "-c", OF_TORCH)
    assert (done.code, done.text.split()[-3:]) == (0, ["False", "False", "True"]), done.text
