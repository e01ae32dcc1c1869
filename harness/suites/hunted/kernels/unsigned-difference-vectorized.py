import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(y: T.Buffer((1, 2), "uint8")):
    T.func_attr({"tirx.noalias": True})
    t1 = T.sblock_alloc_buffer((), "uint8")
    for k_ in T.grid(1):
        with T.sblock("t1"):
            k = T.axis.remap("R", [k_])
            with T.init():
                t1[()] = T.uint8(0)
            t1[()] = t1[()] + T.uint8(3)
    for k_, l_ in T.grid(1, 2):
        with T.sblock("y"):
            k, l = T.axis.remap("SS", [k_, l_])
            y[k, l] = t1[()] - T.Cast("uint8", l)


def get_inputs():
    return [
        np.array([[101, 101]], "uint8"),  # y
    ]


def reference(*arguments):
    return [np.array([[3.0, 2.0]], "float64")]
