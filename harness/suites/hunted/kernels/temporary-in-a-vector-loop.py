import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((2,), "int32"), y: T.Buffer((2,), "int32")):
    T.func_attr({"tirx.noalias": True})
    t1 = T.sblock_alloc_buffer((2,), "int32")
    for i_ in T.grid(2):
        with T.sblock("t1"):
            i = T.axis.remap("S", [i_])
            t1[i] = a[i]
    for i_ in T.grid(2):
        with T.sblock("y"):
            i = T.axis.remap("S", [i_])
            y[i] = t1[i]


def get_inputs():
    return [
        np.array([0, -1], "int32"),  # a
        np.array([101, 101], "int32"),  # y
    ]


def reference(*arguments):
    return [np.array([0.0, -1.0], "float64")]
