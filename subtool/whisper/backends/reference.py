"""The reference backend, in plain torch. Runs on any device, and defines the expected results."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from subtool.whisper import dtw
from subtool.whisper.catalog import HEAD_DIM, ModelDimensions
from subtool.whisper.token_merging import EncoderStates

WINDOW_FRAMES = 1500  # encoder frames per 30 s window
MAX_TEXT_TOKENS = 448
CPU_CACHE_BYTES = 600_000_000  # memory budget of the cross-attention cache; a guess
MIN_CPU_SLOT_COUNT = 4  # a guess
MAX_CPU_SLOT_COUNT = 16  # larger batches decode no faster


class LayerNorm(NamedTuple):
    weight: Tensor
    bias: Tensor

    def normalize_rows(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, self.weight.shape, self.weight, self.bias)


class BatchIndices(NamedTuple):
    """The cache indices of a batch of sequences. Multi-token inputs always start at position 0."""

    # Cross-attention cache slot of each sequence or, with fixed shapes, of each equal-sized group
    # of sequences.
    slots: Tensor
    beam_indices: Tensor | None  # self-attention cache row of each position; None disables caching
    positions: Tensor  # shape (sequence, token)
    # Upper bound on active sequence lengths, known without synchronizing.
    attention_length: int = MAX_TEXT_TOKENS
    # If set, each sequence attends only to its half-open range of encoder frames.
    frame_ranges: Sequence[tuple[int, int]] | None = None


def split_heads(x: Tensor) -> Tensor:
    return x.unflatten(-1, (-1, HEAD_DIM)).transpose(-2, -3)


def merge_heads(x: Tensor) -> Tensor:
    return x.transpose(-2, -3).flatten(-2)


def compute_attention(queries: Tensor, keys_values: Tensor, mask: Tensor | None = None) -> Tensor:
    """Return the attention output, of shape (batch, query, d_model).

    Inputs are (batch, head, position, channel); `keys_values` has the key heads, then value heads.
    """
    keys, values = keys_values.chunk(2, 1)
    return merge_heads(F.scaled_dot_product_attention(queries, keys, values, attn_mask=mask))


def compute_causal_attention(qkv: Tensor) -> Tensor:
    queries, keys, values = split_heads(qkv).chunk(3, 1)
    return merge_heads(F.scaled_dot_product_attention(queries, keys, values, is_causal=True))


def compute_cached_self_attention(
    qkv: Tensor, cache: Tensor, beam_indices: Tensor, positions: Tensor
) -> Tensor:
    """Return the self-attention output (sequence, 1, d_model) of each sequence's newest token.

    `cache` (row, position, channel) holds one layer's keys and values. Sequence i has its newest
    token at `positions[i]`, and its token p in cache row `beam_indices[i, p]`.
    """
    all_positions = torch.arange(beam_indices.shape[1], device=qkv.device)
    # Later cache entries may not be finite.
    clamped_positions = torch.minimum(all_positions, positions)
    keys_values = split_heads(cache[beam_indices.gather(1, clamped_positions), clamped_positions])
    query = split_heads(qkv).chunk(3, 1)[0]
    mask = (all_positions == clamped_positions)[:, None, None]
    return compute_attention(query, keys_values, mask)


class CrossAttentionCache:
    """Cross-attention keys and values, with one slot per window."""

    def __init__(self, backend: "Backend", dimensions: ModelDimensions, slot_count: int) -> None:
        self.copy_to_device = backend.copy_to_device
        slot_shape = 2 * dimensions.head_count, WINDOW_FRAMES, HEAD_DIM
        self.data = backend.allocate_tensor(dimensions.decoder_layers, slot_count, *slot_shape)

    def store_encoder_states(
        self, states: EncoderStates, linears: Sequence[Any], slots: Sequence[int]
    ) -> None:
        features, index = states.expand_to_frames().to(self.data.dtype), self.copy_to_device(slots)
        for layer, linear in zip(self.data, linears, strict=True):
            layer[index] = split_heads(F.linear(features, *linear))

    def compute_attention(self, layer: int, queries: Tensor, slots: Tensor) -> Tensor:
        outputs = [
            compute_attention(query[None], self.data[layer, slot, None])
            for query, slot in zip(split_heads(queries), slots.tolist(), strict=True)
        ]
        return torch.cat(outputs)

    def compute_range_attention(
        self, layer: int, queries: Tensor, slots: Tensor, frame_ranges: Sequence[tuple[int, int]]
    ) -> Tensor:
        """Return the attention of each `queries[i]` over `frame_ranges[i]` of window `slots[i]`."""
        outputs = [
            compute_attention(query[None], self.data[layer, slot, None, :, start:stop])
            for query, slot, (start, stop) in zip(
                split_heads(queries), slots.tolist(), frame_ranges, strict=True
            )
        ]
        return torch.cat(outputs)

    def get_keys(self, layer: int, head: int, slots: Tensor) -> Tensor:
        """Return one head's keys for the windows cached at `slots`, as (window, channel, frame)."""
        return self.data[layer, slots, head].transpose(1, 2)


class SelfAttentionCache:
    """Self-attention keys and values. Hypotheses share the entries of a common prefix."""

    def __init__(self, backend: "Backend", dimensions: ModelDimensions, row_count: int) -> None:
        self.data = backend.allocate_tensor(
            dimensions.decoder_layers, row_count, MAX_TEXT_TOKENS, 2 * dimensions.d_model
        )

    def compute_attention(self, layer: int, qkv: Tensor, batch: BatchIndices) -> Tensor:
        """Cache the keys and values in `qkv`, and return its causal self-attention."""
        if qkv.shape[1] == 1 and batch.beam_indices is not None:
            return self.compute_step_attention(layer, qkv, batch)
        self.store_keys_values(layer, qkv, batch)
        return compute_causal_attention(qkv)

    def store_keys_values(self, layer: int, qkv: Tensor, batch: BatchIndices) -> None:
        if batch.beam_indices is not None:
            rows = batch.beam_indices.gather(1, batch.positions)
            self.data[layer, rows, batch.positions] = qkv[..., qkv.shape[2] // 3 :]

    def compute_step_attention(self, layer: int, qkv: Tensor, batch: BatchIndices) -> Tensor:
        assert batch.beam_indices is not None
        self.store_keys_values(layer, qkv, batch)
        beam_indices = batch.beam_indices[:, : int(batch.positions.max()) + 1]
        return compute_cached_self_attention(qkv, self.data[layer], beam_indices, batch.positions)


class Backend:
    """Model operations. The residual stream `x` is float32 and updated in place.

    All other activations are in `dtype`.
    """

    encoder_batch_size = 1
    merges_tokens = False  # token merging runs on the host, and requires a batch size of 1
    steps_between_checks = 1  # decoding steps between checks for finished rows
    has_fixed_shapes = False  # steps also compute idle rows, to avoid synchronizing
    is_asynchronous = False  # the device runs a batch while the host processes the previous one

    def __init__(self, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        self.device, self.dtype = device, dtype

    def prepare_linear(self, weights: Sequence[Tensor], bias: Tensor) -> Any:
        """Return one linear layer, in this backend's format, that concatenates `weights`."""
        weight = torch.cat([part.to(self.device, self.dtype) for part in weights])
        return weight, bias.to(self.device, self.dtype)

    def apply_norm_linear(self, x: Tensor, norm: LayerNorm, linear: Any) -> Tensor:
        return F.linear(norm.normalize_rows(x).to(self.dtype), *linear)

    def compute_logits(self, x: Tensor, norm: LayerNorm, linear: Any) -> Tensor:
        return self.apply_norm_linear(x, norm, linear).float()

    def add_projection(self, x: Tensor, y: Tensor, linear: Any) -> None:
        x += F.linear(y, *linear)

    def add_feed_forward(
        self, x: Tensor, norm: LayerNorm, up_projection: Any, down_projection: Any
    ) -> None:
        activations = F.gelu(self.apply_norm_linear(x, norm, up_projection))
        self.add_projection(x, activations, down_projection)

    def compute_attention(self, qkv: Tensor, frame_counts: Tensor | None) -> Tensor:
        """Return encoder self-attention, weighting key i by its frame count, `frame_counts[i]`."""
        heads, mask = split_heads(qkv), None if frame_counts is None else frame_counts.log()[None]
        head_count = heads.shape[1] // 3
        return compute_attention(heads[:, :head_count], heads[:, head_count:], mask)

    def allocate_tensor(self, *size: int) -> Tensor:
        return torch.empty(size, dtype=self.dtype, device=self.device)

    def create_cross_attention_cache(
        self, dimensions: ModelDimensions, slot_count: int
    ) -> CrossAttentionCache:
        return CrossAttentionCache(self, dimensions, slot_count)

    def create_self_attention_cache(
        self, dimensions: ModelDimensions, row_count: int
    ) -> SelfAttentionCache:
        return SelfAttentionCache(self, dimensions, row_count)

    def get_slot_bytes(self, dimensions: ModelDimensions) -> int:
        layer_bytes = 2 * WINDOW_FRAMES * dimensions.d_model * self.dtype.itemsize
        return dimensions.decoder_layers * layer_bytes

    def configure_batch_size(self, dimensions: ModelDimensions, alignment_head_count: int) -> None:
        """Set `encoder_batch_size` from the memory that is free after loading the weights."""

    def halve_batch_size(self, failed_batch_size: int) -> None:
        self.encoder_batch_size = failed_batch_size // 2

    def get_slot_count(self, dimensions: ModelDimensions) -> int:
        """Return how many 30 s windows to process concurrently, given the cache memory budget."""
        slot_count = CPU_CACHE_BYTES // self.get_slot_bytes(dimensions)
        return max(MIN_CPU_SLOT_COUNT, min(MAX_CPU_SLOT_COUNT, slot_count))

    def get_step_batch_size(self, active_count: int) -> int:
        """Return a decoding step's batch size: `active_count` windows plus any padding."""
        return active_count

    def get_attention_length(self, max_length: int) -> int:
        """Return how many cached tokens self-attention may read, which is at least `max_length`."""
        return MAX_TEXT_TOKENS

    def wrap_step(self, step: Callable[..., None]) -> Callable[..., None]:
        """Return `step` or a CUDA graph wrapper of it. `step` must not wait for the GPU."""
        return step

    def copy_to_device(self, values: Any) -> Tensor:
        return torch.as_tensor(values).to(self.device)

    def use_device(self) -> AbstractContextManager[Any]:
        """Return the context manager in which all model operations must run."""
        return nullcontext()

    def synchronize_device(self) -> None:
        """Block until the model's results can be used outside `use_device`."""

    def apply_median_filter(self, values: Tensor) -> Tensor:
        return dtw.apply_median_filter(values)

    def compute_dtw_paths(self, matrices: Sequence[dtw.CostMatrix]) -> list[np.ndarray]:
        return dtw.compute_dtw_paths(matrices)
