import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(y: T.Buffer((2,), "int16")):
    T.func_attr({"tirx.noalias": True})
    t1 = T.sblock_alloc_buffer((2,), "int16")
    for j_ in T.grid(2):
        with T.sblock("t1"):
            j = T.axis.remap("S", [j_])
            t1[j] = T.Cast("int16", j >= 2 - 1)
    for j_ in T.grid(2):
        with T.sblock("y"):
            j = T.axis.remap("S", [j_])
            y[j] = t1[j] + t1[j]


def get_inputs():
    return [
        np.array([101, 101], "int16"),  # y
    ]


def reference(*arguments):
    return [np.array([0.0, 2.0], "float64")]
