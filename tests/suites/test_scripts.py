import numpy as np
import pytest

from harness.suites.scripts import Code, Inexpressible, Script, call


def test_arrays_become_inputs_once_each():
    x, y = np.zeros(2), np.zeros(2)
    script = Script(call("F.elu", call("torch.cat", [x, y, x]), alpha=-np.inf))
    assert script.source == (
        "import torch\nimport torch.nn.functional as F\n\n\n"
        "class Model(torch.nn.Module):\n    def forward(self, x0, x1):\n"
        "        return F.elu(torch.cat([x0, x1, x0]), alpha=float('-inf'))\n"
    )
    assert [id(array) for array in script.inputs] == [id(x), id(y)]
    assert script.operators == ["cat", "elu"]


@pytest.mark.parametrize(
    ("function", "argument", "written"),
    [
        (".to", Code("torch.int8"), "x0.to(torch.int8)"),
        (".view", (2,), "x0.view((2,))"),
        ("[]", (..., slice(1, None)), "x0[(Ellipsis, slice(1, None, None))]"),
        ("torch.div", "it's", 'torch.div(x0, "it\'s")'),
    ],
)
def test_methods_indices_and_literals(function, argument, written):
    assert Script(call(function, np.zeros(2), argument)).source.endswith(f"return {written}\n")


def test_an_argument_without_a_literal_is_refused():
    with pytest.raises(Inexpressible, match="function"):
        Script(call("torch.add", lambda: 0))
