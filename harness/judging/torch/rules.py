"""The kind of each ATen operator, and the length of the sum inside it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from harness.judging import floats, rules
from harness.judging.rules import Kind, OperatorRule, longest_axis, reduced


def _each(names: str, rule: OperatorRule) -> dict[str, OperatorRule]:
    return dict.fromkeys(names.split(), rule)


# By name, without underscores at either end or a suffix of 1d, 2d or 3d. The operands are the tensors.
_RULES = {
    **_each(
        """alias_copy block_diag cat channel_shuffle clone constant_pad_nd copy diag_embed diagonal_copy
        diagonal_scatter embedding empty empty_like empty_strided expand_copy eye fill flip full full_like
        gather im2col index index_copy index_fill index_put index_put_impl index_select lift_fresh_copy
        masked_fill masked_scatter masked_select max_unpool narrow_copy new_empty new_full new_ones new_zeros
        ones ones_like permute_copy pixel_shuffle pixel_unshuffle reflection_pad repeat repeat_interleave
        replication_pad roll rot90 scalar_tensor scatter select_scatter slice_scatter stack take to_copy tril
        triu unfold_copy unsafe_index unsafe_split unsafe_view upsample_nearest upsample_nearest_exact
        view_copy where zero zeros zeros_like""",
        OperatorRule(Kind.MOVE),
    ),
    **_each(
        """abs adaptive_max_pool all amax amin aminmax any argmax argmin bucketize ceil clamp clamp_max
        clamp_min copysign count_nonzero cummax cummin eq floor floor_divide fmax fmin fmod frac ge gt
        hardshrink hardtanh heaviside histc isin isinf isnan isneginf isposinf kthvalue le logical_and
        logical_not logical_or logical_xor lt max max_pool max_pool_with_indices maximum median min minimum
        mode nan_to_num nanmedian ne neg nextafter nms nonzero relu remainder roi_pool round searchsorted sgn
        sign signbit sort threshold topk trunc unique unique2 unique_consecutive""",
        OperatorRule(Kind.EXACT),
    ),
    **_each(
        "add arange div leaky_relu mul prelu_kernel reciprocal rsub softshrink sqrt sub",
        OperatorRule(Kind.ROUNDED),
    ),
    **_each("adaptive_avg_pool col2im nansum trace", OperatorRule(Kind.SUM)),
    **_each("nll_loss_forward nll_loss2d_forward", rules.class_loss(Kind.STATISTIC)),
    **_each("bmm dot mm mv vdot", OperatorRule(Kind.SUM, lambda x, _: x[0].shape[-1])),
    **_each("addbmm addmm addmv baddbmm", OperatorRule(Kind.SUM, lambda x, _: x[1].shape[-1])),
    **_each(
        """binary_cross_entropy binary_cross_entropy_with_logits dist huber_loss linalg_vector_norm mse_loss
        norm prod smooth_l1_loss std std_mean var var_mean""",
        OperatorRule(Kind.STATISTIC),
    ),
    **_each(
        """cdist_forward embedding_bag embedding_bag_forward_only euclidean_dist
        linalg_cholesky_ex linalg_det linalg_inv_ex linalg_solve_ex mkldnn_rnn_layer
        native_multi_head_attention scaled_dot_product_flash_attention_for_cpu
        transformer_encoder_layer_fwd trilinear""",
        OperatorRule(Kind.STATISTIC, longest_axis),
    ),
    **_each(
        """grid_sampler roi_align ps_roi_align upsample_bicubic upsample_bicubic_aa upsample_bilinear
        upsample_bilinear_aa upsample_linear upsample_trilinear""",
        OperatorRule(Kind.INTERPOLATION),
    ),
    **_each(
        "index_add index_reduce scatter_add scatter_reduce",
        OperatorRule(Kind.STATISTIC, lambda x, y: reduced(x[-1:], y)),
    ),
    **_each("fft_c2c fft_c2r fft_r2c", rules.FOURIER),
    "gelu": rules.GELU,
    "linspace": OperatorRule(Kind.SMOOTH, cancels=lambda _, result: floats.largest(result)),
    "logsumexp": rules.log_of_sum(reduced),
}


def rule(operator: str, arguments: Mapping[str, Any], *, is_aten: bool) -> OperatorRule:
    """`arguments` are by their names in the schema. An unlisted ATen operator counts as smooth."""
    name = operator.strip("_").replace("_2d", "").replace("_3d", "")
    for suffix in ("1d", "2d", "3d"):
        name = name.replace(suffix, "")
    get = arguments.get

    def along(operands: Any, _: Any) -> float:
        return int(operands[0].shape[arguments["dim"]]) if operands[0].ndim else 1

    match name:
        case "div" if get("rounding_mode"):
            return OperatorRule(Kind.EXACT)
        case "add" | "sub" | "rsub" if get("alpha", 1) != 1:
            return OperatorRule(Kind.SMOOTH)
        case "grid_sampler" if get("interpolation_mode") == 1:  # nearest
            return OperatorRule(Kind.EXACT)
        case "index_put" | "index_put_impl" | "scatter" if get("accumulate") or get("reduce"):
            return _RULES["scatter_add"]
        case "convolution":
            outputs = 1 if get("transposed") else 0
            return OperatorRule(Kind.SUM, lambda x, _: x[1].size / max(x[1].shape[outputs], 1))
        case "avg_pool":
            kernel, rank = arguments["kernel_size"], 3 if "3d" in operator else 2
            return OperatorRule(
                Kind.SUM, lambda *_: kernel[0] ** rank if len(kernel) == 1 else math.prod(kernel)
            )
        case "sum" | "mean":
            return rules.reduction(lambda _: get("dim"), mean=name == "mean")
        case "cumsum":
            return rules.running_sum(lambda _: arguments["dim"])
        case "cumprod":
            return OperatorRule(Kind.STATISTIC, along)
        case "softmax" | "safe_softmax":
            return OperatorRule(Kind.SOFTMAX, along)
        case "log_softmax" | "logcumsumexp":
            return rules.log_of_sum(along)
        case "native_layer_norm":
            return OperatorRule(Kind.STATISTIC, lambda *_: math.prod(arguments["normalized_shape"]))
        case "native_group_norm":
            return OperatorRule(
                Kind.STATISTIC, lambda *_: arguments["C"] * arguments["HxW"] / arguments["group"]
            )
        case "native_batch_norm" | "native_batch_norm_legit" | "native_batch_norm_legit_no_training":
            return OperatorRule(
                Kind.STATISTIC, lambda x, _: x[0].size / x[0].shape[1] if get("training") else 1
            )
    return _RULES.get(name, OperatorRule(Kind.SMOOTH) if is_aten else rules.UNKNOWN)
