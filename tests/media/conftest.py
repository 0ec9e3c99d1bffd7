import numpy as np
import pytest

from subtool.media.audio import SAMPLE_RATE, decode_audio
from subtool.media.probe import probe_media, select_audio_stream


@pytest.fixture(scope="session")
def speech_wav(ffmpeg, english_clip, tmp_path_factory):
    """Eleven seconds of speech, as a WAV file."""
    path = tmp_path_factory.mktemp("speech") / "speech.wav"
    ffmpeg("-i", english_clip, "-t 11 -ar 16000", path)
    return path


@pytest.fixture(scope="session")
def audio_reader():
    """A function that decodes a file and returns (samples, warnings)."""

    def read_audio(path):
        media = probe_media(path)
        with decode_audio(media, select_audio_stream(media)) as audio:
            return audio.read_samples(0, audio.sample_count), audio.warnings

    return read_audio


@pytest.fixture(scope="session")
def speech_locator(speech_wav, audio_reader):
    """A function that locates a 2 s excerpt of `speech_wav` in `samples` by cross-correlation.

    The excerpt starts at `start_second`. It returns (position in seconds, normalised correlation).
    """
    reference_samples, _ = audio_reader(speech_wav)

    def locate_excerpt(samples, start_second=1):
        excerpt = reference_samples[start_second * SAMPLE_RATE : (start_second + 2) * SAMPLE_RATE]
        fft_size = 1 << (len(samples) + len(excerpt)).bit_length()
        correlation = np.fft.irfft(
            np.fft.rfft(samples, fft_size) * np.fft.rfft(excerpt, fft_size).conj()
        )
        peak_index = correlation.argmax()
        matched_samples = samples[peak_index : peak_index + len(excerpt)]
        return peak_index / SAMPLE_RATE, correlation[peak_index] / np.linalg.norm(
            matched_samples
        ) / np.linalg.norm(excerpt)

    return locate_excerpt
