"""The x86 backend: int8 matrix multiplication and attention, in numba kernels.

Weights have one quantization scale per output channel and activations one per row, so a window's
result does not depend on the rest of its batch.
"""

import ctypes
import platform
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

from subtool.whisper.backends import attention, int8_matmul, kernels
from subtool.whisper.backends.reference import (
    WINDOW_FRAMES,
    Backend,
    BatchIndices,
    CrossAttentionCache,
    LayerNorm,
    SelfAttentionCache,
)
from subtool.whisper.backends.simd import HAS_BFLOAT16, LANES
from subtool.whisper.catalog import HEAD_DIM, ModelDimensions
from subtool.whisper.token_merging import EncoderStates

# numba supports neither 16-bit float type, so kernels receive them as integers.
INTEGER_VIEW_DTYPES = {torch.bfloat16: torch.uint16, torch.float16: torch.int16}
MASKED_BIAS = -100  # added to a base-2 attention score, to exclude its position
QuantizedRows = tuple[np.ndarray, np.ndarray]  # four values per int32 word, and one scale per row


class QuantizedLinear(NamedTuple):
    matrix: int8_matmul.QuantizedMatrix  # padded to whole panels
    output_count: int


def _view_rows(tensor: Tensor) -> np.ndarray:
    """Return a 2-D numpy view of `tensor`. The kernels require contiguous rows."""
    assert tensor.is_contiguous()
    array = tensor.view(INTEGER_VIEW_DTYPES.get(tensor.dtype, tensor.dtype)).numpy()
    return array.reshape(-1, tensor.shape[-1])


def _configure_malloc() -> None:
    """Make glibc reuse freed memory. Otherwise each step's new tensors cause page faults."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # M_TRIM_THRESHOLD, M_MMAP_THRESHOLD
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 128 << 20)


class Int8Backend(Backend):
    def __init__(self) -> None:
        super().__init__(torch.device("cpu"), torch.bfloat16 if HAS_BFLOAT16 else torch.float32)
        _configure_malloc()
        thread_count = torch.get_num_threads()  # numba shares torch's thread pool and resizes it
        numba.set_num_threads(min(thread_count, numba.get_num_threads()))
        torch.set_num_threads(thread_count)

    def prepare_linear(self, weights: Sequence[Tensor], bias: Tensor) -> QuantizedLinear:
        padded_bias = np.pad(bias.numpy(), (0, -len(bias) % LANES))
        panels = np.empty((len(padded_bias) // LANES, weights[0].shape[1] // 4, LANES), np.int32)
        offsets, scales, start = np.empty_like(padded_bias, np.int32), np.empty_like(padded_bias), 0
        for part in weights:
            outputs = panels[start // LANES :], offsets[start:], scales[start:]
            int8_matmul.pack_weights(_view_rows(part), *outputs)
            start += len(part)
        matrix = int8_matmul.QuantizedMatrix(panels, offsets, scales, padded_bias)
        return QuantizedLinear(matrix, len(bias))

    def apply_norm_linear(self, x: Tensor, norm: LayerNorm, linear: QuantizedLinear) -> Tensor:
        out = _apply_linear(_quantize_layer_norm(x, norm), linear, self.dtype)
        return out.view(*x.shape[:-1], -1)

    def compute_logits(self, x: Tensor, norm: LayerNorm, linear: QuantizedLinear) -> Tensor:
        logits = _apply_linear(_quantize_layer_norm(x.contiguous(), norm), linear, torch.float32)
        return logits.view(*x.shape[:-1], -1)[..., : linear.output_count]

    def add_projection(self, x: Tensor, y: Tensor, linear: QuantizedLinear) -> None:
        rows = _run_quantization_kernel(kernels.quantize_rows, y)
        int8_matmul.multiply_quantized_matrices(*rows, *linear.matrix, _view_rows(x), True)

    def add_feed_forward(
        self, x: Tensor, norm: LayerNorm, up_projection: Any, down_projection: Any
    ) -> None:
        hidden = self.apply_norm_linear(x, norm, up_projection)
        activations = _run_quantization_kernel(kernels.quantize_gelu, hidden)
        int8_matmul.multiply_quantized_matrices(
            *activations, *down_projection.matrix, _view_rows(x), True
        )

    def compute_attention(self, qkv: Tensor, frame_counts: Tensor | None) -> Tensor:
        return _compute_self_attention(qkv, frame_counts, is_causal=False)

    def create_cross_attention_cache(
        self, dimensions: ModelDimensions, slot_count: int
    ) -> CrossAttentionCache:
        return Int8CrossAttentionCache(dimensions, slot_count, self.dtype)

    def create_self_attention_cache(
        self, dimensions: ModelDimensions, row_count: int
    ) -> SelfAttentionCache:
        return NumbaSelfAttentionCache(self, dimensions, row_count)

    def get_slot_bytes(self, dimensions: ModelDimensions) -> int:
        head_bytes = 4 * attention.get_packed_word_count(WINDOW_FRAMES)
        return dimensions.decoder_layers * dimensions.head_count * head_bytes


def _run_quantization_kernel(
    kernel: Callable[..., None], x: Tensor, *kernel_arguments: np.ndarray
) -> QuantizedRows:
    source = _view_rows(x)
    rows, scales = np.empty(source.shape, np.uint8), np.empty(len(source), np.float32)
    kernel(source, *kernel_arguments, rows, scales)
    return rows.view(np.int32), scales


def _quantize_layer_norm(x: Tensor, norm: LayerNorm) -> QuantizedRows:
    weight, bias = norm.weight.numpy(), norm.bias.numpy()
    return _run_quantization_kernel(kernels.quantize_layer_norm, x, weight, bias)


def _apply_linear(rows: QuantizedRows, linear: QuantizedLinear, dtype: torch.dtype) -> Tensor:
    out = torch.empty(len(rows[0]), len(linear.matrix.bias), dtype=dtype)
    int8_matmul.multiply_quantized_matrices(*rows, *linear.matrix, _view_rows(out), False)
    return out


class PackedKeysValues:
    """Quantized keys and values of several sequences, in the layout of the `attention` kernels."""

    def __init__(self, slot_count: int, head_count: int, position_count: int) -> None:
        self.position_counts = np.zeros(slot_count, np.int64)  # positions in use, per slot
        shape = slot_count, head_count
        self.words = np.empty((*shape, attention.get_packed_word_count(position_count)), np.int32)
        self.quant_params = np.empty((*shape, attention.QUANT_PARAM_COUNT), np.float32)
        self.biases = np.zeros((slot_count, position_count + LANES), np.float32)

    def store_sequence(self, slot: int, source: Tensor, frame_counts: Tensor | None) -> None:
        """Quantize the keys and values in the last columns of `source` into cache entry `slot`.

        `source` has one row per position. `frame_counts`, if given, weights each position in
        attention by the number of encoder frames that were merged into it.
        """
        first_column = source.shape[1] - 2 * HEAD_DIM * self.words.shape[1]
        attention.pack_keys_values(
            _view_rows(source), first_column, self.words[slot], self.quant_params[slot]
        )
        self.position_counts[slot] = len(source)
        bias = 0 if frame_counts is None else np.log2(frame_counts.numpy())
        self.biases[slot, : len(source)] = bias

    def compute_attention(
        self, queries: Tensor, slots: np.ndarray, is_causal: bool = False
    ) -> Tensor:
        sequence_count, length, _ = queries.shape
        slots = slots.repeat(length)
        key_counts = self.position_counts[slots]
        if is_causal:
            key_counts = np.tile(np.arange(1, length + 1), sequence_count)
        out = queries.new_empty(sequence_count, length, HEAD_DIM * self.words.shape[1])
        packed_arrays = self.words, self.quant_params, self.biases
        attention.compute_packed_attention(
            _view_rows(queries), slots, key_counts, *packed_arrays, _view_rows(out)
        )
        return out


def _compute_self_attention(qkv: Tensor, frame_counts: Tensor | None, is_causal: bool) -> Tensor:
    sequence_count, length, width = qkv.shape
    packed = PackedKeysValues(sequence_count, width // 3 // HEAD_DIM, length)
    for slot, sequence in enumerate(qkv):
        packed.store_sequence(slot, sequence, frame_counts)
    return packed.compute_attention(qkv, np.arange(sequence_count), is_causal)


class Int8CrossAttentionCache(CrossAttentionCache):
    """An int8 cache. Reading it dominates decoding time, so a window's beams share each read."""

    def __init__(self, dimensions: ModelDimensions, slot_count: int, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.layers = [
            PackedKeysValues(slot_count, dimensions.head_count, WINDOW_FRAMES)
            for _ in range(dimensions.decoder_layers)
        ]
        # The merged position of each frame.
        self.frame_positions = np.zeros((slot_count, WINDOW_FRAMES), np.int64)

    def store_encoder_states(
        self, states: EncoderStates, linears: Sequence[QuantizedLinear], slots: Sequence[int]
    ) -> None:
        features, frame_counts = states
        repeats = 1 if frame_counts is None else frame_counts
        self.frame_positions[slots] = np.arange(features.shape[1]).repeat(repeats)
        for window, slot in zip(features, slots, strict=True):
            rows = _run_quantization_kernel(kernels.quantize_rows, window)
            for layer, linear in zip(self.layers, linears, strict=True):
                layer.store_sequence(slot, _apply_linear(rows, linear, self.dtype), frame_counts)

    def compute_attention(self, layer: int, queries: Tensor, slots: Tensor) -> Tensor:
        return self.layers[layer].compute_attention(queries, slots.numpy())

    def compute_range_attention(
        self, layer: int, queries: Tensor, slots: Tensor, frame_ranges: Sequence[tuple[int, int]]
    ) -> Tensor:
        packed, outputs = self.layers[layer], []
        for query, slot, (start, stop) in zip(queries, slots.tolist(), frame_ranges, strict=True):
            first, last = self.frame_positions[slot, [start, stop - 1]]
            biases, unmasked = packed.biases[slot], packed.biases[slot].copy()
            biases[:first] = biases[last + 1 :] = MASKED_BIAS
            outputs.append(packed.compute_attention(query[None], np.array([slot])))
            biases[:] = unmasked
        return torch.cat(outputs)

    def get_keys(self, layer: int, head: int, slots: Tensor) -> Tensor:
        packed = self.layers[layer]
        slot_keys = []
        for slot in slots.tolist():
            keys = attention.unpack_keys(packed.words[slot, head], packed.quant_params[slot, head])
            slot_keys.append(keys.take(self.frame_positions[slot], 1))
        keys = np.stack(slot_keys)
        return torch.from_numpy(keys - keys.mean(2, keepdims=True)).to(self.dtype)


class NumbaSelfAttentionCache(SelfAttentionCache):
    def compute_attention(self, layer: int, qkv: Tensor, batch: BatchIndices) -> Tensor:
        if batch.beam_indices is None:  # this pass selects no tokens, so int8 is precise enough
            return _compute_self_attention(qkv, None, is_causal=True)
        return super().compute_attention(layer, qkv, batch)

    def compute_step_attention(self, layer: int, qkv: Tensor, batch: BatchIndices) -> Tensor:
        assert batch.beam_indices is not None
        out, cache = qkv.new_empty(len(qkv), 1, qkv.shape[2] // 3), self.data[layer]
        indices = batch.beam_indices.numpy(), batch.positions.numpy().ravel()
        attention.compute_step_attention(
            _view_rows(qkv), *indices, _view_rows(cache).reshape(cache.shape), _view_rows(out)
        )
        return out
