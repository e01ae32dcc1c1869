import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(t1: T.Buffer((2,), "float16"), y: T.Buffer((4,), "float16")):
    T.func_attr({"tirx.noalias": True})
    for j_ in T.grid(4):
        with T.sblock("y"):
            j = T.axis.remap("S", [j_])
            y[j] = t1[(2 - 1 - j) % 2]


def get_inputs():
    return [
        np.array([-1.0, 0.5], "float16"),  # t1
        np.array([101.0, 101.0, 101.0, 101.0], "float16"),  # y
    ]


def reference(*arguments):
    return [np.array([0.5, -1.0, 0.5, -1.0], "float64")]
