import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(s3: T.int32, b: T.Buffer((4,), "float32"), y: T.Buffer((4,), "float32")):
    T.func_attr({"tirx.noalias": True})
    for j_ in T.grid(4):
        with T.sblock("y"):
            j = T.axis.remap("S", [j_])
            if j < s3:
                y[j] = b[j]


def get_inputs():
    return [
        3,  # s3
        np.array([1.0, 1.0, 3.0, 4.0], "float32"),  # b
        np.array([101.0, 101.0, 101.0, 101.0], "float32"),  # y
    ]


def reference(*arguments):
    return [np.array([1.0, 1.0, 3.0, 101.0], "float64")]
