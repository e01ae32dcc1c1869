import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.Buffer((3, 16), "float32"), y: T.Buffer((), "float32")):
    T.func_attr({"tirx.noalias": True})
    for j_ in T.grid(16):
        with T.sblock("y"):
            j = T.axis.remap("R", [j_])
            with T.init():
                y[()] = T.float32(0)
            y[()] = y[()] + a[0, j]


def get_inputs():
    return [
        np.array([[-1.5, 0.0, -0.5, -0.5, -4.0, -1.0, -2.0, 0.0, 4.0, -2.5, -3.5, -1.5, -2.0, -2.0, 1.5, 4.0], [-0.5, 2.5, -2.0, 1.5, 1.5, -3.0, -4.0, 1.0, -4.0, -1.5, 0.0, -4.0, -4.0, 0.5, 1.5, -3.0], [2.5, 0.5, 1.0, 2.0, 0.5, -4.0, -1.0, 0.0, 0.5, 2.5, -3.0, 1.0, -2.0, 3.0, 3.5, -3.5]], "float32"),  # a
        np.array(101.0, "float32"),  # y
    ]


def reference(*arguments):
    return [np.array(-11.5, "float64")]
