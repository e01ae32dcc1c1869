import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(t1: T.Buffer((2, 2), "float32"), y: T.Buffer((2, 2, 2), "float32")):
    T.func_attr({"tirx.noalias": True})
    for i_, j_, k_ in T.grid(2, 2, 2):
        with T.sblock("y"):
            i, j, k = T.axis.remap("SSS", [i_, j_, k_])
            y[i, j, k] = t1[i, (j + 1) % 2]


def get_inputs():
    return [
        np.array([[-3.5, -2.0], [4.0, 1.0]], "float32"),  # t1
        np.array([[[101.0, 101.0], [101.0, 101.0]], [[101.0, 101.0], [101.0, 101.0]]], "float32"),  # y
    ]


def reference(*arguments):
    return [np.array([[[-2.0, -2.0], [-3.5, -3.5]], [[1.0, 1.0], [4.0, 4.0]]], "float64")]
