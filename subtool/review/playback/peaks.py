"""Waveform data: the peak amplitude of every 10 ms of audio as one byte, cached on disk."""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from subtool.errors import SubtoolError
from subtool.files import write_atomically
from subtool.media.audio import SAMPLE_RATE, DecodedAudio
from subtool.media.probe import AudioStream, MediaInfo
from subtool.review.timecodes import PEAK_INTERVAL_MS

PEAK_INTERVAL_SAMPLES = SAMPLE_RATE * PEAK_INTERVAL_MS // 1000
READ_BLOCK_SAMPLES = 6000 * PEAK_INTERVAL_SAMPLES  # 60 s
# The amplitude percentile mapped to 255, so that one loud transient does not flatten the speech.
FULL_SCALE_PERCENTILE = 99.5  # a guess
# An exponent below 1 enlarges quiet consonants, which mark where words begin.
AMPLITUDE_EXPONENT = 0.7  # a guess
MAX_CACHED_FILES = 200  # about 70 MB at one hour of audio per file


def _get_cache_path(media: MediaInfo, stream: AudioStream) -> Path:
    stat = media.path.stat()
    cache_key = ascii((media.path.resolve(), stat.st_size, stat.st_mtime_ns, stream.index))
    name = hashlib.sha256(cache_key.encode()).hexdigest()[:32]
    return platformdirs.user_cache_path("subtool") / "waveforms" / name


def read_cached_peaks(media: MediaInfo, stream: AudioStream) -> bytes | None:
    with suppress(OSError):
        return _get_cache_path(media, stream).read_bytes()
    return None


def compute_peaks(audio: DecodedAudio, media: MediaInfo, stream: AudioStream) -> bytes:
    """Return and cache one peak amplitude (0-255) per `PEAK_INTERVAL_SAMPLES` of `audio`."""
    blocks = [np.zeros(0, np.float32)]
    for start in range(0, audio.sample_count, READ_BLOCK_SAMPLES):
        samples = np.abs(audio.read_samples(start, start + READ_BLOCK_SAMPLES))
        interval_starts = np.arange(0, len(samples), PEAK_INTERVAL_SAMPLES)
        blocks.append(np.maximum.reduceat(samples, interval_starts))
    amplitudes = np.concatenate(blocks)
    if not amplitudes.any():
        return bytes(len(amplitudes))
    full_scale = np.percentile(amplitudes[amplitudes > 0], FULL_SCALE_PERCENTILE)
    normalized = np.minimum(amplitudes / full_scale, 1)
    peaks = (normalized**AMPLITUDE_EXPONENT * 255).astype(np.uint8).tobytes()
    with suppress(OSError, SubtoolError):  # a failed cache write only slows the next run
        _write_cache_entry(_get_cache_path(media, stream), peaks)
    return peaks


def _write_cache_entry(path: Path, peaks: bytes) -> None:
    """Write `peaks` to `path`, and evict the oldest entries beyond `MAX_CACHED_FILES`."""
    write_atomically(path, peaks)
    oldest_first = sorted(path.parent.iterdir(), key=lambda entry: entry.stat().st_mtime)
    for entry in oldest_first[:-MAX_CACHED_FILES]:
        entry.unlink()
