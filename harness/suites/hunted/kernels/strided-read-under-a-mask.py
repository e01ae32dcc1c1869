import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((4, 4), "float32"), b: T.Buffer((4, 4), "float32"), y: T.Buffer((4, 4), "float32")):
    T.func_attr({"tirx.noalias": True})
    for i_, j_ in T.grid(4, 4):
        with T.sblock("y"):
            i, j = T.axis.remap("SS", [i_, j_])
            y[i, j] = a[j, i] + b[i, j]


def get_inputs():
    return [
        np.array([[-0.5, 1.5, 3.5, -3.5], [4.0, -2.5, -1.5, 4.0], [1.0, 1.0, -4.0, 0.5], [-2.0, -2.5, -2.0, 1.5]], "float32"),  # a
        np.array([[-3.5, 0.5, 2.0, -0.5], [2.0, 1.5, -2.0, 1.0], [-0.5, 2.0, 1.5, 1.0], [0.0, 3.0, 2.0, 4.0]], "float32"),  # b
        np.array([[101.0, 101.0, 101.0, 101.0], [101.0, 101.0, 101.0, 101.0], [101.0, 101.0, 101.0, 101.0], [101.0, 101.0, 101.0, 101.0]], "float32"),  # y
    ]


def reference(*arguments):
    return [np.array([[-4.0, 4.5, 3.0, -2.5], [3.5, -1.0, -1.0, -1.5], [3.0, 0.5, -2.5, -1.0], [-3.5, 7.0, 2.5, 5.5]], "float64")]
