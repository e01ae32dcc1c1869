import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((1, 1), "int32"), y: T.Buffer((1,), "int32")):
    T.func_attr({"tirx.noalias": True})
    for i_, j_ in T.grid(1, 1):
        with T.sblock("y"):
            i, j = T.axis.remap("SR", [i_, j_])
            with T.init():
                y[i] = T.int32(0)
            y[i] = y[i] + a[i, j]


def get_inputs():
    return [
        np.array([[-2]], "int32"),  # a
        np.array([101], "int32"),  # y
    ]


def reference(*arguments):
    return [np.array([-2.0], "float64")]
