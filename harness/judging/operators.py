"""How each operator rounds: one table for ONNX, torch, Paddle and TFLite.

A frontend's own `rules` module adds only what depends on an operator's attributes, and the names that mean
something else there.
"""

from __future__ import annotations

import math
import re

from harness.judging import floats, rules
from harness.judging.rules import OperatorRule, RoundingKind, longest_axis, reduced

# Names are compared by `plain_name`, so `reduce_max` also stands for ReduceMax and REDUCE_MAX.
_TABLE = {
    OperatorRule(RoundingKind.MOVE): """
        alias_copy assign assign_value batch_to_space_nd block_diag broadcast_to cat center_crop_pad
        channel_shuffle clone compress concat concat_from_sequence concatenation constant constant_of_shape
        constant_pad_nd copy densify depth_to_space diag_embed diagonal_copy diagonal_scatter
        dynamic_update_slice embedding embedding_lookup empty empty_like empty_strided expand expand_as
        expand_copy expand_dims eye eye_like fill fill_any_like fill_constant fill_constant_batch_size_like
        fill_zeros_like flatten flatten_contiguous_range flip full full_like gather gather_elements gather_nd
        identity im2col index index_copy index_fill index_put index_put_impl index_select lift_fresh_copy
        lookup_table masked_fill masked_scatter masked_select matrix_diag matrix_set_diag max_unpool meshgrid
        mirror_pad narrow_copy nearest_interp new_empty new_full new_ones new_zeros one_hot ones ones_like
        optional optional_get_element pack pad permute_copy pixel_shuffle pixel_unshuffle rank reflection_pad
        repeat repeat_interleave replication_pad reshape reshape2 resize_nearest_neighbor reverse
        reverse_sequence roll rot90 scalar_tensor scatter select select_scatter sequence_at sequence_construct
        sequence_empty sequence_erase sequence_insert set_value shape size slice slice_scatter
        space_to_batch_nd space_to_depth sparse_to_dense split split_to_sequence split_v squeeze squeeze2
        stack strided_slice take take_along_axis tensor_scatter tile to_copy transpose transpose2 tril trilu
        triu unfold_copy unpack unsafe_index unsafe_split unsafe_view unsqueeze unsqueeze2 unstack
        upsample_nearest upsample_nearest_exact view_copy where zero zeros zeros_like""",
    OperatorRule(RoundingKind.SELECT): """
        adaptive_max_pool amax amin brelu clamp clamp_max clamp_min clip fmax fmin global_max_pool hardtanh
        max max_pool max_roi_pool maximum min minimum reduce_max reduce_min relu relu6 relu_0_to_1
        relu_n1_to_1 roi_pool""",
    OperatorRule(RoundingKind.EXACT): """
        abs all aminmax any argmax argmin argsort bitcast bucketize cast cast_like ceil copysign count_nonzero
        cummax cummin eq equal floor floor_div floor_divide floor_mod fmod frac ge greater greater_equal
        greater_or_equal greater_than gt hardmax hardshrink heaviside histc isin isinf isnan isneginf isposinf
        kthvalue le less less_equal less_or_equal less_than logical_and logical_not logical_or logical_xor lt
        max_pool_with_indices median mod mode nan_to_num nanmedian ne neg nextafter nms non_max_suppression
        nonzero not_equal remainder round searchsorted sgn sign signbit sort threshold thresholded_relu topk
        trunc unique unique2 unique_consecutive where_index""",
    OperatorRule(RoundingKind.ROUNDED): """
        add arange dequantize_linear div dropout leaky_relu mul prelu prelu_kernel range reciprocal rsub
        shrink softshrink sqrt square sub""",
    OperatorRule(RoundingKind.SMOOTH): """
        acos asin atan atan2 cos cosh elu erf exp fake_quant hard_sigmoid hard_swish log log10 log1p log2
        logistic logsigmoid mish pow quantize_linear rsqrt scale selu sigmoid silu sin sinh softplus softsign
        squared_difference swish tan tanh""",
    rules.GELU: "bias_gelu fast_gelu gelu quick_gelu tanh_shrink",
    OperatorRule(RoundingKind.SMOOTH, cancels=lambda _, result: floats.largest(result)): "linspace",
    OperatorRule(RoundingKind.SUM): """
        adaptive_avg_pool col2im global_average_pool mean nansum reduce_l1 reduce_mean reduce_sum sum
        trace""",
    OperatorRule(RoundingKind.SUM, longest_axis): """
        add_n cumsum scatter_nd scatter_nd_add segment_sum unsorted_segment_sum""",
    OperatorRule(RoundingKind.SUM, lambda x, _: x[0].shape[-1]): "bmm dot matmul mm mv vdot",
    OperatorRule(RoundingKind.SUM, lambda x, _: x[1].shape[-1]): "addbmm addmm addmv baddbmm",
    OperatorRule(RoundingKind.SUM, rules.inner_dimension): "batch_matmul",
    rules.convolution(channel_axis=0): "conv deform_conv depthwise_conv",
    rules.convolution(channel_axis=1): "conv_transpose depthwise_conv_transpose",
    OperatorRule(RoundingKind.STATISTIC): """
        binary_cross_entropy binary_cross_entropy_with_logits dist global_lp_pool huber_loss
        linalg_vector_norm mse_loss norm p_norm prod reduce_l2 reduce_log_sum reduce_prod reduce_sum_square
        smooth_l1_loss std std_mean var var_mean""",
    OperatorRule(RoundingKind.STATISTIC, longest_axis): """
        attention cdist_forward cumprod det embedding_bag embedding_bag_forward_only euclidean_dist gru
        linalg_cholesky_ex linalg_det linalg_inv_ex linalg_solve_ex lstm mkldnn_rnn_layer
        native_multi_head_attention rnn scaled_dot_product_flash_attention_for_cpu
        transformer_encoder_layer_fwd trilinear""",
    OperatorRule(RoundingKind.STATISTIC, lambda x, y: reduced(x[-1:], y)): """
        index_add index_reduce scatter_add scatter_reduce""",
    OperatorRule(RoundingKind.STATISTIC, lambda x, _: math.prod(x[0].shape[1:])): "group_norm layer_norm",
    OperatorRule(RoundingKind.STATISTIC, lambda x, _: math.prod(x[0].shape[2:])): """
        instance_norm instance_normalization""",
    OperatorRule(RoundingKind.STATISTIC, lambda x, _: math.prod(x[0].shape[:1] + x[0].shape[2:])): """
        mean_variance_normalization""",
    rules.batch_norm(training=False): "batch_norm",
    rules.class_loss(RoundingKind.STATISTIC): "negative_log_likelihood_loss nll_loss_forward",
    rules.FOURIER: "dft fft_c2c fft_c2r fft_r2c rfft stft",
    OperatorRule(RoundingKind.SOFTMAX, longest_axis): "softmax",
    rules.log_of_sum(longest_axis): "log_softmax softmax_with_cross_entropy",
    rules.log_of_sum(reduced): "logsumexp reduce_log_sum_exp",
    rules.class_loss(RoundingKind.SOFTMAX, lambda *_: 1.0): "softmax_cross_entropy_loss",
    OperatorRule(RoundingKind.INTERPOLATION): """
        bicubic_interp bilinear_interp grid_sampler ps_roi_align resize_bilinear roi_align upsample_bicubic
        upsample_bicubic_aa upsample_bilinear upsample_bilinear_aa upsample_linear upsample_trilinear""",
}


def plain_name(operator: str) -> str:
    """An operator's name in lower case, without what only one frontend's spelling adds."""
    return re.sub(r"^com\.microsoft\.|^elementwise|_|[123]d|v2$", "", operator.lower())


_BY_NAME = {plain_name(name): rule for rule, names in _TABLE.items() for name in names.split()}


def rule(operator: str, *, sums_are_listed: bool = False) -> OperatorRule:
    """An unlisted operator may hide a sum, unless it is of a set whose sums are all listed."""
    return _BY_NAME.get(
        plain_name(operator), OperatorRule(RoundingKind.SMOOTH) if sums_are_listed else rules.UNKNOWN
    )
