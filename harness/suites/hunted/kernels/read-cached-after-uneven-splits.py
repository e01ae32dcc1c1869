import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((1,), "float32"), y: T.Buffer((1,), "float32")):
    T.func_attr({"tirx.noalias": True})
    for i_ in T.grid(1):
        with T.sblock("y"):
            i = T.axis.remap("S", [i_])
            y[i] = a[i]


def get_inputs():
    return [
        np.array([-0.5], "float32"),  # a
        np.array([101.0], "float32"),  # y
    ]


def reference(*arguments):
    return [np.array([-0.5], "float64")]
