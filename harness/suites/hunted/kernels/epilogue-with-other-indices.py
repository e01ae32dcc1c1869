import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(t1: T.Buffer((1, 2, 2), "int32"), y: T.Buffer((4,), "int32")):
    T.func_attr({"tirx.noalias": True})
    t2 = T.sblock_alloc_buffer((2,), "int32")
    for j_, k_ in T.grid(2, 2):
        with T.sblock("t2"):
            j, k = T.axis.remap("SR", [j_, k_])
            with T.init():
                t2[j] = T.int32(0)
            t2[j] = t2[j] + t1[0, j, k]
    for l_ in T.grid(4):
        with T.sblock("y"):
            l = T.axis.remap("S", [l_])
            y[l] = T.if_then_else(2 * 2 - l < 2, t2[2 * 2 - l], T.int32(0))


def get_inputs():
    return [
        np.array([[[-2, 4], [-3, 2]]], "int32"),  # t1
        np.array([101, 101, 101, 101], "int32"),  # y
    ]


def reference(*arguments):
    return [np.array([0.0, 0.0, 0.0, -1.0], "float64")]
