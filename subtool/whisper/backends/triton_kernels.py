"""Triton implementations of the operations in `static.Kernels`. Requires Triton to import.

Variable sizes are not specialized, so that no kernel is recompiled during a run.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from subtool.whisper.backends import static
from subtool.whisper.backends.reference import MAX_TEXT_TOKENS, WINDOW_FRAMES, LayerNorm
from subtool.whisper.catalog import HEAD_DIM
from subtool.whisper.dtw import CostMatrix

NORM_EPSILON = tl.constexpr(1e-5)
QUERY_BLOCK_SIZE = 16  # the minimum row count of a tensor-core matmul
KEY_BLOCK_SIZE = 64  # a guess
MEDIAN_BLOCK_SIZE = 1024  # a guess
MIN_DTW_BLOCK_ROWS = 1024  # enough for all but the densest windows

# Triton reads annotations and does not resolve `type` statements.
Pointer: TypeAlias = tl.tensor  # noqa: UP040
Scalar: TypeAlias = tl.tensor  # noqa: UP040


def apply_layer_norm(x: Tensor, norm: LayerNorm, dtype: torch.dtype) -> Tensor:
    d_model, out = x.shape[-1], x.new_empty(x.shape, dtype=dtype)
    block_size = triton.next_power_of_2(d_model)
    _apply_layer_norm_kernel[(x.numel() // d_model,)](
        x.contiguous(), *norm, out, d_model, block_size
    )
    return out


@triton.jit
def _apply_layer_norm_kernel(
    x: Pointer,
    weight: Pointer,
    bias: Pointer,
    out: Pointer,
    d_model: Scalar,
    BLOCK_SIZE: tl.constexpr,
) -> None:
    columns = tl.arange(0, BLOCK_SIZE)
    mask, offsets = columns < d_model, tl.program_id(0).to(tl.int64) * d_model + columns
    values = tl.load(x + offsets, mask, 0.0)
    centered = tl.where(mask, values - tl.sum(values) / d_model, 0.0)
    scaled = centered * tl.rsqrt(tl.sum(centered * centered) / d_model + NORM_EPSILON)
    result = scaled * tl.load(weight + columns, mask) + tl.load(bias + columns, mask)
    tl.store(out + offsets, result, mask)


def compute_cross_attention(queries: Tensor, cache: Tensor, slots: Tensor) -> Tensor:
    """Return the attention output of each `queries[i]` (query, d_model) over `cache[slots[i]]`."""
    _, query_count, d_model = queries.shape
    if query_count > QUERY_BLOCK_SIZE:
        return static.compute_cross_attention(queries, cache, slots)
    out, head_count = queries.new_empty(queries.shape), d_model // HEAD_DIM
    tensors = queries.contiguous(), cache, slots.contiguous(), out
    _compute_cross_attention_kernel[len(slots), head_count](
        *tensors, query_count, WINDOW_FRAMES, HEAD_DIM, QUERY_BLOCK_SIZE, KEY_BLOCK_SIZE
    )
    return out


@triton.jit(do_not_specialize=["query_count"])
def _compute_cross_attention_kernel(
    queries: Pointer,
    cache: Pointer,
    slots: Pointer,
    out: Pointer,
    query_count: Scalar,
    WINDOW_FRAMES: tl.constexpr,
    HEAD_DIM: tl.constexpr,
    QUERY_BLOCK_SIZE: tl.constexpr,
    KEY_BLOCK_SIZE: tl.constexpr,
) -> None:
    index, head, head_count = tl.program_id(0), tl.program_id(1), tl.num_programs(1)
    rows, channels = tl.arange(0, QUERY_BLOCK_SIZE)[:, None], tl.arange(0, HEAD_DIM)[None, :]
    offsets = ((index * query_count + rows) * head_count + head) * HEAD_DIM + channels
    query = tl.load(queries + offsets, rows < query_count, 0.0)
    keys = cache + (tl.load(slots + index) * 2 * head_count + head) * WINDOW_FRAMES * HEAD_DIM
    values = keys + head_count * WINDOW_FRAMES * HEAD_DIM
    running_max = tl.full([QUERY_BLOCK_SIZE], -float("inf"), tl.float32)
    running_sum = tl.zeros([QUERY_BLOCK_SIZE], tl.float32)
    weighted_values = tl.zeros([QUERY_BLOCK_SIZE, HEAD_DIM], tl.float32)
    for block_start in range(0, WINDOW_FRAMES, KEY_BLOCK_SIZE):
        frames = block_start + tl.arange(0, KEY_BLOCK_SIZE)
        block_offsets, mask = frames[:, None] * HEAD_DIM + channels, frames[:, None] < WINDOW_FRAMES
        scores = tl.dot(query, tl.trans(tl.load(keys + block_offsets, mask, 0.0))) * HEAD_DIM**-0.5
        scores = tl.where(frames[None, :] < WINDOW_FRAMES, scores, -float("inf"))
        new_max = tl.maximum(running_max, tl.max(scores, 1))
        weights, rescale_factor = tl.exp(scores - new_max[:, None]), tl.exp(running_max - new_max)
        value = tl.load(values + block_offsets, mask, 0.0)
        weighted_values = weighted_values * rescale_factor[:, None] + tl.dot(
            weights.to(value.dtype), value
        )
        running_sum, running_max = running_sum * rescale_factor + tl.sum(weights, 1), new_max
    tl.store(out + offsets, weighted_values / running_sum[:, None], rows < query_count)


def compute_cached_self_attention(
    qkv: Tensor, cache: Tensor, beam_indices: Tensor, positions: Tensor
) -> Tensor:
    assert beam_indices.shape[1] == MAX_TEXT_TOKENS
    row_count, d_model = len(qkv), qkv.shape[2] // 3
    out = qkv.new_empty(row_count, 1, d_model)
    tensors = qkv.contiguous(), cache, beam_indices.contiguous(), positions.contiguous(), out
    _compute_cached_self_attention_kernel[row_count, d_model // HEAD_DIM](
        *tensors, MAX_TEXT_TOKENS, HEAD_DIM, KEY_BLOCK_SIZE
    )
    return out


@triton.jit
def _compute_cached_self_attention_kernel(
    qkv: Pointer,
    cache: Pointer,
    beam_indices: Pointer,
    positions: Pointer,
    out: Pointer,
    CONTEXT_LENGTH: tl.constexpr,
    HEAD_DIM: tl.constexpr,
    KEY_BLOCK_SIZE: tl.constexpr,
) -> None:
    row, d_model = tl.program_id(0), tl.num_programs(1) * HEAD_DIM
    channels = tl.program_id(1) * HEAD_DIM + tl.arange(0, HEAD_DIM)
    query = tl.load(qkv + row * 3 * d_model + channels).to(tl.float32) * HEAD_DIM**-0.5
    length = tl.load(positions + row).to(tl.int32) + 1
    running_max, running_sum, weighted_values = -float("inf"), 0.0, tl.zeros([HEAD_DIM], tl.float32)
    for block_start in range(0, length, KEY_BLOCK_SIZE):
        key_positions = block_start + tl.arange(0, KEY_BLOCK_SIZE)
        mask = key_positions < length
        cache_rows = tl.load(beam_indices + row * CONTEXT_LENGTH + key_positions, mask, 0)
        keys = (
            cache
            + (cache_rows * CONTEXT_LENGTH + key_positions)[:, None] * 2 * d_model
            + channels[None, :]
        )
        scores = tl.sum(tl.load(keys, mask[:, None], 0.0).to(tl.float32) * query[None, :], 1)
        scores = tl.where(mask, scores, -float("inf"))
        new_max = tl.maximum(running_max, tl.max(scores))
        weights, rescale_factor = tl.exp(scores - new_max), tl.exp(running_max - new_max)
        values = tl.load(keys + d_model, mask[:, None], 0.0).to(tl.float32)
        weighted_values = weighted_values * rescale_factor + tl.sum(weights[:, None] * values, 0)
        running_sum, running_max = running_sum * rescale_factor + tl.sum(weights), new_max
    tl.store(out + row * d_model + channels, weighted_values / running_sum)


def apply_median_filter(values: Tensor) -> Tensor:
    out, value_count = values.new_empty(values.shape), values.numel()
    program_count = triton.cdiv(value_count, MEDIAN_BLOCK_SIZE)
    _apply_median_filter_kernel[(program_count,)](
        values.contiguous(), out, value_count, values.shape[-1], MEDIAN_BLOCK_SIZE
    )
    return out


@triton.jit(do_not_specialize=["value_count", "frame_count"])
def _apply_median_filter_kernel(
    values: Pointer,
    out: Pointer,
    value_count: Scalar,
    frame_count: Scalar,
    BLOCK_SIZE: tl.constexpr,
) -> None:
    offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask, frame = offsets < value_count, offsets % frame_count
    left = tl.load(values + tl.where(frame > 0, offsets - 1, offsets), mask)
    right = tl.load(values + tl.where(frame < frame_count - 1, offsets + 1, offsets), mask)
    low, high = tl.minimum(left, right), tl.maximum(left, right)
    tl.store(
        out + offsets, tl.minimum(tl.maximum(tl.load(values + offsets, mask), low), high), mask
    )


def compute_dtw_paths(matrices: Sequence[CostMatrix]) -> list[np.ndarray]:
    """Return each matrix's minimum-cost DTW path, as a row index per audio frame, using the GPU."""
    sizes, device = [tuple(matrix.costs.shape) for matrix in matrices], matrices[0].costs.device
    max_row_count, max_frame_count = map(max, zip(*sizes, strict=True))
    block_size = max(triton.next_power_of_2(max_row_count), MIN_DTW_BLOCK_ROWS)
    costs = torch.empty(len(matrices), max_frame_count, block_size, device=device)
    is_optional = torch.empty(len(matrices), block_size, dtype=torch.int8, device=device)
    for index, (matrix, (row_count, frame_count)) in enumerate(zip(matrices, sizes, strict=True)):
        costs[index, :frame_count, :row_count] = matrix.costs.T
        is_optional[index, :row_count] = matrix.is_optional
    backpointers = torch.empty_like(costs, dtype=torch.int8)
    paths = torch.empty(len(matrices), max_frame_count, dtype=torch.int64, device=device)
    tensors = (
        costs,
        is_optional,
        torch.tensor(sizes, dtype=torch.int32, device=device),
        backpointers,
        paths,
    )
    _compute_dtw_path_kernel[(len(matrices),)](*tensors, max_frame_count, block_size)
    return [
        path[:frame_count]
        for path, (_, frame_count) in zip(paths.cpu().numpy(), sizes, strict=True)
    ]


@triton.jit(do_not_specialize=["max_frame_count"])
def _compute_dtw_path_kernel(
    costs: Pointer,
    is_optional: Pointer,
    sizes: Pointer,
    backpointers: Pointer,
    paths: Pointer,
    max_frame_count: Scalar,
    BLOCK_SIZE: tl.constexpr,
) -> None:
    matrix_index, row = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK_SIZE)
    row_count = tl.load(sizes + 2 * matrix_index)
    frame_count = tl.load(sizes + 2 * matrix_index + 1)
    costs = costs + matrix_index * max_frame_count * BLOCK_SIZE
    backpointers = backpointers + matrix_index * max_frame_count * BLOCK_SIZE
    mask = row < row_count
    is_skippable = (
        tl.load(is_optional + matrix_index * BLOCK_SIZE + row - 1, mask & (row > 0), 0) != 0
    )
    path_costs = tl.full([BLOCK_SIZE], float("inf"), tl.float32)
    for frame in range(frame_count):
        cost = tl.load(costs + frame * BLOCK_SIZE + row, mask, 0.0)
        start_cost = tl.where(frame == 0, 0.0, float("inf"))  # cost of the start state
        step_cost = tl.where(row > 0, tl.gather(path_costs, tl.maximum(row - 1, 0), 0), start_cost)
        skip_cost = tl.where(row > 1, tl.gather(path_costs, tl.maximum(row - 2, 0), 0), start_cost)
        is_step = step_cost < path_costs
        min_cost = tl.where(is_step, step_cost, path_costs)
        is_skip = is_skippable & (skip_cost < min_cost)
        tl.store(
            backpointers + frame * BLOCK_SIZE + row,
            tl.where(is_skip, 2, is_step.to(tl.int32)),
            mask,
        )
        path_costs = tl.where(is_skip, skip_cost, min_cost) + cost
    last_row_cost = tl.min(tl.where(row == row_count - 1, path_costs, float("inf")))
    penultimate_row_cost = tl.min(tl.where(row == row_count - 2, path_costs, float("inf")))
    is_last_skipped = (tl.load(is_optional + matrix_index * BLOCK_SIZE + row_count - 1) != 0) & (
        penultimate_row_cost < last_row_cost
    )
    path_row = row_count - 1 - is_last_skipped.to(tl.int32)
    tl.debug_barrier()  # each thread now reads backpointers that other threads wrote
    for reverse_index in range(frame_count):
        tl.store(paths + matrix_index * max_frame_count + frame_count - 1 - reverse_index, path_row)
        path_row -= tl.load(
            backpointers + (frame_count - 1 - reverse_index) * BLOCK_SIZE + path_row
        ).to(tl.int32)
