"""Audio for the voice detectors, with automatic gain control so that quiet speech is detected."""

import torch
import torch.nn.functional as F
from torch import Tensor

from subtool.media.audio import DecodedAudio

BLOCK_SAMPLES = 512  # share one gain
LEVEL_RADIUS_BLOCKS = 16  # about 0.5 s, so that a quiet reply to a loud line is amplified; guess
TARGET_RMS = 0.15  # relative to full scale; guess
MAX_GAIN = 1000  # amplitude ratio; guess


def read_padded_samples(audio: DecodedAudio, start: int, stop: int) -> Tensor:
    """Return samples `start` to `stop`. Those outside the recording are 0."""
    samples, left_padding = torch.from_numpy(audio.read_samples(start, stop)), max(-start, 0)
    return F.pad(samples, (left_padding, stop - start - left_padding - len(samples)))


def read_normalized_samples(
    audio: DecodedAudio, start: int, stop: int, device: torch.device
) -> Tensor:
    """Return samples `start` to `stop`, scaled so that the local peak RMS is TARGET_RMS."""
    margin, first_block = 2 * LEVEL_RADIUS_BLOCKS, start // BLOCK_SAMPLES
    low = (first_block - margin) * BLOCK_SAMPLES
    high = (-(-stop // BLOCK_SAMPLES) + margin) * BLOCK_SAMPLES
    blocks = read_padded_samples(audio, low, high).to(device).view(-1, BLOCK_SAMPLES)
    rms = blocks.norm(dim=1)[None] / BLOCK_SAMPLES**0.5
    peaks = F.max_pool1d(rms, 2 * LEVEL_RADIUS_BLOCKS + 1, 1)
    envelope = F.avg_pool1d(peaks, 2 * LEVEL_RADIUS_BLOCKS + 1, 1)[0]
    normalized = blocks[margin:-margin] * (TARGET_RMS / envelope).clamp(max=MAX_GAIN)[:, None]
    return normalized.flatten()[start - first_block * BLOCK_SAMPLES :][: stop - start]
