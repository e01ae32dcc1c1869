import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((2, 16), "int32"), t1: T.Buffer((2, 16), "int32")):
    T.func_attr({"tirx.noalias": True})
    for i_, j_ in T.grid(2, 16):
        with T.sblock("t1"):
            i, j = T.axis.remap("SS", [i_, j_])
            t1[i, j] = a[i, 16 - 1] % T.int32(-4) // T.int32(2)


def get_inputs():
    return [
        np.array([[2, -4, -4, 3, 4, 3, 1, 3, -3, 2, -2, -2, -4, 0, 2, 0], [-2, 0, 1, 4, 2, 1, 4, -1, 2, 4, 4, -2, 0, 0, 0, -3]], "int32"),  # a
        np.array([[101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101], [101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101]], "int32"),  # t1
    ]


def reference(*arguments):
    return [np.array([[-0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0], [-2.0, -2.0, -2.0, -2.0, -2.0, -2.0, -2.0, -2.0, -2.0, -2.0, -2.0, -2.0, -2.0, -2.0, -2.0, -2.0]], "float64")]
