import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(s2: T.int32, t1: T.Buffer((32,), "int32"), t2: T.Buffer((30,), "int32")):
    T.func_attr({"tirx.noalias": True})
    for j_, k_ in T.grid(30, 3):
        with T.sblock("t2"):
            j, k = T.axis.remap("SR", [j_, k_])
            with T.init():
                t2[j] = T.min_value("int32")
            t2[j] = T.max(t2[j], T.if_then_else(T.Or(j >= s2, k < j), t1[j + k], T.int32(3)))


def get_inputs():
    return [
        11,  # s2
        np.array([0, 0, 1, -4, 4, 4, 4, -3, 2, 1, 3, 2, 1, 0, -1, -2, -3, -4, 2, -1, -2, -3, -2, -4, -1, 2, -2, 1, 3, 3, 4, -1], "int32"),  # t1
        np.array([101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101], "int32"),  # t2
    ]


def reference(*arguments):
    return [np.array([3.0, 3.0, 3.0, 4.0, 4.0, 4.0, 4.0, 2.0, 3.0, 3.0, 3.0, 2.0, 1.0, 0.0, -1.0, -2.0, 2.0, 2.0, 2.0, -1.0, -2.0, -2.0, -1.0, 2.0, 2.0, 2.0, 3.0, 3.0, 4.0, 4.0], "float64")]
