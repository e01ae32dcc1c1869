import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(y: T.Buffer((1,), "float32")):
    T.func_attr({"tirx.noalias": True})
    for i_, j_, k_ in T.grid(1, 1, 1):
        with T.sblock("y"):
            i, j, k = T.axis.remap("SRR", [i_, j_, k_])
            with T.init():
                y[i] = T.float32(0)
            y[i] = y[i] + 3.0


def get_inputs():
    return [
        np.array([101.0], "float32"),  # y
    ]


def reference(*arguments):
    return [np.array([3.0], "float64")]
