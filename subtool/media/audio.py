"""Decode an audio stream in a background thread to 16 kHz mono, aligned to playback time."""

import tempfile
import threading
from contextlib import suppress
from datetime import timedelta
from typing import IO

import numpy as np
import platformdirs

from subtool.errors import SubtoolError
from subtool.media import channels
from subtool.media.probe import AudioStream, MediaInfo, check_duration_limit, create_media_input
from subtool.media.process import (
    METADATA_LOG_ENTRY,
    Closeable,
    FfmpegProcess,
    ProgressCallback,
    ignore_progress,
)

SAMPLE_RATE = 16_000
BLOCK_SECONDS = 30  # guess; large because each block acquires the GIL several times
MAX_INT16 = 32_767
# Audio that ends this much before its declared, approximate duration gets a warning (guess).
MAX_MISSING_AUDIO_MS = 1500
INTERRUPTED_EXIT_STATUS = 255  # ffmpeg's exit status after it handles a signal

# Fill timestamp gaps over 20 ms with silence, and log the first timestamp. A late start is not
# padded with `first_pts`, which pads from zero again whenever the channel layout changes.
TIMESTAMP_FILTERS = [
    f"aresample={SAMPLE_RATE}:async=1:min_hard_comp=0.02",
    "ametadata=add:key=first:value=1:enable=not(n)",
    r"ametadata=print:key=first:direct=1:file=pipe\\:2",
]


class SampleSpool:
    """Stores samples in an unnamed temporary file, so memory use is independent of duration.

    Each second is quantised to int16 with its own scale, which preserves precision in quiet audio.
    """

    def __init__(self) -> None:
        cache_directory = platformdirs.user_cache_path("subtool")  # /tmp is often a tmpfs
        try:
            cache_directory.mkdir(parents=True, exist_ok=True)
            self._file: IO[bytes] = tempfile.TemporaryFile(dir=cache_directory)  # noqa: SIM115
        except OSError as error:
            raise SubtoolError(
                f"{cache_directory}: cannot create a temporary audio file ({error.strerror})"
            ) from error
        self._scales: list[float] = []
        self._lock = threading.Lock()

    def append_block(self, block: np.ndarray) -> None:
        """Quantise and append `block`, a float array of shape (seconds, SAMPLE_RATE)."""
        peaks = np.maximum(block.max(axis=1), -block.min(axis=1))
        scales = np.maximum(peaks / MAX_INT16, np.finfo(np.float32).tiny)
        self._file.write(np.rint(block / scales[:, None]).astype(np.int16).data)
        self._file.flush()
        self._scales += scales.tolist()

    def read_samples(self, start: int, stop: int) -> np.ndarray:
        first_second, end_second = start // SAMPLE_RATE, -(-stop // SAMPLE_RATE)
        quantized = np.empty((end_second - first_second, SAMPLE_RATE), np.int16)
        with self._lock:
            self._file.seek(first_second * SAMPLE_RATE * quantized.itemsize)
            self._file.readinto(quantized)  # type: ignore[attr-defined]
        block = quantized * np.array(self._scales[first_second:end_second], np.float32)[:, None]
        return block.ravel()[start - first_second * SAMPLE_RATE : stop - first_second * SAMPLE_RATE]

    def close(self) -> None:
        with suppress(OSError):  # disk full, which the decoding thread has already reported
            self._file.close()


class DecodedAudio(Closeable):
    """Random access to one decoded audio stream. Sample 0 is at playback time 0."""

    def __init__(
        self, media: MediaInfo, stream: AudioStream, on_progress: ProgressCallback
    ) -> None:
        self.path = media.path
        self.warnings: list[str] = []
        self._stream = stream
        self._on_progress = on_progress
        self._downmix_mode, filters = channels.plan_downmix(stream)
        # Silence before the first spooled sample; negative for codec priming.
        self._offset_samples = 0
        self._spooled_sample_count = 0
        self._error: BaseException | None = None
        self._spool = SampleSpool()
        graph = create_media_input(media, threads=1)[str(stream.index)].output(
            "pipe:1",
            af=",".join(filters + TIMESTAMP_FILTERS),
            ac=self._downmix_mode.channel_count,
            ar=SAMPLE_RATE,
            f="f32le",
            flush_packets=0,
        )
        self._process = FfmpegProcess.start_graph(graph)
        self._thread = threading.Thread(target=self._run_decoder, name="audio", daemon=True)
        self._thread.start()

    def wait_until_decoded(self) -> None:
        """Block until decoding finishes. Raise SubtoolError if it failed."""
        self._thread.join()
        if self._error:
            raise self._error

    @property
    def sample_count(self) -> int:
        """The total number of samples. Blocks until decoding finishes."""
        self.wait_until_decoded()
        return max(self._offset_samples + self._spooled_sample_count, 0)

    def read_samples(self, start: int, stop: int) -> np.ndarray:
        """Return samples [start, stop) as float32 in -1..1, clamped to the stream's bounds."""
        start, stop = max(start, 0), min(stop, self.sample_count)
        offset = self._offset_samples
        audio_start = max(start, offset)
        if stop <= audio_start:
            return np.zeros(max(stop - start, 0), np.float32)
        samples = self._spool.read_samples(audio_start - offset, stop - offset)
        np.clip(samples, -1, 1, out=samples)
        return np.pad(samples, (audio_start - start, 0)) if start < audio_start else samples

    def close(self) -> None:
        self._process.kill()
        self._thread.join()
        self._spool.close()

    def _run_decoder(self) -> None:
        try:
            with self._process:
                self._spool_samples()
                self._finish_decoding()
        except OSError as error:
            cause = f"cannot write decoded audio to the cache directory ({error.strerror})"
            self._error = SubtoolError(f"{self.path}: {cause}")
        except BaseException as error:  # re-raised in the caller's thread
            self._error = error

    def _spool_samples(self) -> None:
        block = np.empty((BLOCK_SECONDS, SAMPLE_RATE, self._downmix_mode.channel_count), np.float32)
        frames = block.reshape(-1, self._downmix_mode.channel_count)
        while byte_count := self._process.output.readinto(block):  # type: ignore[attr-defined]
            frame_count = byte_count // frames.strides[0]
            frames[frame_count:] = 0
            if not np.isfinite(block).all():
                block[~np.isfinite(block)] = 0
            self._spool.append_block(channels.downmix_block(block, self._downmix_mode))
            self._spooled_sample_count += frame_count
            position_ms = self._spooled_sample_count * 1000 // SAMPLE_RATE
            check_duration_limit(self.path, position_ms)
            end_ms = self._stream.end_ms
            self._on_progress(min(position_ms / end_ms, 1) if end_ms else 0)

    def _finish_decoding(self) -> None:
        """Check ffmpeg's exit status, store the start offset, and warn if the audio is damaged."""
        start_match = METADATA_LOG_ENTRY.search(self._process.read_log())
        if not start_match or not 0 <= self._process.wait_for_exit() < INTERRUPTED_EXIT_STATUS:
            self._process.check_success(f"{self.path}: cannot decode the audio stream")
        first_sample = int(start_match[1]) if start_match else 0
        self._offset_samples = round(self._stream.offset_seconds * SAMPLE_RATE) + first_sample
        end_ms = (self._offset_samples + self._spooled_sample_count) * 1000 // SAMPLE_RATE
        check_duration_limit(self.path, end_ms)
        end, declared_end = _format_timestamp(end_ms), _format_timestamp(self._stream.end_ms)
        if end_ms < self._stream.end_ms - MAX_MISSING_AUDIO_MS:
            warning = f"the audio stops at {end} of {declared_end}; the file may be truncated"
            self.warnings.append(warning)
        elif self._process.read_error_lines():
            self.warnings.append(f"the audio, which stops at {end}, is corrupt or truncated")
        self._on_progress(1)


def decode_audio(
    media: MediaInfo, stream: AudioStream, on_progress: ProgressCallback = ignore_progress
) -> DecodedAudio:
    """Start decoding `stream` and return immediately. `on_progress` runs on another thread."""
    return DecodedAudio(media, stream, on_progress)


def _format_timestamp(milliseconds: int) -> str:
    return str(timedelta(seconds=round(milliseconds / 1000)))
