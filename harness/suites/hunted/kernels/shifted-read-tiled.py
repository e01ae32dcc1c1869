import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((5, 2), "int8"), t2: T.Buffer((5, 2), "int32")):
    T.func_attr({"tirx.noalias": True})
    t1 = T.sblock_alloc_buffer((5, 2), "int32")
    for i_, k_, l_ in T.grid(5, 2, 2):
        with T.sblock("t1"):
            i, k, l = T.axis.remap("SSR", [i_, k_, l_])
            with T.init():
                t1[i, k] = T.int32(0)
            t1[i, k] = t1[i, k] + T.Cast("int32", a[i, l])
    for i_, k_, l_ in T.grid(5, 2, 2):
        with T.sblock("t2"):
            i, k, l = T.axis.remap("SSR", [i_, k_, l_])
            with T.init():
                t2[i, k] = T.int32(0)
            t2[i, k] = t2[i, k] + T.if_then_else(i + 4 < 5, t1[i + 4, k], T.int32(1))


def get_inputs():
    return [
        np.array([[-33, 40], [-95, -56], [-101, 101], [117, 56], [83, 102]], "int8"),  # a
        np.array([[101, 101], [101, 101], [101, 101], [101, 101], [101, 101]], "int32"),  # t2
    ]


def reference(*arguments):
    return [np.array([[370.0, 370.0], [2.0, 2.0], [2.0, 2.0], [2.0, 2.0], [2.0, 2.0]], "float64")]
