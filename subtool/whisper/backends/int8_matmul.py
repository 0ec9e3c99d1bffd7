"""int8 matrix multiplication on x86.

Weights are packed in panels of 64 outputs, with four inputs per int32 word, so that they are read
sequentially. This is faster than oneDNN at every size, most of all for the few rows of a decoding
step.
"""

from typing import Any, NamedTuple

import numba as nb
import numpy as np

from subtool.whisper.backends import simd
from subtool.whisper.backends.kernels import (
    ZERO_POINT,
    Array,
    compile_inline,
    compile_parallel,
    compile_serial,
    quantize_row,
)
from subtool.whisper.backends.simd import (
    CACHE_LINE_WORDS,
    LANES,
    SUBVECTOR_LANES,
    accumulate_dot_products,
    broadcast_subvector,
    load_subvector,
    load_vector,
    store_vector,
)

TILE_ROWS = 6  # per tile: their sums and one subvector of weights fill the vector registers


class QuantizedMatrix(NamedTuple):
    panels: Array  # shape (panel, input word, output)
    offsets: Array  # per output, like the next fields; cancels the activations' zero point
    scales: Array
    bias: Array


@compile_parallel
def pack_weights(weights: Array, panels: Array, offsets: Array, scales: Array) -> None:
    """Quantize `weights` (output, input) to int8 in `panels`, which are blocks of 64 outputs.

    Each output's scale is written to `scales`, and its correction for the activations' zero point
    to `offsets`. A partial last panel is padded with the last row of `weights`.
    """
    for panel in nb.prange(-(-len(weights) // LANES)):
        rows = np.empty((LANES, panels.shape[1]), np.int32)
        row_bytes, target = rows.view(np.int8), panels[panel]
        for lane in range(LANES):
            source = weights[min(panel * LANES + lane, len(weights) - 1)]
            limit = _compute_weight_limit(source)
            scales[panel * LANES + lane] = quantize_row(source, row_bytes[lane], limit, 0)
        for word in range(len(target)):
            for lane in range(LANES):
                target[word, lane] = rows[lane, word]
        for lane in range(LANES):
            offsets[panel * LANES + lane] = row_bytes[lane].sum() * -ZERO_POINT


@compile_serial
def _compute_weight_limit(row: Array) -> float:
    """Return the integer magnitude to which the largest weight of `row` is quantized.

    Without VNNI, `_accumulate_two_words` sums four products in 16 bits. The weights of one sign
    among those four may then sum to at most 128, of which 2 are reserved for rounding.
    """
    if simd.HAS_VNNI:
        return 127
    padded = np.zeros(len(row) + LANES, np.float32)
    for offset in range(0, len(row), LANES):
        store_vector(padded, offset, load_vector(row, offset))
    max_magnitude = max_same_sign_sum = simd.broadcast_float32(1e-9)
    for offset in range(0, len(row), LANES):
        signed_sum = absolute_sum = simd.broadcast_float32(0)
        for byte_index in (0, 1, 4, 5):
            signed_sum = signed_sum + load_vector(padded, offset + byte_index)
            absolute_sum = absolute_sum + simd.absolute(load_vector(padded, offset + byte_index))
        same_sign_sum = (absolute_sum + simd.absolute(signed_sum)) * 0.5
        max_same_sign_sum = simd.maximum(max_same_sign_sum, same_sign_sum)
        max_magnitude = simd.maximum(max_magnitude, simd.absolute(load_vector(padded, offset)))
    return 126 * simd.reduce_max(max_magnitude) / simd.reduce_max(max_same_sign_sum)


@compile_parallel
def multiply_quantized_matrices(
    rows: Array,
    row_scales: Array,
    panels: Array,
    offsets: Array,
    scales: Array,
    bias: Array,
    out: Array,
    accumulate: bool,
) -> None:
    """Write `activations @ weights.T + bias` to `out`, or add it to `out` if `accumulate`.

    `rows` holds the uint8 activations, four per int32, and `row_scales` the scale of each row.
    `panels`, `offsets` and `scales` hold the int8 weights, as written by `pack_weights`.
    """
    for panel in nb.prange(len(panels)):
        columns = slice(panel * LANES, (panel + 1) * LANES)
        matrix = QuantizedMatrix(panels[panel], offsets[columns], scales[columns], bias[columns])
        _multiply_panel(rows, row_scales, matrix, out, columns.start, accumulate)


@compile_serial
def _multiply_panel(
    rows: Array,
    row_scales: Array,
    matrix: QuantizedMatrix,
    out: Array,
    column: int,
    accumulate: bool,
) -> None:
    weights, offsets, scales, bias = matrix
    row_count, last_row, sums = len(rows), len(rows) - 1, np.empty((TILE_ROWS, LANES), np.int32)
    # Prefetch the next panel, at a stride that covers it by the end of this one.
    prefetch_offset = weights.size
    prefetch_stride = min(
        CACHE_LINE_WORDS, SUBVECTOR_LANES * TILE_ROWS // (row_count + TILE_ROWS - 1) + 1
    )
    for row in range(0, row_count, TILE_ROWS):
        for lane in range(0, LANES, SUBVECTOR_LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = load_subvector(offsets, lane)
            for word in range(0, len(weights), 2):
                offset = word * LANES + lane
                weight_pair = (
                    load_subvector(weights, offset),
                    load_subvector(weights, offset + LANES),
                )
                simd.prefetch_cache_line(weights, prefetch_offset)
                simd.prefetch_cache_line(weights, prefetch_offset + prefetch_stride)
                prefetch_offset += 2 * prefetch_stride
                s0 = _accumulate_two_words(s0, rows, row, word, weight_pair)
                s1 = _accumulate_two_words(s1, rows, min(row + 1, last_row), word, weight_pair)
                s2 = _accumulate_two_words(s2, rows, min(row + 2, last_row), word, weight_pair)
                s3 = _accumulate_two_words(s3, rows, min(row + 3, last_row), word, weight_pair)
                s4 = _accumulate_two_words(s4, rows, min(row + 4, last_row), word, weight_pair)
                s5 = _accumulate_two_words(s5, rows, min(row + 5, last_row), word, weight_pair)
            simd.store_subvectors(sums, lane, (s0, s1, s2, s3, s4, s5))
        for output_row in range(row, min(row + TILE_ROWS, row_count)):
            total = simd.convert_to_float32(load_vector(sums, (output_row - row) * LANES))
            value = total * (load_vector(scales, 0) * row_scales[output_row]) + load_vector(bias, 0)
            offset = output_row * out.shape[1] + column
            store_vector(out, offset, value + load_vector(out, offset) if accumulate else value)


@compile_inline
def _accumulate_two_words(sums: Any, rows: Array, row: int, word: int, weight_pair: Any) -> Any:
    first, second = broadcast_subvector(rows[row, word]), broadcast_subvector(rows[row, word + 1])
    return accumulate_dot_products(sums, (first, weight_pair[0], second, weight_pair[1]))
