import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(t1: T.Buffer((1,), "float32"), t2: T.Buffer((), "float32")):
    T.func_attr({"tirx.noalias": True})
    for i_ in T.grid(1):
        with T.sblock("t2"):
            i = T.axis.remap("R", [i_])
            with T.init():
                t2[()] = T.float32(0)
            t2[()] = t2[()] + t1[1 - 1]


def get_inputs():
    return [
        np.array([-2.5], "float32"),  # t1
        np.array(101.0, "float32"),  # t2
    ]


def reference(*arguments):
    return [np.array(-2.5, "float64")]
