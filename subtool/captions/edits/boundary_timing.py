"""The times of two cues after a split or a word move, by the layout's timing rules."""

from collections.abc import Sequence

from subtool.captions.edits.cues import EditError
from subtool.captions.edits.timing import TimingRules
from subtool.captions.words import MAX_CHARACTER_DURATION_MS, estimate_cue_shift_ms
from subtool.document import Document, Span, Word
from subtool.preset.schema import Layout
from subtool.spans import get_duration, intersect_spans, subtract_spans
from subtool.text_segmentation import is_unspaced

MIN_PAUSE_MS = 200  # a shorter gap between VAD spans may be inside a word; guess
# A word inside a phrase that lasts this many times its plausible duration includes a pause. Guess.
STRETCHED_WORD_FACTOR = 2


def compute_divided_spans(
    document: Document, cue_range: slice, parts: Sequence[Sequence[Word]], rules: Layout
) -> tuple[Span, Span]:
    """Return the spans (ms) of two cues, with the words in `parts`, that replace `cue_range`.

    The boundary is at the pause between the parts. A cue below the minimum duration first extends
    into free time, and then moves the boundary if the other cue keeps its minimum duration.
    """
    timing, cues = TimingRules(document, rules), document.cues
    time_grid, first_words, second_words = timing.time_grid, *parts
    start, end = cues[cue_range.start].start, cues[cue_range.stop - 1].end
    earliest_boundary = timing.get_earliest_start(time_grid.add_frames(start, 1))
    latest_boundary = time_grid.add_frames(end, -1)
    if earliest_boundary > latest_boundary:
        raise EditError("The duration is too short for two cues: extend the cue first")
    is_shifted = any(map(estimate_cue_shift_ms, cues[cue_range]))  # away from the VAD spans
    speech = () if is_shifted else document.speech
    speech_end, speech_start = _find_pause(speech, first_words[-1], second_words[0])
    boundary = min(max(timing.choose_start(speech_start), earliest_boundary), latest_boundary)

    if timing.get_min_end(boundary) > end:
        next_start = cues[cue_range.stop].start if cue_range.stop < len(cues) else None
        end = max(end, timing.compute_end((boundary, min(second_words[-1].end, end)), next_start))
    if (missing_ms := timing.get_earliest_start(timing.get_min_end(start)) - boundary) > 0:
        previous_end = cues[cue_range.start - 1].end if cue_range.start else None
        start = timing.advance_start(start, missing_ms, previous_end)
    low, high = timing.get_earliest_start(timing.get_min_end(start)), timing.get_max_start(end)
    if low <= high:
        boundary = min(max(boundary, low), high)
    return (start, timing.compute_end((start, speech_end), boundary)), (boundary, end)


def _find_pause(speech: Sequence[Span], before: Word, after: Word) -> Span:
    """Return the pause between the words `before` and `after`, whose times may include it."""
    bounds = before.start, max(before.start, after.end)
    gaps = subtract_spans([bounds], intersect_spans(speech, bounds))
    pauses = [
        gap
        for gap in gaps
        if bounds[0] < gap[0] and gap[1] < bounds[1] and get_duration(gap) >= MIN_PAUSE_MS
    ]
    if pauses:
        pause_start, pause_end = max(pauses, key=get_duration)
        return min(before.end, pause_start), max(after.start, pause_end)
    text = after.text.strip()
    max_duration_ms = MAX_CHARACTER_DURATION_MS * len(text)
    is_stretched = after.end - after.start > STRETCHED_WORD_FACTOR * max_duration_ms
    # Digits, ideographs, initials and a word before punctuation may really last that long.
    is_plain_word = text.isalpha() and not is_unspaced(text[0]) and not text[1:].isupper()
    return (
        before.end,
        after.end - max_duration_ms if is_stretched and is_plain_word else after.start,
    )
