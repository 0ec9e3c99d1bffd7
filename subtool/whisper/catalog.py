"""Model names, dimensions and capabilities. Does not import torch."""

import difflib
import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from subtool.errors import SubtoolError, UsageError


class ModelSpec(NamedTuple):
    repository: str
    download_mb: int
    can_translate: bool


STANDARD_MODELS = {
    "tiny": ModelSpec("openai/whisper-tiny", 151, True),
    "tiny.en": ModelSpec("openai/whisper-tiny.en", 151, False),
    "base": ModelSpec("openai/whisper-base", 290, True),
    "base.en": ModelSpec("openai/whisper-base.en", 290, False),
    "small": ModelSpec("openai/whisper-small", 967, True),
    "small.en": ModelSpec("openai/whisper-small.en", 967, False),
    "medium": ModelSpec("openai/whisper-medium", 3060, True),
    "medium.en": ModelSpec("openai/whisper-medium.en", 3060, False),
    "large-v1": ModelSpec("openai/whisper-large", 6170, True),
    "large-v2": ModelSpec("openai/whisper-large-v2", 6170, True),
    "large-v3": ModelSpec("openai/whisper-large-v3", 3090, True),
    "turbo": ModelSpec("openai/whisper-large-v3-turbo", 1620, False),
}
ALIASES = {
    "large": "large-v3",
    "large-v3-turbo": "turbo",
    **{spec.repository: name for name, spec in STANDARD_MODELS.items()},
}
# Turbo's deep encoder spreads a window's language over all frames, and its decoder ignores song.
# For every model deeper than `small`, this one finds language changes and song instead.
SCREENING_MODEL = "base"
MAX_SELF_SCREENING_LAYERS = 12
ENGLISH_ONLY_VOCAB_SIZE = 51864
HEAD_DIM = 64  # channels per attention head, in every Whisper model
REPOSITORY_ID_PATTERN = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


class ModelDimensions(msgspec.Struct, frozen=True):
    """The model's dimensions, as decoded from config.json."""

    d_model: int
    head_count: int = msgspec.field(name="decoder_attention_heads")
    encoder_layers: int
    decoder_layers: int
    mel_bin_count: int = msgspec.field(name="num_mel_bins")
    vocab_size: int = msgspec.field(name="vocab_size")


class _ModelTypeConfig(msgspec.Struct):
    model_type: str = "whisper"


class _ArchitectureConfig(msgspec.Struct):
    """Settings that the implementation assumes and that tensor shapes do not reveal."""

    encoder_attention_heads: int
    activation_function: Literal["gelu"] = "gelu"


def select_model(
    name: str, translate: bool = False, is_gpu: bool = False, language: str | None = None
) -> str:
    """Return the name or path of the model to load for `name`, resolving "auto" and aliases.

    Raises UsageError if the model is known not to support `translate` or `language`.
    """
    if name == "auto":
        return ("large-v3" if is_gpu else "medium") if translate else "turbo"
    name = resolve_model_name(name)
    if name in STANDARD_MODELS:
        can_translate = STANDARD_MODELS[name].can_translate
        _require_capabilities(name, name.endswith(".en"), can_translate, translate, language)
    elif is_local_directory(name):
        validate_model_capabilities(name, read_dimensions(Path(name)), translate, language)
    return name


def resolve_model_name(name: str) -> str:
    """Resolve `name` to a standard model name, an absolute directory path or a repository ID."""
    canonical_name = ALIASES.get(name.lower(), name.lower())
    if canonical_name in STANDARD_MODELS:
        return canonical_name
    path = os.path.expanduser(name)  # noqa: PTH111  (os.path accepts any string without raising)
    if os.path.isdir(path):  # noqa: PTH112
        return str(Path(path).absolute())
    if os.path.isfile(path):  # noqa: PTH113
        raise UsageError(
            f"{name}: is a file; expected a directory with config.json and safetensors weights"
        )
    if REPOSITORY_ID_PATTERN.fullmatch(name):
        return name
    close_matches = difflib.get_close_matches(canonical_name, STANDARD_MODELS, n=1, cutoff=0.5)
    hint = f"did you mean {close_matches[0]}?" if close_matches else "`subtool models` lists them"
    raise UsageError(f"no model or directory is named {name}: {hint}")


def is_local_directory(name: str) -> bool:
    return name not in STANDARD_MODELS and Path(name).is_dir()


def needs_screening_model(dimensions: ModelDimensions) -> bool:
    is_multilingual = dimensions.vocab_size != ENGLISH_ONLY_VOCAB_SIZE
    return is_multilingual and dimensions.encoder_layers > MAX_SELF_SCREENING_LAYERS


def validate_model_capabilities(
    name: str, dimensions: ModelDimensions, translate: bool, language: str | None
) -> None:
    """Raise UsageError if the model does not support `translate` or `language`.

    Capabilities are inferred from `dimensions`, which a fine-tune shares with its base model.
    """
    is_english_only = dimensions.vocab_size == ENGLISH_ONLY_VOCAB_SIZE
    # Turbo and the distilled models have a pruned decoder, which cannot translate.
    can_translate = not is_english_only and dimensions.decoder_layers >= dimensions.encoder_layers
    _require_capabilities(name, is_english_only, can_translate, translate, language)


def _require_capabilities(
    name: str, is_english_only: bool, can_translate: bool, translate: bool, language: str | None
) -> None:
    if translate and not can_translate:
        raise UsageError(f"model {name} cannot translate: use --model medium or large-v3")
    if is_english_only and (language or "auto").split("-")[0] not in ("en", "auto"):
        raise UsageError(
            f"model {name} supports only English, not {language}: use --model small or turbo"
        )


def read_dimensions(directory: Path) -> ModelDimensions:
    try:
        return parse_dimensions((directory / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise SubtoolError(
            f"{directory}: not a Whisper model in the Hugging Face layout (config.json: {cause})"
        ) from error


def parse_dimensions(config: bytes) -> ModelDimensions:
    """Parse the contents of config.json. Raises ValueError for an unsupported architecture."""
    if (model_type := msgspec.json.decode(config, type=_ModelTypeConfig).model_type) != "whisper":
        raise ValueError(f"model_type is {model_type}; expected whisper")
    dimensions = msgspec.json.decode(config, type=ModelDimensions)
    architecture = msgspec.json.decode(config, type=_ArchitectureConfig)
    if min(msgspec.structs.astuple(dimensions)) < 1:
        raise ValueError(f"every dimension must be positive: {dimensions}")
    for head_count in dimensions.head_count, architecture.encoder_attention_heads:
        if head_count * HEAD_DIM != dimensions.d_model:
            head_dim = f"{dimensions.d_model} / {head_count}"
            raise ValueError(f"d_model / head_count is {head_dim}; expected {HEAD_DIM}")
    return dimensions
