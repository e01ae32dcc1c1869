import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((9, 1), "float64"), y: T.Buffer((9, 1), "float64")):
    T.func_attr({"tirx.noalias": True})
    for i_, j_ in T.grid(9, 1):
        with T.sblock("y"):
            i, j = T.axis.remap("SS", [i_, j_])
            if i < 8:
                y[i, j] = a[i, j]


def get_inputs():
    return [
        np.array([[0.0], [-3.5], [-2.5], [0.5], [-2.0], [3.0], [0.5], [-0.5], [-0.5]], "float64"),  # a
        np.array([[101.0], [101.0], [101.0], [101.0], [101.0], [101.0], [101.0], [101.0], [101.0]], "float64"),  # y
    ]


def reference(*arguments):
    return [np.array([[0.0], [-3.5], [-2.5], [0.5], [-2.0], [3.0], [0.5], [-0.5], [101.0]], "float64")]
