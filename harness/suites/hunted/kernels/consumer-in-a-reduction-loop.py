import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(t2: T.Buffer((3,), "int32"), y: T.Buffer((), "int32")):
    T.func_attr({"tirx.noalias": True})
    t3 = T.sblock_alloc_buffer((3,), "int32")
    for i_, k_ in T.grid(3, 2):
        with T.sblock("t3"):
            i, k = T.axis.remap("SR", [i_, k_])
            with T.init():
                t3[i] = T.int32(0)
            t3[i] = t3[i] + t2[i]
    for i_ in T.grid(3):
        with T.sblock("y"):
            i = T.axis.remap("R", [i_])
            with T.init():
                y[()] = T.int32(0)
            y[()] = y[()] + t3[i]


def get_inputs():
    return [
        np.array([3, 0, 4], "int32"),  # t2
        np.array(101, "int32"),  # y
    ]


def reference(*arguments):
    return [np.array(14.0, "float64")]
