"""Attention on x86. All of it is int8, except self-attention in a decoding step.

A head's keys and values are packed in blocks of 64 positions, with a quantization scale per
channel. The softmax is computed online, block by block, so the score matrix is never stored.
Attention weights are quantized relative to their block's maximum, so that many small weights still
contribute next to one large weight.
"""

from typing import Any

import numba as nb
import numpy as np

from subtool.whisper.backends import simd
from subtool.whisper.backends.kernels import (
    Array,
    approximate_exp2,
    compile_inline,
    compile_parallel,
    compile_serial,
    f32,
    quantize_row,
)
from subtool.whisper.backends.simd import (
    CACHE_LINE_WORDS,
    LANES,
    MAX_UNSIGNED_OPERAND,
    SUBVECTOR_LANES,
    accumulate_dot_products,
    broadcast_float32,
    broadcast_int32,
    broadcast_subvector,
    load_vector,
    store_vector,
)
from subtool.whisper.catalog import HEAD_DIM

QUAD_COUNT = LANES // 4  # a quad is four bytes packed in one int32 word
BLOCK_WORDS = 2 * QUAD_COUNT * LANES  # the keys of a block, then its values
# Layout of a head's quantization parameters: three arrays with one value per channel.
KEY_SCALE_OFFSET = 0
VALUE_SCALE_OFFSET = HEAD_DIM
VALUE_CENTER_OFFSET = 2 * HEAD_DIM
QUANT_PARAM_COUNT = 3 * HEAD_DIM
# A vector loaded at offset n masks the last n lanes.
TAIL_MASK = np.repeat(np.array([0, -1e30], f32), LANES)
LOG2_SCALE = f32(HEAD_DIM**-0.5 * np.log2(np.e))  # the attention scale for a base-2 softmax


def get_packed_word_count(position_count: int) -> int:
    return -(-position_count // LANES) * BLOCK_WORDS


@compile_parallel
def pack_keys_values(source: Array, first_column: int, packed: Array, quant_params: Array) -> None:
    """Quantize each head's keys and values to 8 bits in `packed`, with scales in `quant_params`.

    Each row of `source` is one position. From `first_column`, it holds all keys, then all values.
    """
    head_count = len(packed)
    for head in nb.prange(head_count):
        key_column = first_column + head * HEAD_DIM
        value_column = key_column + head_count * HEAD_DIM
        _pack_head(source, key_column, value_column, packed[head], quant_params[head])


@compile_inline
def _compute_channel_ranges(source: Array, column: int) -> Any:
    channel_min = channel_max = load_vector(source, column)
    for position in range(len(source)):
        row = load_vector(source, position * source.shape[1] + column)
        channel_min, channel_max = simd.minimum(channel_min, row), simd.maximum(channel_max, row)
    return channel_min, simd.maximum(channel_max - channel_min, 1e-9)


@compile_serial
def _pack_head(
    source: Array, key_column: int, value_column: int, packed: Array, quant_params: Array
) -> None:
    position_count, stride = source.shape
    # The key minimum need not be stored: it shifts all of a query's scores equally, which the
    # softmax ignores.
    key_min, key_range = _compute_channel_ranges(source, key_column)
    value_min, value_range = _compute_channel_ranges(source, value_column)
    store_vector(quant_params, KEY_SCALE_OFFSET, key_range / MAX_UNSIGNED_OPERAND)
    store_vector(quant_params, VALUE_SCALE_OFFSET, value_range / 255)
    store_vector(quant_params, VALUE_CENTER_OFFSET, value_min + value_range * (128 / 255))
    inverse_key_scale = broadcast_float32(MAX_UNSIGNED_OPERAND) / key_range
    inverse_value_scale = broadcast_float32(255) / value_range
    key = np.empty(QUAD_COUNT, np.int32)
    key_bytes = key.view(np.uint8)
    for quad in range(-(-position_count // LANES) * QUAD_COUNT):
        block_offset, value_words = quad // QUAD_COUNT * BLOCK_WORDS, broadcast_int32(0)
        for byte in range(4):
            row_offset = min(4 * quad + byte, position_count - 1) * stride
            key_row = load_vector(source, row_offset + key_column) - key_min
            store_vector(key_bytes, 0, simd.truncate_to_int32(key_row * inverse_key_scale + 0.5))
            for group in range(QUAD_COUNT):
                packed[block_offset + group * LANES + quad % QUAD_COUNT * 4 + byte] = key[group]
            value_row = load_vector(source, row_offset + value_column) - value_min
            value = simd.truncate_to_int32(value_row * inverse_value_scale + 0.5)
            value_words = value_words | ((value ^ 128) << 8 * byte)
        store_vector(packed, block_offset + (QUAD_COUNT + quad % QUAD_COUNT) * LANES, value_words)


@compile_parallel
def compute_packed_attention(
    queries: Array,
    slots: Array,
    key_counts: Array,
    packed: Array,
    quant_params: Array,
    biases: Array,
    out: Array,
) -> None:
    """Write to `out` the attention output of each row of `queries`, over 8-bit keys and values.

    Row i attends to the first `key_counts[i]` positions of the sequence `packed[slots[i]]`, written
    by `pack_keys_values`. `biases` (sequence, position) multiply each attention weight by 2**bias.
    """
    group_starts = [0]  # rows are grouped so that they reuse each block while it is in the L1 cache
    for row in range(1, len(slots)):
        if slots[row] != slots[row - 1] or row - group_starts[-1] == LANES:
            group_starts.append(row)
    group_starts.append(len(slots))
    bounds, group_count = np.array(group_starts), len(group_starts) - 1
    for index in nb.prange(packed.shape[1] * group_count):
        head = index // group_count
        start = bounds[index % group_count]
        stop = bounds[index % group_count + 1]
        rows, slot = slice(start, stop), slots[start]
        head_cache = packed[slot, head], quant_params[slot, head], biases[slot]
        _compute_head_attention(
            queries[rows], key_counts[rows], *head_cache, head * HEAD_DIM, out[rows]
        )


@compile_serial
def _compute_head_attention(
    queries: Array,
    key_counts: Array,
    packed: Array,
    quant_params: Array,
    biases: Array,
    column: int,
    out: Array,
) -> None:
    query_count = len(queries)
    padded_count = -(-query_count // 4) * 4
    query_words = np.zeros((padded_count, QUAD_COUNT), np.int32)
    weights = np.zeros((padded_count, QUAD_COUNT), np.int32)
    query_bytes, weight_bytes = query_words.view(np.int8), weights.view(np.uint8)
    scores = np.empty((padded_count, LANES), np.int32)
    weighted_values = np.zeros((padded_count, HEAD_DIM), f32)
    exponents = scores.view(f32)
    scales = np.zeros(LANES, f32)
    block_maxima = np.zeros(LANES, f32)
    block_sums = np.zeros(LANES, f32)
    previous_factors = np.empty(LANES, f32)
    block_factors = np.empty(LANES, f32)
    running_sums = np.zeros(LANES, f32)
    running_maxima, query = np.full(LANES, f32(-1e30)), np.empty(HEAD_DIM, f32)
    for row in range(query_count):
        unscaled = load_vector(queries, row * queries.shape[1] + column)
        store_vector(query, 0, unscaled * load_vector(quant_params, KEY_SCALE_OFFSET))
        scales[row] = quantize_row(query, query_bytes[row], 127, 0) * LOG2_SCALE
    for block in range(-(-key_counts.max() // LANES)):
        for row in range(0, query_count, 4):
            _multiply_four_rows(query_words, row, packed, block * BLOCK_WORDS, True, scores)
        for row in range(query_count):
            masked_count = min(max((block + 1) * LANES - key_counts[row], 0), LANES)
            bias = load_vector(biases, block * LANES) + load_vector(TAIL_MASK, masked_count)
            logits = simd.convert_to_float32(load_vector(scores, row * LANES)) * scales[row] + bias
            store_vector(exponents, row * LANES, logits)
            block_maxima[row] = simd.reduce_max(logits)
        for row in range(query_count):
            logits = load_vector(exponents, row * LANES)
            weight = approximate_exp2(logits - block_maxima[row], MAX_UNSIGNED_OPERAND)
            store_vector(weight_bytes, row * LANES, simd.truncate_to_int32(weight + 0.5))
        for row in range(query_count):
            block_sums[row] = simd.sum_bytes(weight_bytes, row * LANES)
        # One lane per query.
        previous_max, block_max = load_vector(running_maxima, 0), load_vector(block_maxima, 0)
        new_max = simd.maximum(previous_max, block_max)
        store_vector(previous_factors, 0, approximate_exp2(previous_max - new_max, 1.0))
        store_vector(block_factors, 0, approximate_exp2(block_max - new_max, 1.0))
        previous_sum = load_vector(running_sums, 0) * load_vector(previous_factors, 0)
        block_sum = load_vector(block_sums, 0) * load_vector(block_factors, 0)
        store_vector(running_sums, 0, previous_sum + block_sum)
        store_vector(running_maxima, 0, new_max)
        values_start = block * BLOCK_WORDS + QUAD_COUNT * LANES
        for row in range(0, query_count, 4):
            _multiply_four_rows(weights, row, packed, values_start, False, scores)
            for index in range(row, row + 4):
                offset = index * HEAD_DIM
                added = simd.convert_to_float32(load_vector(scores, offset)) * block_factors[index]
                previous = load_vector(weighted_values, offset) * previous_factors[index]
                store_vector(weighted_values, offset, previous + added)
    for row in range(query_count):
        mean = load_vector(weighted_values, row * HEAD_DIM) * (f32(1) / running_sums[row])
        scaled = mean * load_vector(quant_params, VALUE_SCALE_OFFSET)
        value = scaled + load_vector(quant_params, VALUE_CENTER_OFFSET)
        store_vector(out, row * out.shape[1] + column, value)


@compile_inline
def _multiply_four_rows(
    rows: Array, row: int, packed: Array, start: int, is_key_block: bool, out: Array
) -> None:
    """Set `out[row : row + 4]` to `rows[row : row + 4]` @ the 64x64 matrix at `packed[start]`.

    The matrix holds uint8 attention keys if `is_key_block`, and otherwise int8 attention values.
    """
    for lane in range(0, LANES, SUBVECTOR_LANES):
        s0 = s1 = s2 = s3 = broadcast_subvector(0)
        for quad in range(QUAD_COUNT):
            offset = start + quad * LANES + lane
            subvector = simd.load_subvector(packed, offset)
            for line in range(0, SUBVECTOR_LANES, CACHE_LINE_WORDS):
                simd.prefetch_cache_line(packed, offset + line + BLOCK_WORDS)
            s0 = _accumulate_product(s0, rows[row, quad], subvector, is_key_block)
            s1 = _accumulate_product(s1, rows[row + 1, quad], subvector, is_key_block)
            s2 = _accumulate_product(s2, rows[row + 2, quad], subvector, is_key_block)
            s3 = _accumulate_product(s3, rows[row + 3, quad], subvector, is_key_block)
        simd.store_subvectors(out, row * LANES + lane, (s0, s1, s2, s3))


@compile_inline
def _accumulate_product(sums: Any, word: int, subvector: Any, is_block_unsigned: bool) -> Any:
    repeated_word = broadcast_subvector(word)
    operands = (subvector, repeated_word) if is_block_unsigned else (repeated_word, subvector)
    return accumulate_dot_products(sums, operands)


def unpack_keys(packed: Array, quant_params: Array) -> Array:
    """Dequantize one head's keys to shape (channel, position), less each channel's minimum."""
    blocks = packed.view(np.uint8).reshape(-1, 2, QUAD_COUNT, LANES, 4)[:, 0]
    key_scales = quant_params[KEY_SCALE_OFFSET:VALUE_SCALE_OFFSET, None]
    return blocks.transpose(1, 3, 0, 2).reshape(HEAD_DIM, -1) * key_scales


@compile_parallel
def compute_step_attention(
    qkv: Array, beam_indices: Array, positions: Array, cache: Array, out: Array
) -> None:
    """Store each sequence's newest key and value in `cache`; write its self-attention to `out`.

    `cache` has shape (row, position, channel). Sequence i has its newest token at `positions[i]`,
    and its token p in cache row `beam_indices[i, p]`.
    """
    for i in nb.prange(len(out)):
        _compute_row_attention(qkv[i], beam_indices[i, : positions[i] + 1], cache, out[i])


@compile_serial
def _compute_row_attention(qkv: Array, beam_indices: Array, cache: Array, out: Array) -> None:
    d_model, position_count = len(out), len(beam_indices)
    cache[beam_indices[-1], position_count - 1] = qkv[d_model:]
    cache_offsets = (beam_indices * cache.shape[1] + np.arange(position_count)) * cache.shape[2]
    # One lane per head.
    scores, weighted_values = np.zeros((position_count, LANES), f32), np.zeros(d_model, f32)
    max_scores, weight_sums = broadcast_float32(-1e30), broadcast_float32(0)
    for position in range(position_count):
        start = cache_offsets[position]
        next_start = cache_offsets[min(position + 1, position_count - 1)]
        for offset in range(0, d_model, HEAD_DIM):
            # Prefetch this position's values and the next one's keys.
            for line in (0, HEAD_DIM // 2):
                simd.prefetch_cache_line(cache, start + d_model + offset + line)
                simd.prefetch_cache_line(cache, next_start + offset + line)
            products = load_vector(qkv, offset) * load_vector(cache, start + offset)
            scores[position, offset // HEAD_DIM] = simd.reduce_sum(products) * LOG2_SCALE
    for position in range(position_count):
        max_scores = simd.maximum(max_scores, load_vector(scores, position * LANES))
    for position in range(position_count):
        weights = approximate_exp2(load_vector(scores, position * LANES) - max_scores, 1.0)
        store_vector(scores, position * LANES, weights)
        weight_sums = weight_sums + load_vector(scores, position * LANES)
        for offset in range(0, d_model, HEAD_DIM):
            weight = scores[position, offset // HEAD_DIM]
            value = load_vector(cache, cache_offsets[position] + d_model + offset) * weight
            store_vector(weighted_values, offset, value + load_vector(weighted_values, offset))
    store_vector(scores, 0, weight_sums)
    for offset in range(0, d_model, HEAD_DIM):
        weight_sum = scores[0, offset // HEAD_DIM]
        store_vector(out, offset, load_vector(weighted_values, offset) / weight_sum)
