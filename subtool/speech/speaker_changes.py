"""Detection of the words at which a new speaker starts."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from subtool.document import Word
from subtool.speech.speaker_activity import FRAME_MS, SpeakerActivity
from subtool.text_segmentation import is_sentence_end

CONTEXT_MS = 800  # of words on each side of a boundary, which are compared; guess
# The model's change is gradual, so nearer frames count only if a side has no others.
GUARD_MS = 100  # guess
MIN_BOUNDARY_PAUSE_MS = 500  # a pause this long is treated like a sentence end; guess
# Thresholds on the change probability. Nearly all changes are at the end of a sentence, where 0.1
# finds 146 of 158 in acted dialogue and a telephone call, and 18 false ones in 122.
MIN_SENTENCE_CHANGE_PROB = 0.1
MIN_PAUSE_CHANGE_PROB = 0.5  # guess
MIN_MID_SENTENCE_CHANGE_PROB = 0.85  # guess
# A short turn in a quick exchange shares a cue, where a false change is a visible error: a dash.
MAX_SHORT_TURN_MS = 800  # guess
MAX_QUICK_EXCHANGE_PAUSE_MS = 400  # guess
MIN_QUICK_EXCHANGE_CHANGE_PROB = 0.3  # guess
MIN_MID_SENTENCE_TURN_MS = 600  # of words on each side; guess


def mark_speaker_changes(words: Sequence[Word], speakers: SpeakerActivity) -> list[Word]:
    """Return `words` with `is_turn_start` set where the speaker changes.

    Sentence ends and pauses are tested first, and then the words between each two of those.
    """
    thresholds = {
        index: threshold
        for index in range(1, len(words))
        if (threshold := _get_boundary_threshold(words[index - 1], words[index]))
    }
    edges, change_probs = [0, *thresholds, len(words)], dict[int, float]()
    for start, index, stop in zip(edges, edges[1:], edges[2:], strict=False):
        threshold = thresholds[index]
        is_quick = words[index].start - words[index - 1].end <= MAX_QUICK_EXCHANGE_PAUSE_MS
        if is_quick and _measure_shorter_side(words, start, index, stop) <= MAX_SHORT_TURN_MS:
            threshold = max(threshold, MIN_QUICK_EXCHANGE_CHANGE_PROB)
        prob = _compute_change_prob(words, range(start, index), range(index, stop), speakers)
        if prob >= threshold:
            change_probs[index] = prob
            if start in change_probs and _is_single_change(words, start, index, speakers):
                del change_probs[min(start, index, key=change_probs.__getitem__)]
    turn_starts = set[int | None](change_probs)
    for start, stop in pairwise(edges):
        turn_starts.add(_find_mid_sentence_change(words, start, stop, speakers))
    return [
        replace(word, is_turn_start=True) if index in turn_starts else word
        for index, word in enumerate(words)
    ]


def _is_single_change(
    words: Sequence[Word], first: int, second: int, speakers: SpeakerActivity
) -> bool:
    """Return whether the changes at the indices `first` and `second` are one gradual change.

    They are if they are close together, and the speakers before and after both of them differ.
    """
    if words[second].start - words[first].start > MAX_SHORT_TURN_MS:
        return False
    prob = _compute_change_prob(words, range(first), range(second, len(words)), speakers)
    return prob >= MIN_PAUSE_CHANGE_PROB


def _get_boundary_threshold(previous: Word, word: Word) -> float | None:
    if is_sentence_end(previous.text):
        return MIN_SENTENCE_CHANGE_PROB
    return MIN_PAUSE_CHANGE_PROB if word.start - previous.end >= MIN_BOUNDARY_PAUSE_MS else None


def _find_mid_sentence_change(
    words: Sequence[Word], start: int, stop: int, speakers: SpeakerActivity
) -> int | None:
    """Return the index of the most probable change within `words[start:stop]`, if it is clear."""
    probs = {
        index: _compute_change_prob(words, range(start, index), range(index, stop), speakers)
        for index in range(start + 1, stop)
        if _measure_shorter_side(words, start, index, stop) >= MIN_MID_SENTENCE_TURN_MS
    }
    index = max(probs, key=probs.__getitem__, default=None)
    return index if index and probs[index] >= MIN_MID_SENTENCE_CHANGE_PROB else None


def _measure_shorter_side(words: Sequence[Word], start: int, index: int, stop: int) -> int:
    """Return the duration (ms) of `words[start:index]` or `words[index:stop]`, if less."""
    return min(words[index - 1].end - words[start].start, words[stop - 1].end - words[index].start)


def _compute_change_prob(
    words: Sequence[Word], before: range, after: range, speakers: SpeakerActivity
) -> float:
    """Compare the speaker who ends the words at indices `before` with who starts those `after`."""
    before_ms = np.sort(_sample_times(words, before[::-1]))
    return speakers.compute_change_prob(before_ms, _sample_times(words, after))


def _sample_times(words: Sequence[Word], indices: range) -> np.ndarray:
    """Return frame times (ms) for the first CONTEXT_MS of the words at `indices`, in that order."""
    guard_count, context_count = round(GUARD_MS / FRAME_MS), round(CONTEXT_MS / FRAME_MS)
    times: list[int] = []
    for index in indices:
        times += range(words[index].start, words[index].end + 1, round(FRAME_MS))[:: indices.step]
        if len(times) >= guard_count + context_count:
            break
    return np.array(times[min(guard_count, len(times) // 2) :][:context_count])
