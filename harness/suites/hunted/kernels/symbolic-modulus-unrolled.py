import numpy as np
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(ni: T.int32, t2_handle: T.handle, y: T.Buffer((), "int16")):
    T.func_attr({"tirx.noalias": True})
    t2 = T.match_buffer(t2_handle, (ni,), "int16")
    for l_ in T.grid(2):
        with T.sblock("y"):
            l = T.axis.remap("R", [l_])
            with T.init():
                y[()] = T.int16(0)
            y[()] = y[()] + t2[(3 - l) % ni]


def get_inputs():
    return [
        1,  # ni
        np.array([0], "int16"),  # t2
        np.array(101, "int16"),  # y
    ]


def reference(*arguments):
    return [np.array(0.0, "float64")]
