from itertools import accumulate, pairwise
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from subtool.spans import get_duration, intersect_spans, merge_spans, subtract_spans
from subtool.speech.vad import SAMPLES_PER_MS, VAD_FRAME_MS
from subtool.speech.windows import (
    ENCODER_FRAME_MS,
    MIN_SPEECH_PEAK_FRACTION,
    OVERLAP_MS,
    TARGET_PEAK,
    Window,
    crop_window,
    plan_windows,
    read_window_audio,
)
from tests.speech.builders import make_vad, seeded_settings


@st.composite
def generate_vad_results(draw):
    """Draw speech spans that last from one syllable to 96 s without a pause."""
    pauses = st.integers(1, 40) | st.integers(1, 3000)
    lengths = st.integers(6, 200) | st.integers(700, 800) | st.integers(6, 3000)
    parts = draw(st.lists(st.tuples(lengths, pauses), min_size=1, max_size=20))
    frames = [draw(st.integers(0, 100)), *(size for part in parts for size in part)]
    edges = [VAD_FRAME_MS * edge for edge in accumulate(frames)]
    speech_spans = list(zip(edges[::2], edges[1::2], strict=False))
    vad = make_vad(speech_spans, edges[-2] + draw(st.integers(0, 1000)))
    vad.speech_probs[:] *= np.random.default_rng(draw(st.integers(0, 9))).random(
        len(vad.speech_probs)
    )
    return vad


def make_audio(samples):
    return SimpleNamespace(read_samples=lambda start, stop: samples[start:stop])


@seeded_settings
@given(generate_vad_results())
def test_windows_fit_30_seconds_and_partition_the_recording(vad):
    windows = plan_windows(vad)
    assert all(0 < window.duration_ms <= 30_000 for window in windows)
    assert (windows[0].owned_span[0], windows[-1].owned_span[1]) == (0, vad.duration_ms)
    assert all(before.owned_span[1] == after.owned_span[0] for before, after in pairwise(windows))
    for window in windows:
        assert window.extent[0] >= 0 and window.extent[1] <= vad.duration_ms
        assert all(edge % ENCODER_FRAME_MS == 0 for span in window.source_spans for edge in span)
        assert all(before[1] <= after[0] for before, after in pairwise(window.source_spans))


@seeded_settings
@given(generate_vad_results())
def test_windows_include_all_voiced_audio_in_their_owned_span(vad):
    voiced_spans = merge_spans(vad.speech_spans)
    for window in plan_windows(vad):
        uncovered_spans = subtract_spans(
            intersect_spans(voiced_spans, window.owned_span), window.source_spans
        )
        assert all(get_duration(span) < ENCODER_FRAME_MS for span in uncovered_spans)


@seeded_settings
@given(generate_vad_results())
def test_windows_overlap_only_at_splits_inside_speech(vad):
    voiced_spans = merge_spans(vad.speech_spans)
    for before, after in pairwise(plan_windows(vad)):
        boundary = before.owned_span[1]
        if any(start < boundary < end for start, end in voiced_spans):
            assert (
                min(before.extent[1] - boundary, boundary - after.extent[0])
                > OVERLAP_MS - ENCODER_FRAME_MS
            )
        else:
            assert before.extent[1] <= after.extent[0]


def test_no_speech_gives_no_windows():
    assert plan_windows(make_vad([], 60_000)) == plan_windows(make_vad([], 0)) == []


def test_split_is_in_longest_pause():
    speech_spans = [(0, 9000), (9200, 16_000), (18_000, 27_000), (27_200, 40_000)]
    first, _ = plan_windows(make_vad(speech_spans, 40_000))
    assert first.owned_span == (0, 17_000)


def test_distant_speech_spans_share_a_window():
    [window] = plan_windows(make_vad([(5000, 7000), (300_000, 302_000)], 600_000))
    assert window.source_spans == ((4600, 7400), (299_600, 302_400))


def test_crop_window_keeps_only_the_given_span():
    window = Window(((0, 2000), (5000, 9000)), (0, 8000))
    assert crop_window(window, (1000, 8500)) == Window(((1000, 2000), (5000, 8500)), (1000, 8000))


def test_frame_times_are_preserved_across_separators():
    samples = np.full(9000 * SAMPLES_PER_MS, 0.01, np.float32)
    window = Window(((1000, 2000), (8000, 8500)), (0, 9000), separator_ms=200)
    audio = read_window_audio(make_audio(samples), window, make_vad([(0, 9000)], 9000))
    assert audio.times_ms.tolist() == [*range(1000, 2000, 20), *[1980] * 10, *range(8000, 8500, 20)]
    assert audio.speech_probs.tolist() == [1] * 50 + [0] * 10 + [1] * 25
    assert np.allclose(
        audio.samples, audio.speech_probs.repeat(ENCODER_FRAME_MS * SAMPLES_PER_MS) * TARGET_PEAK
    )


def test_quiet_speech_is_amplified_to_minimum_peak_fraction():
    samples = np.repeat(np.float32([0.9, 0, 0.002]), 1000 * SAMPLES_PER_MS)
    vad = make_vad([(0, 1000), (2000, 3000)], 3000)
    audio = read_window_audio(make_audio(samples), Window(((0, 3000),), (0, 3000)), vad)
    assert np.allclose(
        audio.samples[[0, -1000]], [TARGET_PEAK, TARGET_PEAK * MIN_SPEECH_PEAK_FRACTION]
    )
