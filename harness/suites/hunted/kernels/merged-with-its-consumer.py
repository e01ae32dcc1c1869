import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((2,), "float32"), y: T.Buffer((2,), "float32")):
    T.func_attr({"tirx.noalias": True})
    t1 = T.sblock_alloc_buffer((), "float32")
    for j_ in T.grid(2):
        with T.sblock("t1"):
            j = T.axis.remap("R", [j_])
            with T.init():
                t1[()] = T.float32(0)
            t1[()] = t1[()] + a[j]
    for j_ in T.grid(2):
        with T.sblock("y"):
            j = T.axis.remap("S", [j_])
            y[j] = t1[()]


def get_inputs():
    return [
        np.array([3.0, -2.0], "float32"),  # a
        np.array([101.0, 101.0], "float32"),  # y
    ]


def reference(*arguments):
    return [np.array([1.0, 1.0], "float64")]
