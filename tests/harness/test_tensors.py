import numpy as np
import pytest

from harness import tensors


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", tensors.BFLOAT16, ">f8"])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_an_array_survives_encoding(dtype, shape):
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype).T
    [found], nothing = tensors.decode(tensors.encode({"x": ([array], None)}))["x"]
    assert (found.shape, found.dtype.name, found.tolist()) == (array.shape, array.dtype.name, array.tolist())
    assert nothing is None


def test_a_fingerprint_tells_zeros_apart_but_not_nans():
    def of(*values):
        return tensors.fingerprint([[np.array(values, "float32")]])

    assert of(np.nan, 1) == of(-np.nan, 1)
    assert len({of(0.0, 1), of(-0.0, 1), of(np.nan, 1), of(0.0, 1.0000001)}) == 4
