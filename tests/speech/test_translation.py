import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from subtool.speech.text import Segment, UntimedWord
from subtool.speech.translation import align_translation
from subtool.speech.windows import ENCODER_FRAME_MS, WindowAudio
from tests.speech.builders import seeded_settings

WINDOW_START_MS = 60_000  # from the start of the recording


def compute_word_spans(speech_spans, duration_ms, *segments):
    """Return word spans in ms from the window's start. `segments` are (start, end, text)."""
    times = np.arange(0, duration_ms, ENCODER_FRAME_MS)
    speech_probs = np.array(
        [any(a <= time < b for a, b in speech_spans) for time in times], np.float32
    )
    segments = [
        Segment(a, b, [UntimedWord(f" {w}") for w in text.split()]) for a, b, text in segments
    ]
    timed_words = align_translation(
        segments, WindowAudio(np.zeros(0), WINDOW_START_MS + times, speech_probs)
    )
    half_frame_ms = ENCODER_FRAME_MS // 2
    return [
        (word.start - WINDOW_START_MS + half_frame_ms, word.end - WINDOW_START_MS + half_frame_ms)
        for word in timed_words
    ]


def test_segment_timestamps_snap_to_speech_edges():
    spans = compute_word_spans(
        [(400, 2400), (3300, 5300)], 6000, (0, 2000, "aa bb"), (2000, 6000, "cc dd")
    )
    assert spans == [(400, 1400), (1400, 2400), (3300, 4300), (4300, 5300)]


def test_words_skip_pause_inside_segment():
    spans = compute_word_spans([(400, 1400), (5000, 6000)], 6400, (0, None, "aa bb"))
    assert spans == [(400, 1400), (5000, 6000)]


def test_word_duration_is_proportional_to_length():
    assert compute_word_spans([(400, 2400)], 3000, (0, 3000, "a abcdefg")) == [
        (400, 800),
        (800, 2400),
    ]


times = st.integers(0, 30_000)


@seeded_settings
@given(
    st.lists(st.tuples(times, times), max_size=4),
    st.integers(1, 30_000),
    st.lists(st.tuples(times, times | st.none(), st.integers(1, 9)), max_size=4),
)
def test_arbitrary_timestamps_give_every_word_a_span_in_window(speech_spans, duration_ms, segments):
    spans = compute_word_spans(
        speech_spans, duration_ms, *((a, b, "word " * count) for a, b, count in segments)
    )
    assert len(spans) == sum(count for _, _, count in segments)
    assert all(0 <= start < end < duration_ms + ENCODER_FRAME_MS for start, end in spans)
