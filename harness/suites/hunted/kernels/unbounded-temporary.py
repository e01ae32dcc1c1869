import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(ni: T.int32, a_handle: T.handle, y_handle: T.handle):
    T.func_attr({"tirx.noalias": True})
    a = T.match_buffer(a_handle, (ni, 3, 1), "uint8")
    y = T.match_buffer(y_handle, (ni, 1), "uint32")
    t1 = T.sblock_alloc_buffer((ni,), "uint32")
    for i_, l_ in T.grid(ni, 1):
        with T.sblock("t1"):
            i, l = T.axis.remap("SR", [i_, l_])
            with T.init():
                t1[i] = T.uint32(0)
            t1[i] = t1[i] + T.Cast("uint32", a[i, 0, 1 - 1])
    for i_, l_ in T.grid(ni, 1):
        with T.sblock("y"):
            i, l = T.axis.remap("SS", [i_, l_])
            y[i, l] = t1[i] * t1[ni - 1 - i]


def get_inputs():
    return [
        1,  # ni
        np.array([[[60], [80], [71]]], "uint8"),  # a
        np.array([[101]], "uint32"),  # y
    ]


def reference(*arguments):
    return [np.array([[3600.0]], "float64")]
