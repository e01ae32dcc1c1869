"""`tvm-matrix hunt`."""

from __future__ import annotations

from matrix.hunt import generator, session
from matrix.hunt.options import HuntOptions


def hunt(options: HuntOptions) -> int:
    return session.hunt_among(generator.generate, options)
