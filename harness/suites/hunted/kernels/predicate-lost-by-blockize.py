import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((1,), "int16"), y: T.Buffer((1,), "int16")):
    T.func_attr({"tirx.noalias": True})
    for i_ in T.grid(1):
        with T.sblock("y"):
            i = T.axis.remap("S", [i_])
            T.where(i_ <= -40)
            y[i] = a[i]


def get_inputs():
    return [
        np.array([-1], "int16"),  # a
        np.array([101], "int16"),  # y
    ]


def reference(*arguments):
    return [np.array([101.0], "float64")]
