"""Word timestamps for translated text, interpolated over the source speech."""

from collections.abc import Sequence
from itertools import accumulate, batched

import numpy as np

from subtool.spans import divide_span_by_weights, merge_spans
from subtool.speech.text import Segment
from subtool.speech.vad import SPEECH_OFFSET_PROB, find_true_runs
from subtool.speech.windows import ENCODER_FRAME_MS, WindowAudio
from subtool.speech.word_timestamps import TimedWord, build_timed_word, trim_to_longest_voiced_run

MAX_SPEECH_GAP_FRAMES = 8  # a longer gap is a pause; guess
MAX_SNAP_FRAMES = 60  # Whisper's timestamps in a translation are often whole seconds; guess
PAUSE_LENGTH_WEIGHT = 0.7  # fraction of a pause's length deducted from its distance; guess


def align_translation(segments: Sequence[Segment], audio: WindowAudio) -> list[TimedWord]:
    """Return timed words, by dividing each segment's speech among its words by character count."""
    timed_words = []
    for segment, frames in zip(segments, _find_segment_frames(segments, audio), strict=True):
        lengths = [len(word.text) for word in segment.words]
        index_spans = divide_span_by_weights((0, len(frames)), lengths)
        for word, (low, high) in zip(segment.words, index_spans, strict=True):
            word_frames = frames[min(low, len(frames) - 1) : max(high, low + 1)]
            span = trim_to_longest_voiced_run((word_frames[0], word_frames[-1] + 1), audio)
            timed_words.append(build_timed_word(word, span, audio, attention_support=1.0))
    return timed_words


def _find_segment_frames(segments: Sequence[Segment], audio: WindowAudio) -> list[np.ndarray]:
    """Snap each segment's start and end to pauses, and return its speech frame indices."""
    frame_count = len(audio.times_ms)
    voiced_runs = find_true_runs(audio.speech_probs > SPEECH_OFFSET_PROB)
    speech_spans = merge_spans(voiced_runs, MAX_SPEECH_GAP_FRAMES)
    edges = [0, *(edge for span in speech_spans for edge in span), frame_count]
    pauses = list(zip(edges[::2], edges[1::2], strict=True))
    speech_frames = np.concatenate([np.arange(*run) for run in speech_spans or [(0, frame_count)]])
    boundaries = [
        _snap_to_pause(frame_count if time_ms is None else time_ms // ENCODER_FRAME_MS, pauses)
        for segment in segments
        for time_ms in (segment.start, segment.end)
    ]
    boundaries = list(accumulate((min(frame, frame_count - 1) for frame in boundaries), max))
    segment_frames = []
    for start, end in batched(boundaries, 2):
        frames = speech_frames[(speech_frames >= start) & (speech_frames < end)]
        segment_frames.append(frames if len(frames) else np.arange(start, max(end, start + 1)))
    return segment_frames


def _snap_to_pause(frame: int, pauses: Sequence[tuple[int, int]]) -> int:
    """Return the middle frame of a pause near `frame`, preferring long ones, or `frame` if none."""
    costs = {}
    for start, end in pauses:
        if (distance := max(start - frame, frame - end, 0)) <= MAX_SNAP_FRAMES:
            costs[start, end] = distance - PAUSE_LENGTH_WEIGHT * (end - start)
    return sum(min(costs, key=costs.__getitem__)) // 2 if costs else frame
