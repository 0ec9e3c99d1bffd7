"""Splitting of a recording at pauses into windows of at most 30 s, and reading of their audio."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from msgspec import Struct

from subtool.document import Span
from subtool.media.audio import DecodedAudio
from subtool.spans import divide_span, get_duration, intersect_spans, merge_spans, sum_durations
from subtool.speech.vad import SAMPLES_PER_MS, VAD_FRAME_MS, VoiceActivity

ENCODER_FRAME_MS = 20
MAX_WINDOW_MS = 29_600  # Whisper's limit is 30 s; the headroom is a guess
SPEECH_PADDING_MS = 400  # kept on each side of speech; the rest of a pause is omitted; guess
OVERLAP_MS = 1000  # added to both windows at a split that is not in a pause; guess
MAX_CONTINUOUS_SPEECH_MS = 24_000  # longer spans are split; guess
# A split costs SPLIT_COST_WINDOWS * exp(-pause / PAUSE_DECAY_MS) extra windows, because a long
# pause is likely to be a sentence boundary.
SPLIT_COST_WINDOWS = 0.8  # guess
PAUSE_DECAY_MS = 400  # guess
MIN_SPEECH_PEAK_FRACTION = 0.25  # of the window's peak; quieter speech is amplified to it; guess
TARGET_PEAK = 0.5  # relative to full scale; guess


class Window(Struct, frozen=True, omit_defaults=True):
    """One encoder input: the concatenated `source_spans` of the recording, in ms.

    Only words whose midpoint is in `owned_span` are kept, so overlapping windows add no duplicates.
    """

    source_spans: tuple[Span, ...]
    owned_span: Span
    separator_ms: int = 0  # silence inserted between the source spans

    @property
    def extent(self) -> Span:
        return self.source_spans[0][0], self.source_spans[-1][1]

    @property
    def duration_ms(self) -> int:
        return sum_durations(self.source_spans) + self.separator_ms * (len(self.source_spans) - 1)


@dataclass(frozen=True)
class WindowAudio:
    samples: np.ndarray
    times_ms: np.ndarray  # per encoder frame, from the start of the recording
    speech_probs: np.ndarray  # per encoder frame

    @property
    def duration_seconds(self) -> float:
        return len(self.times_ms) * ENCODER_FRAME_MS / 1000


def plan_windows(vad: VoiceActivity) -> list[Window]:
    """Return windows of up to 30 s that cover all speech, split at long pauses."""
    parts = [part for span in vad.speech_spans for part in _split_long_span(span, vad)]
    return pack_spans(parts, vad.duration_ms)


def pack_spans(spans: Sequence[Span], duration_ms: int) -> list[Window]:
    """Return windows of up to 30 s that cover the speech `spans` (ms), by dynamic programming.

    The cost is the window count plus a penalty for splits at short pauses. The windows'
    `owned_span` values partition the recording, from 0 to `duration_ms`.
    """
    if not spans:
        return []
    pauses = [after[0] - before[1] for before, after in pairwise(spans)]
    margins = [min(pause // 2, SPEECH_PADDING_MS) if pause else OVERLAP_MS for pause in pauses]
    margins = [SPEECH_PADDING_MS, *margins, SPEECH_PADDING_MS]
    best = [(0.0, 0)]  # for spans[:n]: the minimum cost, and the last window's first span index
    for stop in range(1, len(spans) + 1):
        candidates, window_ms = list[tuple[float, int]](), margins[stop] + 2 * ENCODER_FRAME_MS
        for first in range(stop - 1, -1, -1):
            window_ms += spans[first][1] - spans[first][0]
            if candidates and window_ms + margins[first] > MAX_WINDOW_MS:
                break
            pause = pauses[first - 1] if first else MAX_WINDOW_MS
            split_cost = SPLIT_COST_WINDOWS * math.exp(-pause / PAUSE_DECAY_MS)
            candidates.append((best[first][0] + 1 + split_cost, first))
            window_ms += min(pause, 2 * (SPEECH_PADDING_MS + ENCODER_FRAME_MS))
        best.append(min(candidates))
    midpoints = [(before[1] + after[0]) // 2 for before, after in pairwise(spans)]
    boundaries = [0, *midpoints, duration_ms]
    windows, stop = [], len(spans)
    while stop:
        first = best[stop][1]
        extent = (spans[first][0] - margins[first], spans[stop - 1][1] + margins[stop])
        padded = [
            (start - SPEECH_PADDING_MS, end + SPEECH_PADDING_MS) for start, end in spans[first:stop]
        ]
        padded += [(extent[0], spans[first][0]), (spans[stop - 1][1], extent[1])]
        source_spans = intersect_spans(merge_spans(padded), extent)
        source_spans = intersect_spans(source_spans, (0, duration_ms))
        owned_span = boundaries[first], boundaries[stop]
        windows.append(Window(_round_to_frames(source_spans), owned_span))
        stop = first
    return windows[::-1]


def crop_window(window: Window, span: Span) -> Window:
    owned_span = (max(span[0], window.owned_span[0]), min(span[1], window.owned_span[1]))
    return Window(_round_to_frames(intersect_spans(window.source_spans, span)), owned_span)


def split_window(window: Window, boundaries: Sequence[int]) -> list[Window]:
    """Split `window` at `boundaries`, which are ascending times (ms) in its `owned_span`."""
    if not boundaries:
        return [window]
    return [crop_window(window, span) for span in divide_span(window.owned_span, boundaries)]


def split_into_utterances(
    window: Window, speech_spans: Sequence[Span], max_pause_ms: int, min_speech_ms: int
) -> list[Window]:
    """Split `window` at pauses over `max_pause_ms`, longest first, into `min_speech_ms` or more."""
    speech_spans = merge_spans(intersect_spans(speech_spans, window.owned_span), max_pause_ms)
    pauses = [(before[1], after[0]) for before, after in pairwise(speech_spans)]
    boundaries = list(window.owned_span)
    for pause in sorted(pauses, key=get_duration, reverse=True):
        index = bisect_right(boundaries, boundary := sum(pause) // 2)
        sides = (boundaries[index - 1], boundary), (boundary, boundaries[index])
        speech_ms = min(sum_durations(intersect_spans(speech_spans, side)) for side in sides)
        if speech_ms >= min_speech_ms:
            boundaries.insert(index, boundary)
    return split_window(window, boundaries[1:-1])


def _round_to_frames(spans: Sequence[Span]) -> tuple[Span, ...]:
    """Round `spans` (ms) down to multiples of ENCODER_FRAME_MS, and drop the empty ones."""
    rounded = (
        (start - start % ENCODER_FRAME_MS, end - end % ENCODER_FRAME_MS) for start, end in spans
    )
    return tuple((start, end) for start, end in rounded if start < end)


def _split_long_span(span: Span, vad: VoiceActivity) -> list[Span]:
    """Split `span` at speech probability minima, into parts up to MAX_CONTINUOUS_SPEECH_MS."""
    boundaries, end = [span[0]], span[1]
    while end - boundaries[-1] > MAX_CONTINUOUS_SPEECH_MS:
        first = (boundaries[-1] + MAX_CONTINUOUS_SPEECH_MS // 2) // VAD_FRAME_MS
        last = min(boundaries[-1] + MAX_CONTINUOUS_SPEECH_MS, end - OVERLAP_MS) // VAD_FRAME_MS
        boundaries.append((first + int(vad.speech_probs[first:last].argmin())) * VAD_FRAME_MS)
    return list(pairwise([*boundaries, end]))


def read_window_audio(audio: DecodedAudio, window: Window, vad: VoiceActivity) -> WindowAudio:
    """Return the normalised samples of `window`, with per-frame times and VAD probabilities."""
    spans = window.source_spans
    samples = [
        audio.read_samples(start * SAMPLES_PER_MS, end * SAMPLES_PER_MS) for start, end in spans
    ]
    times_ms = np.concatenate([np.arange(start, end, ENCODER_FRAME_MS) for start, end in spans])
    frames = np.concatenate(samples).reshape(len(times_ms), -1)
    frames = _normalize_level(frames, times_ms, vad.speech_spans)
    # Look one VAD frame ahead, because the VAD detects onsets slightly late.
    speech_probs = np.maximum(
        vad.get_speech_probs(times_ms + ENCODER_FRAME_MS // 2),
        vad.get_speech_probs(times_ms + VAD_FRAME_MS),
    )
    span_start_indices = np.searchsorted(times_ms, [start for start, _ in spans[1:]])
    separator_indices = span_start_indices.repeat(window.separator_ms // ENCODER_FRAME_MS)
    return WindowAudio(
        np.insert(frames, separator_indices, 0, axis=0).ravel(),
        np.insert(times_ms, separator_indices, times_ms[separator_indices - 1]),
        np.insert(speech_probs, separator_indices, 0),
    )


def _normalize_level(
    frames: np.ndarray, times_ms: np.ndarray, speech_spans: Sequence[Span]
) -> np.ndarray:
    """Return `frames` (frames, samples) scaled to TARGET_PEAK, with quiet speech amplified."""
    peaks = np.abs(frames).max(1).clip(min=1e-6)
    max_peak, indices, gains = peaks.max(), [], []
    speech_spans = intersect_spans(speech_spans, (times_ms[0], times_ms[-1]))
    for first, last in np.searchsorted(times_ms, speech_spans):
        if last > first:
            indices += [first, last - 1]
            gains += 2 * [max(1.0, MIN_SPEECH_PEAK_FRACTION * max_peak / peaks[first:last].max())]
    frame_gains = np.interp(np.arange(len(times_ms)), indices or [0], gains or [1])
    frame_gains = frame_gains * TARGET_PEAK / max_peak
    return np.clip(frames * frame_gains[:, None].astype(np.float32), -1, 1)
