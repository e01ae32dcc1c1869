import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(y: T.Buffer((16,), "float64")):
    T.func_attr({"tirx.noalias": True})
    for i_ in T.grid(16):
        with T.sblock("y"):
            i = T.axis.remap("S", [i_])
            y[i] = T.Cast("float64", i)


def get_inputs():
    return [
        np.array([101.0, 101.0, 101.0, 101.0, 101.0, 101.0, 101.0, 101.0, 101.0, 101.0, 101.0, 101.0, 101.0, 101.0, 101.0, 101.0], "float64"),  # y
    ]


def reference(*arguments):
    return [np.array([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12.0, 13.0, 14.0, 15.0], "float64")]
