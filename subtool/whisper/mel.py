"""The log-mel spectrogram of 30-second windows."""

import math
from functools import cache

import torch
from torch import Tensor

SAMPLE_RATE = 16_000
WINDOW_SAMPLES = 30 * SAMPLE_RATE
FFT_SAMPLES = 400
HOP_SAMPLES = 160
# Slaney's scale is linear up to 1 kHz, which is mel 15, and logarithmic above.
MIN_LOG_HZ = 1000
MIN_LOG_MEL = 15
LOG_STEP = math.log(6.4) / 27


@cache
def build_mel_filters(mel_bin_count: int, device: torch.device) -> Tensor:
    """Return equal-area triangular filters from 0 to 8 kHz, of shape (mel bin, FFT bin)."""
    max_mel = MIN_LOG_MEL + math.log(SAMPLE_RATE / 2 / MIN_LOG_HZ) / LOG_STEP
    mels = torch.linspace(0, max_mel, mel_bin_count + 2, dtype=torch.float64)[:, None]
    edges_hz = MIN_LOG_HZ * torch.where(
        mels < MIN_LOG_MEL, mels / MIN_LOG_MEL, torch.exp(LOG_STEP * (mels - MIN_LOG_MEL))
    )
    low_hz, center_hz, high_hz = edges_hz[:-2], edges_hz[1:-1], edges_hz[2:]
    bins_hz = torch.linspace(0, SAMPLE_RATE / 2, FFT_SAMPLES // 2 + 1, dtype=torch.float64)
    rising_slopes = (bins_hz - low_hz) / (center_hz - low_hz)
    triangles = torch.minimum(rising_slopes, (high_hz - bins_hz) / (high_hz - center_hz))
    return (triangles.clamp(min=0) * 2 / (high_hz - low_hz)).float().to(device)


def compute_log_mel(samples: Tensor, mel_bin_count: int) -> Tensor:
    """Convert `samples` of shape (window, sample) to features of shape (window, mel bin, frame).

    Each window is clamped to 80 dB below its own peak, then scaled to Whisper's input range.
    """
    hann_window = torch.hann_window(FFT_SAMPLES, device=samples.device)
    spectrum = torch.stft(
        samples, FFT_SAMPLES, HOP_SAMPLES, window=hann_window, return_complex=True
    )[..., :-1]
    power = spectrum.real.square() + spectrum.imag.square()
    log_power = (build_mel_filters(mel_bin_count, samples.device) @ power).clamp(min=1e-10).log10()
    return (torch.maximum(log_power, log_power.amax((1, 2), keepdim=True) - 8) + 4) / 4
