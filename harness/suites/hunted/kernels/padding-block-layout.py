import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(t1: T.Buffer((4,), "float16")):
    T.func_attr({"tirx.noalias": True})
    for i_ in T.grid(4):
        with T.sblock("t1"):
            i = T.axis.remap("S", [i_])
            t1[i] = T.float16(1)


def get_inputs():
    return [
        np.array([101.0, 101.0, 101.0, 101.0], "float16"),  # t1
    ]


def reference(*arguments):
    return [np.array([1.0, 1.0, 1.0, 1.0], "float64")]
