import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(s2: T.int32, a: T.Buffer((4,), "float32"), t2: T.Buffer((4,), "float32")):
    T.func_attr({"tirx.noalias": True})
    t1 = T.sblock_alloc_buffer((4,), "float32")
    for j_ in T.grid(4):
        with T.sblock("t1"):
            j = T.axis.remap("S", [j_])
            t1[j] = a[j]
    for j_ in T.grid(4):
        with T.sblock("t2"):
            j = T.axis.remap("S", [j_])
            t2[j] = t1[(j + s2) % 4]


def get_inputs():
    return [
        6,  # s2
        np.array([-3.0, -4.0, -2.5, -2.5], "float32"),  # a
        np.array([101.0, 101.0, 101.0, 101.0], "float32"),  # t2
    ]


def reference(*arguments):
    return [np.array([-2.5, -2.5, -3.0, -4.0], "float64")]
