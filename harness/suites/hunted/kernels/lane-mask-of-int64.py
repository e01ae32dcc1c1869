import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(ni: T.int64, a_handle: T.handle, y_handle: T.handle):
    T.func_attr({"tirx.noalias": True})
    a = T.match_buffer(a_handle, (ni,), "uint32")
    y = T.match_buffer(y_handle, (ni,), "uint32")
    for i_ in T.grid(ni):
        with T.sblock("y"):
            i = T.axis.remap("S", [i_])
            y[i] = a[i]


def get_inputs():
    return [
        1,  # ni
        np.array([3], "uint32"),  # a
        np.array([101], "uint32"),  # y
    ]


def reference(*arguments):
    return [np.array([3.0], "float64")]
