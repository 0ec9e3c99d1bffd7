"""Downloading models into the Hugging Face cache, and managing them. Does not import torch."""

import dataclasses
import io
import logging
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import msgspec

from subtool.errors import SubtoolError, UsageError
from subtool.files import translate_os_errors
from subtool.whisper.catalog import (
    ALIASES,
    SCREENING_MODEL,
    STANDARD_MODELS,
    is_local_directory,
    needs_screening_model,
    parse_dimensions,
    read_dimensions,
)

ProgressCallback = Callable[[float], None]

CONFIG_FILENAME = "config.json"
GENERATION_CONFIG_FILENAME = "generation_config.json"
WEIGHTS_FILENAME = "model.safetensors"
SHARD_INDEX_FILENAME = "model.safetensors.index.json"
SHARD_FILENAME_PATTERN = "model-*.safetensors"
TOKENIZER_FILENAME = "tokenizer.json"
LEGACY_TOKENIZER_FILENAMES = ("vocab.json", "added_tokens.json")
SEGMENTATION_REPOSITORY = "onnx-community/pyannote-segmentation-3.0"  # MIT licence, 6 MB
SEGMENTATION_FILENAME = "onnx/model.onnx"
MODEL_INFO_TIMEOUT_SECONDS = 10  # for the first request to the hub; a guess
MAX_TIMEOUT_SECONDS = 86_400  # a socket raises OverflowError for a timeout over 24 days


class _ShardIndex(msgspec.Struct):
    weight_map: dict[str, str]


def ensure_model(name: str, on_download: ProgressCallback = lambda fraction: None) -> Path:
    """Return the directory of model `name`, downloading the model if it is not cached."""
    if is_local_directory(name):
        return Path(name)
    return find_cached_snapshot(name) or _download_model(name, on_download)


def ensure_required_models(name: str, on_download: ProgressCallback) -> Path:
    """Download model `name` and those that transcribing with it needs. Return its directory."""
    directory = ensure_model(name, on_download)
    if needs_screening_model(read_dimensions(directory)):
        ensure_model(SCREENING_MODEL, on_download)
    ensure_segmentation_weights()
    return directory


def ensure_segmentation_weights() -> Path:
    """Return the path of the voice detector's weights, downloading them if they are not cached."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    location = SEGMENTATION_REPOSITORY, SEGMENTATION_FILENAME
    with _configure_hub_client(), _translate_download_errors(SEGMENTATION_REPOSITORY):
        if isinstance(path := try_to_load_from_cache(*location, get_cache_directory()), str):
            return Path(path)
        silent_progress_class = _create_progress_class(lambda fraction: None, total_bytes=1)
        return Path(hf_hub_download(*location, tqdm_class=silent_progress_class))


def list_weight_files(directory: Path) -> list[Path]:
    if (directory / WEIGHTS_FILENAME).exists() or not (directory / SHARD_INDEX_FILENAME).exists():
        return [directory / WEIGHTS_FILENAME]
    index = msgspec.json.decode((directory / SHARD_INDEX_FILENAME).read_bytes(), type=_ShardIndex)
    return sorted({directory / Path(name).name for name in index.weight_map.values()})


def get_cache_directory() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE).expanduser()


def find_cached_snapshot(name: str) -> Path | None:
    """Return the cached `main` revision of model `name` if it is complete. Works offline."""
    from huggingface_hub import errors, try_to_load_from_cache

    with suppress(errors.HFValidationError, OSError):  # downloading reports both
        repository = _get_repository_id(name)
        path = try_to_load_from_cache(repository, CONFIG_FILENAME, get_cache_directory())
        if isinstance(path, str) and _is_complete_snapshot(Path(path).parent):
            return Path(path).parent
    return None


def get_cached_model_name(path: Path) -> str | None:
    """Return the name of the model that `path` belongs to, or None if it is outside the cache."""
    if not path.is_relative_to(get_cache_directory()):
        return None
    repository = "/".join(path.relative_to(get_cache_directory()).parts[0].split("--")[1:])
    return ALIASES.get(repository, repository)


def list_downloaded_models() -> dict[str, int]:
    """Return the size in bytes of the weights of each cached Whisper model, by name."""
    sizes = {}
    for path in sorted(get_cache_directory().glob("models--*")):
        name = get_cached_model_name(path)
        directory = find_cached_snapshot(name) if name else None
        if name and directory and (name in STANDARD_MODELS or _is_whisper_model(directory)):
            sizes[name] = 0
            with suppress(msgspec.DecodeError):
                sizes[name] = sum(path.stat().st_size for path in list_weight_files(directory))
    return sizes


def remove_model(name: str) -> None:
    """Delete model `name` from the cache, even if corrupt. A non-Whisper one raises UsageError."""
    from huggingface_hub import scan_cache_dir
    from huggingface_hub.file_download import repo_folder_name

    if is_local_directory(name):
        raise UsageError(f"{name}: is a local directory; only downloaded models can be removed")
    with _translate_download_errors(name):
        directory_name = repo_folder_name(repo_id=_get_repository_id(name), repo_type="model")
    repository_directory = get_cache_directory() / directory_name
    if not repository_directory.is_dir():
        raise SubtoolError(f"model {name} has not been downloaded")
    snapshots = repository_directory.glob("snapshots/*")
    if name not in STANDARD_MODELS and any(map(_is_other_model_type, snapshots)):
        raise UsageError(f"{name} is not a Whisper model, so subtool will not delete it")
    with translate_os_errors(repository_directory, "delete"), _configure_hub_client():
        # huggingface_hub also deletes the files that it stores outside this directory.
        cache_info = scan_cache_dir(get_cache_directory())
        repos = {repo for repo in cache_info.repos if repo.repo_path.name == directory_name}
        commits = [revision.commit_hash for repo in repos for revision in repo.revisions]
        dataclasses.replace(cache_info, repos=frozenset(repos)).delete_revisions(*commits).execute()
        if repository_directory.exists():  # too corrupt for scan_cache_dir to recognize
            shutil.rmtree(repository_directory)


def _get_repository_id(name: str) -> str:
    return STANDARD_MODELS[name].repository if name in STANDARD_MODELS else name


def _is_complete_snapshot(directory: Path) -> bool:
    has_tokenizer = any(
        all((directory / name).exists() for name in names)
        for names in ([TOKENIZER_FILENAME], LEGACY_TOKENIZER_FILENAMES)
    )
    try:
        weight_paths = list_weight_files(directory)
    except (OSError, msgspec.DecodeError):
        return has_tokenizer  # corrupt, not incomplete: loading reports the error
    return has_tokenizer and all(path.exists() for path in weight_paths)


def _is_whisper_model(directory: Path) -> bool:
    with suppress(OSError, ValueError):
        return bool(parse_dimensions((directory / CONFIG_FILENAME).read_bytes()))
    return False


def _is_other_model_type(directory: Path) -> bool:
    """Return whether config.json is missing or not Whisper's. Invalid JSON gives False."""
    try:
        msgspec.json.decode((directory / CONFIG_FILENAME).read_bytes())
    except msgspec.DecodeError:
        return False
    except OSError:
        return True
    return not _is_whisper_model(directory)


def _download_model(name: str, on_progress: ProgressCallback) -> Path:
    from huggingface_hub import HfApi, snapshot_download

    repository = _get_repository_id(name)
    with _configure_hub_client(), _translate_download_errors(name):
        hub = HfApi()
        info = hub.model_info(repository, files_metadata=True, timeout=MODEL_INFO_TIMEOUT_SECONDS)
        sizes = {file.rfilename: file.size or 1 for file in info.siblings or ()}
        metadata_files, weight_files = _select_required_files(name, set(sizes))
        total_bytes = sum(sizes[file] for file in weight_files)
        progress_class = _create_progress_class(on_progress, total_bytes)
        # Weights are last, so their presence implies the other files. With max_workers=1,
        # huggingface_hub 2 downloads in this thread, where Ctrl+C can interrupt it.
        for files in (metadata_files, weight_files):
            directory = snapshot_download(
                repository, allow_patterns=files, max_workers=1, tqdm_class=progress_class
            )
            if not _is_whisper_model(Path(directory)):
                raise UsageError(f"{name} is not a Whisper model")
    on_progress(1)
    return Path(directory)


def _select_required_files(name: str, available_files: set[str]) -> tuple[list[str], list[str]]:
    """Return (metadata file names, weight file names) to download from `available_files`."""
    has_tokenizer_file = TOKENIZER_FILENAME in available_files
    tokenizer = [TOKENIZER_FILENAME] if has_tokenizer_file else list(LEGACY_TOKENIZER_FILENAMES)
    weights = [WEIGHTS_FILENAME]
    if WEIGHTS_FILENAME not in available_files:
        shards = sorted(file for file in available_files if fnmatch(file, SHARD_FILENAME_PATTERN))
        weights = [SHARD_INDEX_FILENAME, *shards]
    for description, files in (
        ("safetensors weights in the Hugging Face layout", [CONFIG_FILENAME, *weights]),
        (TOKENIZER_FILENAME, tokenizer),
    ):
        if not available_files.issuperset(files):
            raise UsageError(f"model {name} cannot be used: its repository has no {description}")
    return [CONFIG_FILENAME, *available_files & {GENERATION_CONFIG_FILENAME}, *tokenizer], weights


def _create_progress_class(on_progress: ProgressCallback, total_bytes: int) -> Any:
    """Return a silent tqdm subclass that calls `on_progress(downloaded bytes / total_bytes)`."""
    from huggingface_hub.utils import tqdm

    class ProgressReporter(tqdm):
        max_byte_count = 0  # maximum over all bars: bytes received and bytes written

        def __init__(self, **options: Any) -> None:
            options.update(file=io.StringIO(), disable=False, mininterval=0, miniters=1)
            super().__init__(**options)

        def display(self, *_: object, **__: object) -> None:
            ProgressReporter.max_byte_count = max(ProgressReporter.max_byte_count, self.n)
            on_progress(min(ProgressReporter.max_byte_count / total_bytes, 1))

    return ProgressReporter


@contextmanager
def _configure_hub_client() -> Iterator[None]:
    """Turn off the client's logging and telemetry within the block, and limit its timeouts."""
    from huggingface_hub import constants
    from huggingface_hub.utils.logging import get_logger

    logger = get_logger()
    previous_telemetry_setting, previous_level = constants.HF_HUB_DISABLE_TELEMETRY, logger.level
    constants.HF_HUB_DISABLE_TELEMETRY = True
    for name in "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT":
        setattr(constants, name, min(getattr(constants, name), MAX_TIMEOUT_SECONDS))
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = previous_telemetry_setting
        logger.setLevel(previous_level)


@contextmanager
def _translate_download_errors(name: str) -> Iterator[None]:
    from huggingface_hub import errors
    from huggingface_hub.utils import httpx

    prefix = f"model {name} could not be downloaded"
    try:
        yield
    except SubtoolError:
        raise
    except errors.GatedRepoError as error:
        raise SubtoolError(f"{prefix}: accept its terms, then run `hf auth login`") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise UsageError(f"no model or directory is named {name}, or it is private") from error
    except errors.OfflineModeIsEnabled as error:
        raise SubtoolError(f"{prefix}: HF_HUB_OFFLINE is set") from error
    except errors.HfHubHTTPError as error:
        status = f"{error.response.status_code} {error.response.reason_phrase}"
        raise SubtoolError(f"{prefix}: the server returned HTTP {status}") from error
    except (httpx.TransportError, errors.LocalEntryNotFoundError) as error:
        cause = error if isinstance(error, httpx.TransportError) else error.__cause__ or error
        raise SubtoolError(f"{prefix} ({cause}): check the network connection") from error
    except OSError as error:
        reason = error.strerror or error
        raise SubtoolError(f"{prefix} into {get_cache_directory()}: {reason}") from error
    except Exception as error:
        raise SubtoolError(f"{prefix}: {type(error).__name__}: {error}") from error
