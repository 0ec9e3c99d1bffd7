"""Reading and validating a checkpoint in the Hugging Face layout."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from safetensors import SafetensorError, safe_open
from torch import Tensor

from subtool.errors import SubtoolError
from subtool.whisper import store
from subtool.whisper.backends.reference import MAX_TEXT_TOKENS, WINDOW_FRAMES
from subtool.whisper.catalog import ModelDimensions, parse_dimensions
from subtool.whisper.tokenizer import validate_vocabulary

EMBEDDING_WEIGHT_NAME = "model.decoder.embed_tokens.weight"
OUTPUT_WEIGHT_NAME = "proj_out.weight"
FLOAT_DTYPES = ("F32", "F16", "BF16")
MLP_EXPANSION_FACTOR = 4

TINY_D_MODEL = 384
# The alignment heads in medium's generation_config.json give character timestamps that are 45 ms
# late. They are replaced by its ten heads with the most concentrated attention.
MEDIUM_CONFIGURED_HEADS = [(13, 15), (15, 4), (15, 15), (16, 1), (20, 0), (23, 4)]
MEDIUM_SHARPEST_HEADS = [(13, 15), (16, 3), (16, 12), (17, 0), (17, 15)]
MEDIUM_SHARPEST_HEADS += [(18, 13), (19, 7), (19, 8), (20, 0), (20, 8)]


class _TensorInfo(NamedTuple):
    path: Path
    key: str
    shape: tuple[int, ...]
    dtype: str


class _AddedToken(Struct):
    id: int
    content: str


class _BpeModel(Struct):
    vocab: dict[str, int]


class _TokenizerFile(Struct):
    model: _BpeModel
    added_tokens: list[_AddedToken]


class _GenerationConfig(Struct):
    alignment_heads: list[tuple[int, int]] | None = None


class Checkpoint:
    """A model directory. Reads one tensor at a time, so loading never holds two model copies."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        with self._translate_read_errors(store.CONFIG_FILENAME):
            self.dimensions = parse_dimensions((directory / store.CONFIG_FILENAME).read_bytes())
        with self._translate_read_errors(store.SHARD_INDEX_FILENAME):
            paths = store.list_weight_files(directory)
        self._tensor_infos: dict[str, _TensorInfo] = {}
        for path in paths:
            self._read_tensor_infos(path)
        # Either tied tensor may be the saved one.
        if EMBEDDING_WEIGHT_NAME not in self and OUTPUT_WEIGHT_NAME in self:
            self._tensor_infos[EMBEDDING_WEIGHT_NAME] = self._tensor_infos.pop(OUTPUT_WEIGHT_NAME)
        with self._translate_read_errors("weights"):
            self._validate_tensors()

    def __contains__(self, name: str) -> bool:
        return name in self._tensor_infos

    def __getitem__(self, name: str) -> Tensor:
        path, key, _, _ = self._tensor_infos[name]
        with self._translate_read_errors(path.name), safe_open(path, "pt") as file:
            return file.get_tensor(key)

    def read_vocabulary(self) -> tuple[dict[str, int], dict[str, int]]:
        """Return two mappings from token text to ID: the BPE vocabulary, and the special tokens."""
        legacy_filenames = store.LEGACY_TOKENIZER_FILENAMES
        has_legacy_files = all((self.directory / name).exists() for name in legacy_filenames)
        if (self.directory / store.TOKENIZER_FILENAME).exists() or not has_legacy_files:
            file = self._read_json(store.TOKENIZER_FILENAME, _TokenizerFile)
            vocabulary = file.model.vocab
            added = {token.content: token.id for token in file.added_tokens}
        else:
            vocabulary, added = (self._read_json(name, dict[str, int]) for name in legacy_filenames)
        special_tokens = {name: token for name, token in vocabulary.items() if name[:2] == "<|"}
        special_tokens |= added
        with self._translate_read_errors("tokenizer"):
            validate_vocabulary(vocabulary, special_tokens, self.dimensions.vocab_size)
        return vocabulary, special_tokens

    def select_alignment_heads(self) -> list[tuple[int, int]]:
        """Return the (layer, head) pairs whose cross-attention is used for word timestamps.

        If the checkpoint configures no valid list, return all heads in the upper half of the
        decoder layers.
        """
        layers, heads = range(self.dimensions.decoder_layers), range(self.dimensions.head_count)
        # Its configured heads give character timestamps that are 100 ms late.
        if self.dimensions.d_model == TINY_D_MODEL:
            return [(layer, head) for layer in layers for head in heads]
        configured = None
        if (self.directory / store.GENERATION_CONFIG_FILENAME).exists():
            config = self._read_json(store.GENERATION_CONFIG_FILENAME, _GenerationConfig)
            configured = config.alignment_heads
        # Distilled models inherit the teacher's list, which includes layers that they lack.
        if configured and all(layer in layers and head in heads for layer, head in configured):
            return MEDIUM_SHARPEST_HEADS if configured == MEDIUM_CONFIGURED_HEADS else configured
        return [(layer, head) for layer in layers[len(layers) // 2 :] for head in heads]

    def _read_tensor_infos(self, path: Path) -> None:
        with self._translate_read_errors(path.name):
            path.open("rb").close()  # raises a clearer OSError than safetensors does
            with safe_open(path, "pt") as file:
                for key in file.keys():  # noqa: SIM118  (`file` is not iterable)
                    tensor = file.get_slice(key)
                    # A checkpoint saved without the output layer has no "model." prefix.
                    name = f"model.{key}" if key.startswith(("encoder.", "decoder.")) else key
                    shape, dtype = tuple(tensor.get_shape()), tensor.get_dtype()
                    self._tensor_infos[name] = _TensorInfo(path, key, shape, dtype)

    def _validate_tensors(self) -> None:
        """Raise ValueError for a missing or malformed tensor. The kernels do not check bounds."""
        is_untied = OUTPUT_WEIGHT_NAME in self
        for name, expected_shape in _iter_tensor_shapes(self.dimensions, is_untied):
            if not (info := self._tensor_infos.get(name)):
                raise ValueError(f"{name} is missing")
            if info.dtype not in FLOAT_DTYPES:
                raise ValueError(f"{name} is {info.dtype}; expected {' or '.join(FLOAT_DTYPES)}")
            if info.shape != expected_shape:
                raise ValueError(f"{name} has shape {info.shape}; expected {expected_shape}")

    def _read_json[Parsed](self, name: str, schema: type[Parsed]) -> Parsed:
        with self._translate_read_errors(name):
            return msgspec.json.decode((self.directory / name).read_bytes(), type=schema)

    @contextmanager
    def _translate_read_errors(self, component: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, SafetensorError) as error:
            cause = f"{component}: {getattr(error, 'strerror', None) or error}"
            if name := store.get_cached_model_name(self.directory):
                raise SubtoolError(
                    f"model {name} is damaged ({cause}): "
                    f"run `subtool models remove {name}`, and the next run downloads it again"
                ) from error
            raise SubtoolError(f"{self.directory}: not a usable Whisper model ({cause})") from error


def _iter_tensor_shapes(
    dimensions: ModelDimensions, is_untied: bool
) -> Iterator[tuple[str, tuple[int, ...]]]:
    d_model = dimensions.d_model
    yield EMBEDDING_WEIGHT_NAME, (dimensions.vocab_size, d_model)
    if is_untied:
        yield OUTPUT_WEIGHT_NAME, (dimensions.vocab_size, d_model)
    yield "model.encoder.embed_positions.weight", (WINDOW_FRAMES, d_model)
    yield "model.decoder.embed_positions.weight", (MAX_TEXT_TOKENS, d_model)
    for name, expected_shape in _iter_layer_shapes(dimensions):
        yield f"model.{name}.weight", expected_shape
        if not name.endswith("k_proj"):
            yield f"model.{name}.bias", expected_shape[:1]


def _iter_layer_shapes(dimensions: ModelDimensions) -> Iterator[tuple[str, tuple[int, ...]]]:
    d_model = dimensions.d_model
    yield "encoder.conv1", (d_model, dimensions.mel_bin_count, 3)
    yield "encoder.conv2", (d_model, d_model, 3)
    for stack, layer_count, attentions in (
        ("encoder", dimensions.encoder_layers, ["self_attn"]),
        ("decoder", dimensions.decoder_layers, ["self_attn", "encoder_attn"]),
    ):
        yield f"{stack}.layer_norm", (d_model,)
        for layer in (f"{stack}.layers.{index}" for index in range(layer_count)):
            yield f"{layer}.final_layer_norm", (d_model,)
            yield f"{layer}.fc1", (MLP_EXPANSION_FACTOR * d_model, d_model)
            yield f"{layer}.fc2", (d_model, MLP_EXPANSION_FACTOR * d_model)
            for attention in attentions:
                yield f"{layer}.{attention}_layer_norm", (d_model,)
                for projection in ("q_proj", "k_proj", "v_proj", "out_proj"):
                    yield f"{layer}.{attention}.{projection}", (d_model, d_model)
