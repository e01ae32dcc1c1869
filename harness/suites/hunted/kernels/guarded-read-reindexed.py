import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(ni: T.int32, t1_handle: T.handle, y: T.Buffer((8,), "int32")):
    T.func_attr({"tirx.noalias": True})
    t1 = T.match_buffer(t1_handle, (ni, 8), "int32")
    for j_, l_ in T.grid(8, ni + 2):
        with T.sblock("y"):
            j, l = T.axis.remap("SR", [j_, l_])
            with T.init():
                y[j] = T.int32(0)
            y[j] = y[j] + T.if_then_else(l < ni, t1[l, j], T.int32(0))


def get_inputs():
    return [
        1,  # ni
        np.array([[1, -4, 3, 3, 3, -1, -1, 1]], "int32"),  # t1
        np.array([101, 101, 101, 101, 101, 101, 101, 101], "int32"),  # y
    ]


def reference(*arguments):
    return [np.array([1.0, -4.0, 3.0, 3.0, 3.0, -1.0, -1.0, 1.0], "float64")]
