"""The base GPU backend: fixed shapes, large batches, and no synchronization during a step."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from subtool.whisper import dtw
from subtool.whisper.backends.reference import (
    MAX_TEXT_TOKENS,
    WINDOW_FRAMES,
    Backend,
    BatchIndices,
    CrossAttentionCache,
    LayerNorm,
    SelfAttentionCache,
    compute_attention,
    compute_cached_self_attention,
    split_heads,
)
from subtool.whisper.catalog import ModelDimensions

MAX_SLOT_COUNT = 128  # a guess
ATTENTION_LENGTHS = (64, 128, 256, MAX_TEXT_TOKENS)  # tokens; a guess
BUDGETED_SEARCH_WIDTH = 5  # hypotheses per window; a wider search uses unbudgeted memory
CACHE_MEMORY_FRACTION = 0.45  # of the memory that is free after loading; a guess
ENCODER_MEMORY_FRACTION = 0.2  # likewise; a guess
# A window's peak memory in a layer, in (frame, d_model) tensors; an estimate.
ENCODER_PEAK_MEMORY_FACTOR = 24
SCORE_BYTES = 2 * 4 * MAX_TEXT_TOKENS * WINDOW_FRAMES  # one head's attention in float32, and a copy
MEL_BYTES = 16_000_000  # a window's samples and spectrum
STEP_BYTES = 8_000_000  # a window's logits, and the logit filter's copies of them
# Tensor cores need sizes that are multiples of this; no vocabulary size is.
TENSOR_CORE_ALIGNMENT = 8
GATHER_COST_FACTOR = 3  # gathering a slot takes a read, a write and a second read


def apply_layer_norm(x: Tensor, norm: LayerNorm, dtype: torch.dtype) -> Tensor:
    return norm.normalize_rows(x).to(dtype)


def compute_cross_attention(queries: Tensor, cache: Tensor, slots: Tensor) -> Tensor:
    """Return the attention output of each `queries[i]` (query, d_model) over `cache[slots[i]]`.

    `cache` holds one layer's keys and values for each audio window. `slots` must be distinct.
    """
    if GATHER_COST_FACTOR * len(slots) <= len(cache):  # cheaper to copy than to attend to all
        return compute_attention(split_heads(queries), cache[slots])
    scattered_queries = queries.new_zeros(len(cache), *queries.shape[1:])
    scattered_queries[slots] = queries
    return compute_attention(split_heads(scattered_queries), cache)[slots]


class Kernels(NamedTuple):
    """The operations that Triton can replace. Field names match functions in `triton_kernels`."""

    apply_layer_norm: Callable[..., Tensor] = apply_layer_norm
    compute_cross_attention: Callable[..., Tensor] = compute_cross_attention
    compute_cached_self_attention: Callable[..., Tensor] = compute_cached_self_attention
    apply_median_filter: Callable[..., Tensor] = dtw.apply_median_filter
    compute_dtw_paths: Callable[..., list[np.ndarray]] = dtw.compute_dtw_paths


PORTABLE_KERNELS = Kernels()


class StaticBackend(Backend):
    """The backend for Apple's MPS, and the base class of the CUDA backend."""

    has_fixed_shapes = True
    steps_between_checks = 8
    max_encoder_batch_size = 4  # MPS may materialize the full attention score matrix

    def __init__(
        self, device: torch.device, dtype: torch.dtype, kernels: Kernels = PORTABLE_KERNELS
    ):
        super().__init__(device, dtype)
        self.kernels = kernels

    def get_free_bytes(self) -> int:
        """Return half of Metal's available memory, because the system shares that memory."""
        return (torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()) // 2

    def configure_batch_size(self, dimensions: ModelDimensions, alignment_head_count: int) -> None:
        tensor_bytes = WINDOW_FRAMES * dimensions.d_model * self.dtype.itemsize
        encoder_bytes = ENCODER_PEAK_MEMORY_FACTOR * tensor_bytes + MEL_BYTES
        item_bytes = max(encoder_bytes, alignment_head_count * SCORE_BYTES)
        self.encoder_batch_size = self._count_items_in_budget(
            item_bytes, ENCODER_MEMORY_FRACTION, self.max_encoder_batch_size
        )

    def get_slot_count(self, dimensions: ModelDimensions) -> int:
        layer_count = dimensions.decoder_layers + 1  # torch's attention copies one layer's cache
        row_bytes = layer_count * MAX_TEXT_TOKENS * 2 * dimensions.d_model * self.dtype.itemsize
        item_bytes = self.get_slot_bytes(dimensions) + BUDGETED_SEARCH_WIDTH * row_bytes
        item_bytes += STEP_BYTES
        return self._count_items_in_budget(item_bytes, CACHE_MEMORY_FRACTION, MAX_SLOT_COUNT)

    def _count_items_in_budget(
        self, item_bytes: int, memory_fraction: float, max_count: int
    ) -> int:
        return max(1, min(int(memory_fraction * self.get_free_bytes()) // item_bytes, max_count))

    def get_attention_length(self, max_length: int) -> int:
        """Round `max_length` up to one of ATTENTION_LENGTHS, or to MAX_TEXT_TOKENS with Triton."""
        if self.kernels.compute_cached_self_attention is not compute_cached_self_attention:
            return MAX_TEXT_TOKENS  # the Triton kernel skips unused tokens
        return next(length for length in ATTENTION_LENGTHS if length >= max_length)

    def allocate_tensor(self, *size: int) -> Tensor:
        """Return zeros, because a batch's padding rows are also computed and must stay finite."""
        return torch.zeros(size, dtype=self.dtype, device=self.device)

    def prepare_linear(self, weights: Sequence[Tensor], bias: Tensor) -> Any:
        """Return (weight, bias), with the output count padded to a multiple of 8 for tensor cores.

        Only the logits layer needs padding. Its extra outputs get the lowest possible bias.
        """
        weight, bias = super().prepare_linear(weights, bias)
        padding_count, lowest = -len(weight) % TENSOR_CORE_ALIGNMENT, torch.finfo(self.dtype).min
        padded_bias = F.pad(bias, (0, padding_count), value=lowest)
        return F.pad(weight, (0, 0, 0, padding_count)), padded_bias

    def apply_norm_linear(self, x: Tensor, norm: LayerNorm, linear: Any) -> Tensor:
        return F.linear(self.kernels.apply_layer_norm(x, norm, self.dtype), *linear)

    def create_cross_attention_cache(
        self, dimensions: ModelDimensions, slot_count: int
    ) -> CrossAttentionCache:
        return StaticCrossAttentionCache(self, dimensions, slot_count)

    def create_self_attention_cache(
        self, dimensions: ModelDimensions, row_count: int
    ) -> SelfAttentionCache:
        return StaticSelfAttentionCache(self, dimensions, row_count)

    def apply_median_filter(self, values: Tensor) -> Tensor:
        return self.kernels.apply_median_filter(values)

    def compute_dtw_paths(self, matrices: Sequence[dtw.CostMatrix]) -> list[np.ndarray]:
        return self.kernels.compute_dtw_paths(matrices)


class StaticCrossAttentionCache(CrossAttentionCache):
    def __init__(
        self, backend: StaticBackend, dimensions: ModelDimensions, slot_count: int
    ) -> None:
        super().__init__(backend, dimensions, slot_count)
        self.kernels = backend.kernels

    def compute_attention(self, layer: int, queries: Tensor, slots: Tensor) -> Tensor:
        grouped_queries = queries.reshape(len(slots), -1, queries.shape[2])
        output = self.kernels.compute_cross_attention(grouped_queries, self.data[layer], slots)
        return output.reshape(queries.shape)


class StaticSelfAttentionCache(SelfAttentionCache):
    def __init__(self, backend: StaticBackend, dimensions: ModelDimensions, row_count: int) -> None:
        super().__init__(backend, dimensions, row_count)
        self.kernels = backend.kernels

    def compute_step_attention(self, layer: int, qkv: Tensor, batch: BatchIndices) -> Tensor:
        assert batch.beam_indices is not None
        self.store_keys_values(layer, qkv, batch)
        beam_indices = batch.beam_indices[:, : batch.attention_length]
        return self.kernels.compute_cached_self_attention(
            qkv, self.data[layer], beam_indices, batch.positions
        )
