"""One recorder serves capturing a script's model and cutting a model into nodes."""

import pytest

IN_THE_CELL = """
import numpy as np, torch
from harness.kinds.script.capture.torch_source import freeze
from harness.kinds.torch.calls import list_calls

def through_a_view(x):
    y = x.clone()
    y[0].add_(1)
    return y, None

with torch.inference_mode():
    linear = torch.nn.Linear(2, 2)
for model in (
    through_a_view,
    linear,
    lambda x: x[: torch.tensor(1)][np.array([0])],
    lambda x: x.to(float).type(torch.FloatTensor),
    lambda x: torch.ops.aten.add.Tensor(x, x),
):
    case = freeze(model, [np.eye(2, dtype="float32")])  # which runs what it wrote, and compares
    listed = dict.fromkeys(call["operator"] for call in list_calls(case)["calls"] if call["function"])
    assert tuple(listed) == case.operators
    print(*case.operators)
"""


@pytest.mark.cells
def test_what_is_captured_can_be_cut_into_the_same_calls(cli):
    done = cli("exec", "tvm27-x86_64", "--", "-c", IN_THE_CELL)
    operators = ["clone getitem add", "linear", "tensor getitem", "to type", "add"]
    assert (done.code, done.text.splitlines()[-5:]) == (0, operators), done.text
