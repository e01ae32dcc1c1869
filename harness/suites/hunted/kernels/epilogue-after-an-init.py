import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((1,), "int64"), t1: T.Buffer((), "int64")):
    T.func_attr({"tirx.noalias": True})
    for j_ in T.grid(1):
        with T.sblock("t1"):
            j = T.axis.remap("R", [j_])
            with T.init():
                t1[()] = T.int64(2)
            t1[()] = t1[()] + a[j]


def get_inputs():
    return [
        np.array([-1], "int64"),  # a
        np.array(101, "int64"),  # t1
    ]


def reference(*arguments):
    return [np.array(1.0, "float64")]
