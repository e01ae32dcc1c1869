"""Pooling and resizing, written from the ONNX specification.

onnx.reference visits their elements one by one in Python, takes NaN for padding, and in some versions
keeps a last window that starts in the padding.
"""

from __future__ import annotations

import math

import numpy as np

from harness.judging.onnx.rules import Attributes
from harness.tensors import Array


def average_pool(attributes: Attributes, x: Array) -> Array:
    for axis in range(2, x.ndim):
        ones = _on_axis(np.ones(x.shape[axis]), axis, x.ndim)
        counts = _windows(attributes, ones, axis, 0, attributes.get("count_include_pad", 0)).sum(axis=0)
        x = _windows(attributes, x, axis, 0, 0).sum(axis=0) / counts
    return x


def max_pool(attributes: Attributes, x: Array) -> Array:
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    for axis in range(2, x.ndim):
        x = _windows(attributes, x, axis, lowest, lowest).max(axis=0)
    return x


def lp_pool(attributes: Attributes, x: Array) -> Array:
    p = attributes.get("p", 2)
    x = np.abs(x) ** p
    for axis in range(2, x.ndim):
        x = _windows(attributes, x, axis, 0, 0).sum(axis=0)
    return np.asarray(x ** (1 / p))


def _windows(attributes: Attributes, x: Array, axis: int, neutral: float, padding: float) -> Array:
    """The windows along `axis`, which take its place, with their taps as a new first axis.

    What ceil_mode adds beyond the padding is `neutral`.
    """
    x = np.moveaxis(x, axis, 0)
    at, rank = axis - 2, len(attributes["kernel_shape"])
    kernel = attributes["kernel_shape"][at]
    stride = attributes.get("strides", [1] * rank)[at]
    dilation = attributes.get("dilations", [1] * rank)[at]
    before, after = attributes.get("pads", [0] * 2 * rank)[at::rank]
    size, span = len(x), (kernel - 1) * dilation + 1
    if (auto_pad := attributes.get("auto_pad", "NOTSET")).startswith("SAME"):
        total = max(0, (math.ceil(size / stride) - 1) * stride + span - size)
        before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        after = total - before
    steps = (size + before + after - span) / stride
    count = math.floor(steps) + 1
    if attributes.get("ceil_mode"):
        count = math.ceil(steps) + (math.ceil(steps) * stride < size + before)
    padded = np.full((before + size + after + span + stride, *x.shape[1:]), neutral, x.dtype)
    padded[: before + size + after] = padding
    padded[before : before + size] = x
    taps = np.stack([padded[tap * dilation :: stride][:count] for tap in range(kernel)])
    return np.moveaxis(taps, 1, axis + 1)


def upsample(attributes: Attributes, x: Array, scales: Array | None = None) -> Array:
    """Upsample, and Resize before opset 11."""
    old = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor", **attributes}
    return resize(old, x, None, np.asarray(attributes["scales"]) if scales is None else scales)


def resize(
    attributes: Attributes,
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
) -> Array:
    axes = [axis % x.ndim for axis in attributes.get("axes", range(x.ndim))]
    old = [x.shape[axis] for axis in axes]
    # Each scale is a fraction, so that a coordinate which is exactly a tie comes out as one.
    if sizes is None or sizes.size == 0:
        if scales is None:
            raise ValueError("it has neither scales nor sizes")
        ratios = [(float(scale), 1.0) for scale in scales]
        new = [int(np.float32(scale) * np.float32(size)) for scale, size in zip(scales, old, strict=True)]
    else:
        new = sizes.tolist()
        ratios = list(zip(new, old, strict=True))
        if (policy := attributes.get("keep_aspect_ratio_policy", "stretch")) != "stretch":
            up, down = (min if policy == "not_larger" else max)(ratios, key=lambda pair: pair[0] / pair[1])
            ratios, new = [(up, down)] * len(axes), [int(size * up / down + 0.5) for size in old]
    mode = attributes.get("coordinate_transformation_mode", "half_pixel")
    cropping = mode == "tf_crop_and_resize"
    result, outside = x, np.zeros([1] * x.ndim, bool)
    for at, axis in enumerate(axes):
        crop = (roi[at], roi[at + len(axes)]) if cropping and roi is not None else (0.0, 1.0)
        if new[at] == old[at] and ratios[at][0] == ratios[at][1] and crop == (0, 1):
            continue
        source = _coordinates(mode, old[at], new[at], ratios[at], crop)
        if ratios[at][1] == 1 and attributes.get("mode", "nearest") == "nearest":
            # A float32 scale of 0.6 means 0.6: its last digit must not move a coordinate off an edge.
            edge = np.rint(2 * source) / 2
            source = np.where(np.abs(source - edge) <= (np.abs(source) + 1) * 2.0**-24, edge, source)
        result = _sampled(attributes, result, axis, source, ratios[at][0] / ratios[at][1])
        if cropping:
            outside = outside | _on_axis((source < 0) | (source > old[at] - 1), axis, x.ndim)
    if x.dtype.kind != "f" and result.dtype.kind == "f":
        result = np.clip(np.rint(result), np.iinfo(x.dtype).min, np.iinfo(x.dtype).max).astype(x.dtype)
    return np.where(outside, x.dtype.type(attributes.get("extrapolation_value", 0)), result)


def _coordinates(
    mode: str, old: int, new: int, ratio: tuple[float, float], crop: tuple[float, float]
) -> Array:
    at, (up, down) = np.arange(new, dtype=np.float64), ratio
    match mode:
        case "asymmetric":
            return at * down / up
        case "align_corners":
            return at * (old - 1) / max(new - 1, 1)
        case "tf_crop_and_resize" if new == 1:
            return at + (crop[0] + crop[1]) * (old - 1) / 2
        case "tf_crop_and_resize":
            return crop[0] * (old - 1) + at * (crop[1] - crop[0]) * (old - 1) / (new - 1)
        case "tf_half_pixel_for_nn":
            return (at + 0.5) * down / up
        case "pytorch_half_pixel" if new == 1:
            return at
        case "half_pixel" | "pytorch_half_pixel":
            return (at + 0.5) * down / up - 0.5
        case "half_pixel_symmetric":
            return (old - new * down / up) / 2 + (at + 0.5) * down / up - 0.5
    raise ValueError(f"unknown coordinate_transformation_mode {mode!r}")


def _sampled(attributes: Attributes, x: Array, axis: int, source: Array, scale: float) -> Array:
    mode = attributes.get("mode", "nearest")
    if mode == "nearest":
        nearest = {
            "round_prefer_floor": np.ceil(source - 0.5),
            "round_prefer_ceil": np.floor(source + 0.5),
            "floor": np.floor(source),
            "ceil": np.ceil(source),
        }[attributes.get("nearest_mode", "round_prefer_floor")]
        return x.take(nearest.astype(np.intp), axis, mode="clip")
    squeeze = min(scale, 1.0) if attributes.get("antialias") else 1.0
    reach = math.ceil((2 if mode == "cubic" else 1) / squeeze)
    taps = np.floor(source).astype(np.intp) + np.arange(1 - reach, reach + 1)[:, None]
    gap = np.abs(taps - source) * squeeze
    weights = np.maximum(1 - gap, 0)
    if mode == "cubic":
        a = attributes.get("cubic_coeff_a", -0.75)
        inner, outer = ((a + 2) * gap - (a + 3)) * gap**2 + 1, a * (((gap - 5) * gap + 8) * gap - 4)
        weights = np.select([gap <= 1, gap < 2], [inner, outer])
    if attributes.get("exclude_outside"):
        weights = np.where((taps < 0) | (taps >= x.shape[axis]), 0, weights)
    weights = weights / weights.sum(axis=0)
    return np.asarray(
        sum(
            x.take(tap, axis, mode="clip") * _on_axis(weight, axis, x.ndim)
            for tap, weight in zip(taps, weights, strict=True)
        )
    )


def _on_axis(vector: Array, axis: int, rank: int) -> Array:
    return vector.reshape([-1 if at == axis else 1 for at in range(rank)])


def roi_align(attributes: Attributes, x: Array, boxes: Array, images: Array) -> Array:
    """Mode max takes the largest interpolated sample, as the specification says. ONNX Runtime and ONNX's test
    data take the largest weighted corner."""
    if not np.isfinite(x).all():  # a weight of zero would spread it over every bin
        raise ValueError("its input has a NaN or an infinity")
    shifted = attributes.get("coordinate_transformation_mode", "half_pixel") == "half_pixel"
    bins = attributes.get("output_height", 1), attributes.get("output_width", 1)

    def weights(start: float, end: float, count: int, size: int) -> Array:
        """For each bin and each of its samples, the weight of each pixel along one axis."""
        start, end = (edge * attributes.get("spatial_scale", 1.0) - 0.5 * shifted for edge in (start, end))
        width = (end - start if shifted else max(end - start, 1.0)) / count
        samples = attributes.get("sampling_ratio", 0) or max(math.ceil(width), 0)
        places = start + width * (np.arange(count)[:, None] + (np.arange(samples) + 0.5) / max(samples, 1))
        nearness = 1 - np.abs(np.clip(places, 0, size - 1)[..., None] - np.arange(size))
        return np.asarray(np.maximum(nearness, 0) * ((places >= -1) & (places <= size))[..., None])

    result = np.zeros((len(boxes), x.shape[1], *bins))
    for index, (left, top, right, bottom) in enumerate(boxes):
        rows, columns = weights(top, bottom, bins[0], x.shape[2]), weights(left, right, bins[1], x.shape[3])
        sampled = np.einsum("ish,chw,jtw->cijst", rows, x[images[index]], columns, optimize=True)
        if sampled.size:
            result[index] = sampled.max((3, 4)) if attributes.get("mode") == "max" else sampled.mean((3, 4))
    return result
