import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((1,), "uint16"), y: T.Buffer((), "uint16")):
    T.func_attr({"tirx.noalias": True})
    t1 = T.sblock_alloc_buffer((1,), "uint16")
    for i_ in T.grid(1):
        with T.sblock("t1"):
            i = T.axis.remap("S", [i_])
            t1[i] = a[i]
    for j_ in T.grid(3):
        with T.sblock("y"):
            j = T.axis.remap("R", [j_])
            with T.init():
                y[()] = T.uint16(0)
            y[()] = y[()] + T.if_then_else(0 <= j - 2, t1[j - 2], T.uint16(1))


def get_inputs():
    return [
        np.array([0], "uint16"),  # a
        np.array(101, "uint16"),  # y
    ]


def reference(*arguments):
    return [np.array(2.0, "float64")]
