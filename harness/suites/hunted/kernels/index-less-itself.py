import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(t2: T.Buffer((), "float16"), y: T.Buffer((2,), "int8")):
    T.func_attr({"tirx.noalias": True})
    t3 = T.sblock_alloc_buffer((2,), "int8")
    for i_ in T.grid(2):
        with T.sblock("t3"):
            i = T.axis.remap("S", [i_])
            t3[i] = T.Cast("int8", t2[()])
    for i_ in T.grid(2):
        with T.sblock("y"):
            i = T.axis.remap("S", [i_])
            y[i] = t3[i - i]


def get_inputs():
    return [
        np.array(-2.0, "float16"),  # t2
        np.array([101, 101], "int8"),  # y
    ]


def reference(*arguments):
    return [np.array([-2.0, -2.0], "float64")]
