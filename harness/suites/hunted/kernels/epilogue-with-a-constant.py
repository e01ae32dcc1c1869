import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(d: T.Buffer((), "int32"), t1: T.Buffer((1, 1), "int32"), t3: T.Buffer((), "int32")):
    T.func_attr({"tirx.noalias": True})
    t2 = T.sblock_alloc_buffer((), "int32")
    for k_ in T.grid(3):
        with T.sblock("t2"):
            k = T.axis.remap("R", [k_])
            with T.init():
                t2[()] = T.int32(0)
            t2[()] = t2[()] + t1[0, k % 1]
    with T.sblock("t3"):
        t3[()] = t2[()] + T.int32(3) + d[()]


def get_inputs():
    return [
        np.array(2, "int32"),  # d
        np.array([[0]], "int32"),  # t1
        np.array(101, "int32"),  # t3
    ]


def reference(*arguments):
    return [np.array(5.0, "float64")]
