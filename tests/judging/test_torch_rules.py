"""The rounding that an ATen operator is allowed depends on its arguments."""

import numpy as np
import pytest

from harness.judging.rules import RoundingKind
from harness.judging.torch.rules import rule

X = np.ones((2, 3, 5), "float32")


@pytest.mark.parametrize(
    ("operator", "arguments"),
    [("div", {"rounding_mode": "floor"}), ("grid_sampler_2d", {"interpolation_mode": 1})],
)
def test_an_operator_that_only_picks_or_floors_is_exact(operator, arguments):
    assert rule(operator, arguments, is_aten=True).kind is RoundingKind.EXACT
    assert rule(operator, dict.fromkeys(arguments), is_aten=True).kind is not RoundingKind.EXACT


@pytest.mark.parametrize(
    ("operator", "arguments", "terms"),
    [
        ("avg_pool2d", {"kernel_size": [3]}, 9),
        ("avg_pool3d", {"kernel_size": [2]}, 8),
        ("avg_pool2d", {"kernel_size": [2, 5]}, 10),
        ("cumprod", {"dim": 1}, 3),
        ("_softmax", {"dim": -1}, 5),
        ("native_layer_norm", {"normalized_shape": [3, 5]}, 15),
        ("native_group_norm", {"C": 6, "HxW": 5, "group": 2}, 15),
    ],
)
def test_it_counts_the_terms_of_each_output_element(operator, arguments, terms):
    assert rule(operator, arguments, is_aten=True).terms([X], X) == terms
