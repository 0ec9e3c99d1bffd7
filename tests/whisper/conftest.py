"""Engines, checkpoints and audio samples for the Whisper tests."""

import shutil

import numpy as np
import pytest
import torch

from subtool.whisper.backends.reference import Backend
from subtool.whisper.checkpoint import Checkpoint
from subtool.whisper.engine import Engine
from subtool.whisper.store import ensure_model


@pytest.fixture(scope="session")
def tiny_directory():
    return ensure_model("tiny")


@pytest.fixture(scope="session")
def reference_engine_loader():
    return lambda directory, slot_count=2: Engine(
        Checkpoint(directory), Backend(torch.device("cpu")), slot_count
    )


@pytest.fixture(scope="session")
def reference_engine(reference_engine_loader, tiny_directory):
    return reference_engine_loader(tiny_directory, slot_count=3)


@pytest.fixture(scope="session")
def english_samples(ffmpeg, english_clip):
    pcm_bytes = ffmpeg("-i", english_clip, "-t 9 -ac 1 -ar 16000 -f f32le -")
    return np.frombuffer(pcm_bytes, np.float32).copy()


@pytest.fixture(scope="session")
def italian_samples(ffmpeg, italian_clip):
    pcm_bytes = ffmpeg("-i", italian_clip, "-ss 4 -t 5.5 -ac 1 -ar 16000 -f f32le -")
    return np.frombuffer(pcm_bytes, np.float32).copy()


@pytest.fixture(scope="session")
def random_model():
    """A small random model shaped like turbo: 128 mel bins, fewer decoder than encoder layers."""
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    config = WhisperConfig(
        num_mel_bins=128,
        d_model=64,
        encoder_layers=2,
        decoder_layers=1,
        encoder_attention_heads=1,
        decoder_attention_heads=1,
        encoder_ffn_dim=256,
        decoder_ffn_dim=256,
        init_std=0.2,
    )
    torch.manual_seed(0)
    return WhisperForConditionalGeneration(config).eval()


@pytest.fixture(scope="session")
def random_model_directory(random_model, tiny_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("miniature")
    random_model.save_pretrained(directory)
    shutil.copyfile(tiny_directory / "tokenizer.json", directory / "tokenizer.json")
    return directory
