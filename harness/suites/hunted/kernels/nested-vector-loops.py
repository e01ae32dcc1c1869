import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(t1: T.Buffer((1, 1), "float32"), y: T.Buffer((1,), "float32")):
    T.func_attr({"tirx.noalias": True})
    for j_, i_ in T.grid(1, 1):
        with T.sblock("y"):
            j, i = T.axis.remap("SR", [j_, i_])
            with T.init():
                y[j] = T.float32(0)
            y[j] = y[j] + t1[i, j]


def get_inputs():
    return [
        np.array([[-4.0]], "float32"),  # t1
        np.array([101.0], "float32"),  # y
    ]


def reference(*arguments):
    return [np.array([-4.0], "float64")]
