"""`tvm-matrix hunt`."""

from __future__ import annotations

from matrix.errors import UsageError
from matrix.hunt import generator, session
from matrix.hunt.kernels import session as kernel_session
from matrix.hunt.kernels import trial
from matrix.hunt.options import HuntOptions


def hunt(options: HuntOptions) -> int:
    if (options.graphs is None) == (options.kernels is None):
        raise UsageError("a hunt is among graphs or among kernels. Give either --graphs N or --kernels N.")
    if options.graphs:
        return session.hunt_among(generator.generate, options)
    if options.avoid:
        raise UsageError("--avoid names ONNX operators, which kernels do not have. Drop it.")
    return kernel_session.hunt_among(trial.generate, options)
