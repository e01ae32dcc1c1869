import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(t1: T.Buffer((T.int64(3),), "uint16"), y: T.Buffer((T.int64(6),), "uint16")):
    T.func_attr({"tirx.noalias": True})
    for j_ in T.grid(T.int64(6)):
        with T.sblock("y"):
            j = T.axis.remap("S", [j_])
            if j == 3:
                y[j] = T.if_then_else(j - 2 < 3, t1[j - 2], T.uint16(0))


def get_inputs():
    return [
        np.array([2, 4, 1], "uint16"),  # t1
        np.array([101, 101, 101, 101, 101, 101], "uint16"),  # y
    ]


def reference(*arguments):
    return [np.array([101.0, 101.0, 101.0, 4.0, 101.0, 101.0], "float64")]
