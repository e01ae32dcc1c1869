import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((7,), "float32"), y: T.Buffer((4, 3), "float32")):
    T.func_attr({"tirx.noalias": True})
    t1 = T.sblock_alloc_buffer((4,), "float32")
    for j_ in T.grid(4):
        with T.sblock("t1"):
            j = T.axis.remap("S", [j_])
            t1[j] = a[j]
    for j_, k_ in T.grid(4, 3):
        with T.sblock("y"):
            j, k = T.axis.remap("SS", [j_, k_])
            y[j, k] = t1[j]


def get_inputs():
    return [
        np.array([0.0, -3.5, -2.0, -1.5, -2.5, -1.0, 0.5], "float32"),  # a
        np.array([[101.0, 101.0, 101.0], [101.0, 101.0, 101.0], [101.0, 101.0, 101.0], [101.0, 101.0, 101.0]], "float32"),  # y
    ]


def reference(*arguments):
    return [np.array([[0.0, 0.0, 0.0], [-3.5, -3.5, -3.5], [-2.0, -2.0, -2.0], [-1.5, -1.5, -1.5]], "float64")]
