import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((1, 4, 2), "int32"), y: T.Buffer((1,), "int32")):
    T.func_attr({"tirx.noalias": True})
    t1 = T.sblock_alloc_buffer((1,), "int32")
    for j_ in T.grid(1):
        with T.sblock("t1"):
            j = T.axis.remap("S", [j_])
            t1[j] = a[0 // 4, 0, j]
    for j_ in T.grid(1):
        with T.sblock("y"):
            j = T.axis.remap("S", [j_])
            y[j] = t1[j]


def get_inputs():
    return [
        np.array([[[2, -4], [0, -2], [-4, 2], [-3, 3]]], "int32"),  # a
        np.array([101], "int32"),  # y
    ]


def reference(*arguments):
    return [np.array([2.0], "float64")]
