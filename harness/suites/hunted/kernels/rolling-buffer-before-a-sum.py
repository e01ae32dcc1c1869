import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((3,), "float16"), y: T.Buffer((), "float32")):
    T.func_attr({"tirx.noalias": True})
    t1 = T.sblock_alloc_buffer((3,), "float16")
    t2 = T.sblock_alloc_buffer((2,), "float32")
    for i_ in T.grid(3):
        with T.sblock("t1"):
            i = T.axis.remap("S", [i_])
            t1[i] = a[i]
    for k_, l_ in T.grid(2, 2):
        with T.sblock("t2"):
            k, l = T.axis.remap("SR", [k_, l_])
            with T.init():
                t2[k] = T.float32(0)
            t2[k] = t2[k] + T.Cast("float32", t1[k + l])
    for k_ in T.grid(2):
        with T.sblock("y"):
            k = T.axis.remap("R", [k_])
            with T.init():
                y[()] = T.float32(0)
            y[()] = y[()] + t2[k]


def get_inputs():
    return [
        np.array([-2.0, -3.0, -2.5], "float16"),  # a
        np.array(101.0, "float32"),  # y
    ]


def reference(*arguments):
    return [np.array(-10.5, "float64")]
