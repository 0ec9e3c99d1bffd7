"""A quick check of each utterance of a window for another language or song, in one encoder pass.

The decoder makes its first predictions while attending only to that utterance's frames.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from subtool.document import Span
from subtool.spans import get_duration, intersect_spans, subtract_spans
from subtool.speech.language_detection import FALSE_POSITIVE_LANGUAGES, is_confusable
from subtool.speech.windows import Window, WindowAudio, split_into_utterances
from subtool.whisper.backends.reference import WINDOW_FRAMES
from subtool.whisper.engine import EncodeRequest, Engine, ModelTask, RangeRequest, RangeResult

MAX_UTTERANCE_PAUSE_MS = 150  # guess
MIN_UTTERANCE_MS = 1000  # guess
# An utterance is labelled with the window's language, or with another, from these probabilities.
MIN_WINDOW_LANGUAGE_PROB = 0.3  # guess
MIN_OTHER_LANGUAGE_PROB = 0.8  # guess
# The screening model also has to exclude the window's language. With base, that had at most 0.0014
# in 8 foreign turns, and more than this in 19 of 25 utterances that it misidentified.
MAX_EXCLUDED_LANGUAGE_PROB = 0.002
# Thresholds on the probability that the text starts with a music note. With base and small, it was
# 0.11 to 0.67 for the windows of one song, and at most 0.04 for speech under loud music.
MIN_SUNG_WINDOW_PROB = 0.08
MIN_SUNG_UTTERANCE_PROB = 0.01  # in a sung window; guess
MIN_ISOLATED_SUNG_UTTERANCE_PROB = 0.2  # in any window; guess


class Screening(NamedTuple):
    language_boundaries: tuple[int, ...] = ()  # times (ms) at which the language may change
    singing_spans: tuple[Span, ...] = ()


def screen_window(
    window: Window,
    audio: WindowAudio,
    language: str,
    speech_spans: Sequence[Span],
    screening_engine: Engine | None,
) -> ModelTask[Screening]:
    """Screen `window`, whose most probable language is `language`.

    `audio` is encoded by `screening_engine`. If that is None, the task must have just encoded it.
    """
    limits_ms = MAX_UTTERANCE_PAUSE_MS, MIN_UTTERANCE_MS
    utterances = split_into_utterances(window, speech_spans, *limits_ms)
    frame_ranges = np.searchsorted(audio.times_ms, [each.extent for each in utterances]).tolist()
    request = RangeRequest([(0, WINDOW_FRAMES), *frame_ranges])
    if screening_engine:
        task = _send_requests(EncodeRequest(audio.samples), request)
        [(_, (window_result, *results))] = screening_engine.run_tasks(iter([(None, task)]))
    else:
        window_result, *results = yield request
    is_sung = window_result.music_note_prob >= MIN_SUNG_WINDOW_PROB
    min_prob = MIN_SUNG_UTTERANCE_PROB if is_sung else MIN_ISOLATED_SUNG_UTTERANCE_PROB
    pairs = list(zip(utterances, results, strict=True))
    max_prob = MAX_EXCLUDED_LANGUAGE_PROB if screening_engine else 1
    labels = [
        (each.owned_span, _select_label(result, language, max_prob)) for each, result in pairs
    ]
    return Screening(
        _find_language_boundaries(labels, intersect_spans(speech_spans, window.owned_span)),
        tuple(each.extent for each, result in pairs if result.music_note_prob >= min_prob),
    )


def _send_requests(*requests: object) -> ModelTask[Any]:
    """Send each of `requests` to the engine, and return the last response."""
    for request in requests:
        response = yield request
    return response


def _select_label(
    result: RangeResult, window_language: str, max_excluded_prob: float
) -> str | None:
    """Return an utterance's language, or None if it is unclear."""
    probs = result.language_probs
    if (window_prob := probs.get(window_language, 0)) >= MIN_WINDOW_LANGUAGE_PROB:
        return window_language
    top_language = max(probs, key=probs.__getitem__)
    is_clear = probs[top_language] >= MIN_OTHER_LANGUAGE_PROB and window_prob <= max_excluded_prob
    return top_language if is_clear and top_language not in FALSE_POSITIVE_LANGUAGES else None


def _find_language_boundaries(
    labels: Sequence[tuple[Span, str | None]], speech_spans: Sequence[Span]
) -> tuple[int, ...]:
    """Return the times between the adjacent spans of `labels` at which the language changes.

    Unlabelled spans between two languages are divided at the longest pause.
    """
    starts = [start for (start, _), _ in labels]
    pauses = subtract_spans([(starts[0], labels[-1][0][1])], speech_spans)

    def measure_pause(time_ms: int) -> int:
        return sum(get_duration(pause) for pause in pauses if pause[0] <= time_ms < pause[1])

    labelled = [(span, label) for span, label in labels if label]
    return tuple(
        max((start for start in starts if before[1] <= start <= after[0]), key=measure_pause)
        for (before, before_label), (after, after_label) in pairwise(labelled)
        if not is_confusable(before_label, after_label)
    )
