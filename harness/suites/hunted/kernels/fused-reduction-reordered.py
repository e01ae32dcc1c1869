import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((2, 3), "float32"), t1: T.Buffer((2,), "float32")):
    T.func_attr({"tirx.noalias": True})
    for i_, j_ in T.grid(2, 3):
        with T.sblock("t1"):
            i, j = T.axis.remap("SR", [i_, j_])
            with T.init():
                t1[i] = T.float32(0)
            t1[i] = t1[i] + a[i, j]


def get_inputs():
    return [
        np.array([[3.5, 3.5, 2.0], [-2.0, 0.0, 3.0]], "float32"),  # a
        np.array([101.0, 101.0], "float32"),  # t1
    ]


def reference(*arguments):
    return [np.array([9.0, 1.0], "float64")]
