import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((1,), "uint8"), t3: T.Buffer((1,), "int32")):
    T.func_attr({"tirx.noalias": True})
    t1 = T.sblock_alloc_buffer((1,), "uint8")
    t2 = T.sblock_alloc_buffer((1,), "uint8")
    for j_ in T.grid(1):
        with T.sblock("t1"):
            j = T.axis.remap("S", [j_])
            t1[j] = a[j]
    for j_ in T.grid(1):
        with T.sblock("t2"):
            j = T.axis.remap("S", [j_])
            t2[j] = t1[j]
    for j_ in T.grid(1):
        with T.sblock("t3"):
            j = T.axis.remap("S", [j_])
            t3[j] = T.Cast("int32", t2[j]) + T.Cast("int32", t1[j])


def get_inputs():
    return [
        np.array([3], "uint8"),  # a
        np.array([101], "int32"),  # t3
    ]


def reference(*arguments):
    return [np.array([6.0], "float64")]
