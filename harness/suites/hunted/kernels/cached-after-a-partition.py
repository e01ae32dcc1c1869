import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(t1: T.Buffer((1, 4), "float32"), y: T.Buffer((4,), "float32")):
    T.func_attr({"tirx.noalias": True})
    t2 = T.sblock_alloc_buffer((4,), "float32")
    for j_ in T.grid(4):
        with T.sblock("t2"):
            j = T.axis.remap("S", [j_])
            t2[j] = t1[0 % 3, j]
    for j_ in T.grid(4):
        with T.sblock("y"):
            j = T.axis.remap("S", [j_])
            y[j] = t2[j]


def get_inputs():
    return [
        np.array([[-3.0, 4.0, -2.5, 4.0]], "float32"),  # t1
        np.array([101.0, 101.0, 101.0, 101.0], "float32"),  # y
    ]


def reference(*arguments):
    return [np.array([-3.0, 4.0, -2.5, 4.0], "float64")]
