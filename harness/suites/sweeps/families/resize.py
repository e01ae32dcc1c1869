"""Resize: method, coordinate mode and rounding, up and down, and Relay's export of it."""

from __future__ import annotations

from typing import Any

from harness.suites.scripts import Call, call
from harness.suites.sweeps.graphs import Op, const, op
from harness.suites.sweeps.grids import BOTH, Draw, sweep

Size = tuple[int, int]

SOURCE = (1, 2, 6, 10)
# Doubling and halving put coordinates exactly on ties; the other ratios have no exact float.
SIZES: dict[str, Size] = {"double": (12, 20), "half": (3, 5), "up": (11, 17), "down": (5, 7)}
COORDINATES = ("half_pixel", "align_corners", "asymmetric")
ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
SMOOTH = ("linear", "cubic")
METHODS = ("nearest", *SMOOTH)
UP_AND_DOWN = {name: SIZES[name] for name in ("up", "down")}


@sweep("resize/onnx", method=["nearest"], coordinates=COORDINATES, rounding=ROUNDINGS, size=SIZES)
@sweep("resize/onnx", method=SMOOTH, coordinates=COORDINATES, size=SIZES)
@sweep(
    "resize/onnx", method=METHODS, coordinates=["pytorch_half_pixel"], size={**UP_AND_DOWN, "one-row": (1, 7)}
)
@sweep("resize/onnx", method=["cubic"], a=[-0.5, -0.75], exclude_outside=BOTH, size=UP_AND_DOWN)
@sweep("resize/onnx", method=SMOOTH, antialias=[True], size={"down": SIZES["down"]})
def by_sizes(
    draw: Draw,
    method: str,
    size: Size,
    coordinates: str | None = None,
    rounding: str | None = None,
    a: float | None = None,
    **flags: bool,
) -> Op:
    sizes = const([*SOURCE[:2], *size])
    modes: dict[str, Any] = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding, **flags}
    return op("Resize", draw(*SOURCE), None, None, sizes, mode=method, cubic_coeff_a=a, **modes)


@sweep("resize/onnx", method=METHODS, coordinates=["half_pixel", "asymmetric"], scale=[0.75, 1.25, 3.0])
@sweep("resize/onnx", method=["linear"], coordinates=["half_pixel_symmetric"], scale=[0.75, 1.25])
def by_scales(draw: Draw, method: str, coordinates: str, scale: float) -> Op:
    """Where size times scale is not whole, the coordinates follow the scale and not the rounded size."""
    scales = const([1, 1, scale, scale])
    return op(
        "Resize",
        draw(*SOURCE),
        None,
        scales,
        mode=method,
        coordinate_transformation_mode=coordinates,
        opset=19,
    )


@sweep("resize/onnx", method=["nearest", "linear"], dims=[1, 3], scale=[0.5, 2.0])
def other_ranks(draw: Draw, method: str, dims: int, scale: float) -> Op:
    return op("Resize", draw(1, 2, *[4, 6, 8][-dims:]), None, const([1, 1, *[scale] * dims]), mode=method)


@sweep("resize/onnx", opset=[10], method=["nearest", "linear"])
def first_opset(draw: Draw, opset: int, method: str) -> Op:
    return op("Resize", draw(*SOURCE), const([1.0, 1, 2, 2]), mode=method, opset=opset)


@sweep(
    "resize/onnx",
    method=["nearest", "linear"],
    coordinates=["tf_crop_and_resize"],
    roi={"inside": (0.125, 0.75), "on-edge": (0.0, 1.0), "over-edge": (-0.3, 1.2)},
)
def crop(draw: Draw, method: str, coordinates: str, roi: tuple[float, float]) -> Op:
    start, end = roi
    inputs = draw(*SOURCE), const([0, 0, start, start, 1, 1, end, end]), None, const([1, 2, 5, 5])
    return op(
        "Resize", *inputs, mode=method, coordinate_transformation_mode=coordinates, extrapolation_value=9.0
    )


RELAY = """\
from tvm import relay


def function():
    x = relay.var("x0", shape={shape}, dtype="float32")
    y = relay.image.resize2d(
        x,
        {size},
        method={method!r},
        coordinate_transformation_mode={coordinates!r},
        rounding_method={rounding!r},
        cubic_alpha=-0.75,
    )
    return relay.Function([x], y)
"""
EXACT = {name: SIZES[name] for name in ("double", "half")}  # the exporter writes float32 scales, not sizes


@sweep(
    "resize/relay-export",
    method=["nearest"],
    coordinates=COORDINATES,
    rounding=["round", "floor", "ceil"],
    size=EXACT,
)
@sweep("resize/relay-export", method=SMOOTH, coordinates=COORDINATES, size=EXACT)
def relay_export(draw: Draw, method: str, coordinates: str, size: Size, rounding: str = "round") -> Op:
    relay_method = "nearest_neighbor" if method == "nearest" else method
    return op(
        "Resize",
        draw(*SOURCE),
        None,
        const([1, 1, size[0] / SOURCE[2], size[1] / SOURCE[3]]),
        mode=method,
        coordinate_transformation_mode=coordinates,
        nearest_mode="round_prefer_ceil" if rounding == "round" else rounding,
        relay=RELAY.format(
            shape=SOURCE, size=size, method=relay_method, coordinates=coordinates, rounding=rounding
        ),
    )


@sweep("resize/torch", method=["nearest", "nearest-exact", "area"], size=UP_AND_DOWN)
@sweep(
    "resize/torch",
    method=["bilinear", "bicubic"],
    align_corners=BOTH,
    size={**UP_AND_DOWN, "one-row": (1, 7)},
)
@sweep("resize/torch", method=["nearest", "bilinear", "bicubic"], scale_factor=[0.75, 1.25, 2.0])
@sweep("resize/torch", method=["bilinear"], antialias=[True], size=UP_AND_DOWN)
def interpolate(draw: Draw, method: str, **options: Any) -> Call:
    return call("F.interpolate", draw(*SOURCE), mode=method, **options)


@sweep("resize/torch", method=["linear", "trilinear"], align_corners=BOTH)
def interpolate_other_ranks(draw: Draw, method: str, align_corners: bool) -> Call:
    x = draw(1, 2, 7) if method == "linear" else draw(1, 2, 3, 4, 5)
    return call("F.interpolate", x, scale_factor=2.0, mode=method, align_corners=align_corners)
