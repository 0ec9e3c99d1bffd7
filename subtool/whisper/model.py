"""Whisper's encoder and decoder, implemented with the operations of a backend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from subtool.whisper.backends.reference import (
    Backend,
    BatchIndices,
    CrossAttentionCache,
    LayerNorm,
    SelfAttentionCache,
)
from subtool.whisper.catalog import HEAD_DIM, ModelDimensions
from subtool.whisper.token_merging import (
    MERGE_DEPTH_FRACTION,
    EncoderStates,
    get_merge_count,
    merge_padding,
    merge_similar_neighbors,
)


class Weights(Protocol):
    dimensions: ModelDimensions

    def __contains__(self, name: str) -> bool: ...
    def __getitem__(self, name: str) -> Tensor: ...


class ResidualBlock(NamedTuple):
    """A pre-norm attention or MLP block. The projections are in the backend's own format."""

    norm: LayerNorm
    input_projection: Any
    output_projection: Any


@dataclass(frozen=True)
class Caches:
    slot_count: int
    cross_attention: CrossAttentionCache  # one slot per window
    self_attention: SelfAttentionCache  # one row per sequence


class _WeightLoader:
    """Loads the tensors of `stack` ("encoder" or "decoder") onto a backend."""

    def __init__(self, weights: Weights, backend: Backend, stack: str) -> None:
        self.weights, self.backend, self.stack = weights, backend, stack

    def read_tensor(self, name: str) -> Tensor:
        return self.weights[f"model.{self.stack}.{name}"]

    def load_weight_and_bias(self, name: str, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        weight, bias = self.read_tensor(f"{name}.weight"), self.read_tensor(f"{name}.bias")
        device = self.backend.device
        return weight.to(device, dtype, copy=True), bias.to(device, dtype, copy=True)

    def load_layer_norm(self, name: str) -> LayerNorm:
        return LayerNorm(*self.load_weight_and_bias(name, torch.float32))

    def load_position_embeddings(self) -> Tensor:
        return self.read_tensor("embed_positions.weight").to(self.backend.device, torch.float32)

    def load_linear(self, prefix: str, *names: str) -> Any:
        """Return the linear layers `prefix.name`, for each of `names`, concatenated into one."""
        weights = [self.read_tensor(f"{prefix}.{name}.weight") for name in names]
        biases = [
            torch.zeros(len(weight))
            if name == "k_proj"
            else self.read_tensor(f"{prefix}.{name}.bias")
            for name, weight in zip(names, weights, strict=True)
        ]
        return self.backend.prepare_linear(weights, torch.cat([bias.float() for bias in biases]))

    def load_attention(self, prefix: str, *input_names: str) -> ResidualBlock:
        norm = self.load_layer_norm(f"{prefix}_layer_norm")
        input_projection = self.load_linear(prefix, *input_names)
        return ResidualBlock(norm, input_projection, self.load_linear(prefix, "out_proj"))

    def load_self_attention(self, layer: str) -> ResidualBlock:
        return self.load_attention(f"{layer}.self_attn", "q_proj", "k_proj", "v_proj")

    def load_mlp(self, layer: str) -> ResidualBlock:
        norm = self.load_layer_norm(f"{layer}.final_layer_norm")
        return ResidualBlock(norm, self.load_linear(layer, "fc1"), self.load_linear(layer, "fc2"))


class Encoder:
    def __init__(self, weights: Weights, backend: Backend) -> None:
        loader = _WeightLoader(weights, backend, "encoder")
        layers = [f"layers.{index}" for index in range(weights.dimensions.encoder_layers)]
        self.backend = backend
        self.convolutions = [
            loader.load_weight_and_bias(name, backend.dtype) for name in ("conv1", "conv2")
        ]
        self.position_embeddings = loader.load_position_embeddings()
        self.layers = [(loader.load_self_attention(name), loader.load_mlp(name)) for name in layers]
        self.norm = loader.load_layer_norm("layer_norm")

    def __call__(
        self, mel: Tensor, audio_frame_count: int | None = None, merges_audio: bool = True
    ) -> EncoderStates:
        """Return the encoder output for the spectrograms `mel`, of shape (window, mel bin, frame).

        If `audio_frame_count`, the number of encoder frames that are not padding, is given, token
        merging shortens the padding and, if `merges_audio`, averages similar adjacent frames.
        """
        backend = self.backend
        x = mel.to(backend.dtype)
        for stride, (weight, bias) in enumerate(self.convolutions, start=1):
            x = F.gelu(F.conv1d(x, weight, bias, stride, padding=1))
        x = (self.position_embeddings + x.transpose(1, 2)).contiguous()
        frame_counts = None
        if audio_frame_count is not None:
            x, frame_counts = merge_padding(x, audio_frame_count)
        merge_layer = round(len(self.layers) * MERGE_DEPTH_FRACTION) if merges_audio else None
        for index, (attention, mlp) in enumerate(self.layers):
            if audio_frame_count and index == merge_layer:
                merge_count = get_merge_count(audio_frame_count, len(self.layers))
                x, frame_counts = merge_similar_neighbors(
                    EncoderStates(x, frame_counts), attention.norm.normalize_rows(x), merge_count
                )
            qkv = backend.apply_norm_linear(x, attention.norm, attention.input_projection)
            attended = backend.compute_attention(qkv, frame_counts)
            backend.add_projection(x, attended, attention.output_projection)
            backend.add_feed_forward(x, *mlp)
        return EncoderStates(self.norm.normalize_rows(x), frame_counts)


class Decoder:
    def __init__(self, weights: Weights, backend: Backend) -> None:
        loader = _WeightLoader(weights, backend, "decoder")
        layers = [f"layers.{index}" for index in range(weights.dimensions.decoder_layers)]
        self.backend, self.dimensions = backend, weights.dimensions
        self.token_embeddings = loader.read_tensor("embed_tokens.weight").to(backend.device)
        self.position_embeddings = loader.load_position_embeddings()
        self.layers = [
            (
                loader.load_self_attention(layer),
                loader.load_attention(f"{layer}.encoder_attn", "q_proj"),
                loader.load_mlp(layer),
            )
            for layer in layers
        ]
        self.cross_kv_projections = [
            loader.load_linear(f"{layer}.encoder_attn", "k_proj", "v_proj") for layer in layers
        ]
        self.norm = loader.load_layer_norm("layer_norm")
        is_untied = "proj_out.weight" in weights
        output = weights["proj_out.weight" if is_untied else "model.decoder.embed_tokens.weight"]
        self.output = backend.prepare_linear([output], torch.zeros(len(output)))

    def create_caches(self, slot_count: int) -> Caches:
        return Caches(
            slot_count,
            self.backend.create_cross_attention_cache(self.dimensions, slot_count),
            self.backend.create_self_attention_cache(self.dimensions, slot_count),
        )

    def cache_encoder_states(
        self, states: EncoderStates, slots: Sequence[int], caches: Caches
    ) -> None:
        caches.cross_attention.store_encoder_states(states, self.cross_kv_projections, slots)

    def __call__(self, tokens: Tensor, batch: BatchIndices, caches: Caches) -> Tensor:
        """Return the hidden states of `tokens` (sequence, token), and update `caches`."""
        x = self._embed_tokens(tokens, batch)
        for _ in self._run_layers(x, batch, caches):
            pass
        return x

    def compute_logits(self, hidden: Tensor) -> Tensor:
        return self.backend.compute_logits(hidden, self.norm, self.output)

    def compute_attention_scores(
        self, tokens: Tensor, batch: BatchIndices, caches: Caches, heads: Sequence[tuple[int, int]]
    ) -> Tensor:
        """Return pre-softmax cross-attention scores, of shape (sequence, head, token, frame).

        `heads` lists (layer, head) pairs. Layers above the last listed one are not run.
        """
        x, scores = self._embed_tokens(tokens, batch), []
        for index, queries in enumerate(self._run_layers(x, batch, caches)):
            for head in (head for layer, head in heads if layer == index):
                query = queries[..., head * HEAD_DIM : (head + 1) * HEAD_DIM] * HEAD_DIM**-0.5
                keys = caches.cross_attention.get_keys(index, head, batch.slots)
                scores.append((query @ keys).float())
            if len(scores) == len(heads):
                break
        return torch.stack(scores, dim=1)

    def _embed_tokens(self, tokens: Tensor, batch: BatchIndices) -> Tensor:
        return self.token_embeddings[tokens] + self.position_embeddings[batch.positions]

    def _run_layers(self, x: Tensor, batch: BatchIndices, caches: Caches) -> Iterator[Tensor]:
        """Run the decoder layers on `x` in place, yielding each layer's cross-attention queries."""
        backend = self.backend
        for index, (self_attention, cross_attention, mlp) in enumerate(self.layers):
            norm, input_projection, output_projection = self_attention
            qkv = backend.apply_norm_linear(x, norm, input_projection)
            attended = caches.self_attention.compute_attention(index, qkv, batch)
            backend.add_projection(x, attended, output_projection)
            norm, input_projection, output_projection = cross_attention
            queries = backend.apply_norm_linear(x, norm, input_projection)
            yield queries
            cache = caches.cross_attention
            if batch.frame_ranges is None:
                attended = cache.compute_attention(index, queries, batch.slots)
            else:
                attended = cache.compute_range_attention(
                    index, queries, batch.slots, batch.frame_ranges
                )
            backend.add_projection(x, attended, output_projection)
            backend.add_feed_forward(x, *mlp)
