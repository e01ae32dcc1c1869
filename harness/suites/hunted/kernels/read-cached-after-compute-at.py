import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((2, 1, 1), "float32"), b: T.Buffer((2, 1), "float32"), c: T.Buffer((4,), "float32"), d: T.Buffer((2, 1, 2), "float32"), y: T.Buffer((2,), "float32")):
    T.func_attr({"tirx.noalias": True})
    t1 = T.sblock_alloc_buffer((2, 1), "float32")
    for i_, j_, k_ in T.grid(2, 1, 1):
        with T.sblock("t1"):
            i, j, k = T.axis.remap("SSR", [i_, j_, k_])
            with T.init():
                t1[i, j] = T.float32(0)
            t1[i, j] = t1[i, j] + (a[i, j, k] * (b[i, j] + c[i]) + d[i, j, k])
    for l_ in T.grid(2):
        with T.sblock("y"):
            l = T.axis.remap("S", [l_])
            y[l] = t1[2 % 2, l % 1] + t1[l, l % 1]


def get_inputs():
    return [
        np.array([[[1.5]], [[1.0]]], "float32"),  # a
        np.array([[-1.5], [-2.5]], "float32"),  # b
        np.array([-2.0, -1.5, 2.5, 2.5], "float32"),  # c
        np.array([[[-2.0, 1.0]], [[-0.5, -3.5]]], "float32"),  # d
        np.array([101.0, 101.0], "float32"),  # y
    ]


def reference(*arguments):
    return [np.array([-14.5, -11.75], "float64")]
