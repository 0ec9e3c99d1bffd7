"""Approximate timestamps for the script words between anchors, if there is time to say them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

import numpy as np
from rapidfuzz import fuzz

from subtool.document import Document, Span, Word
from subtool.spans import (
    divide_span_by_weights,
    get_duration,
    get_midpoint,
    intersect_spans,
    merge_spans,
    sum_durations,
)
from subtool.speech.script.anchors import Anchor, count_normalized_bytes, normalize_for_matching
from subtool.speech.script_parser import ScriptWord
from subtool.speech.text import join_texts
from subtool.speech.vad import find_true_runs

# A shorter part of a sentence is assumed to be spoken, because the model drops or misrecognises
# short words far more often than a speaker omits them.
MIN_OMISSION_MS = 1000  # guess
# The range of a run's duration, relative to the estimate at the speaker's median rate.
MIN_DURATION_RATIO = 0.45  # guess
MAX_DURATION_RATIO = 2.0  # guess
ANCHOR_VAD_MARGIN_MS = 120  # by which detected speech extends beyond an anchor; guess
MAX_VAD_NOISE_MS = 400  # detected speech without words that may be a breath or a click; guess
MAX_INTRA_SECTION_PAUSE_MS = 1500  # guess
MAX_MISRECOGNITION_MS = 2500  # for a match by duration alone; guess
MIN_MISRECOGNITION_SIMILARITY_PERCENT = 60  # unrelated text seldom reaches this; guess
ANNOTATION_END = re.compile(r"[]:：)）】]$")


@dataclass
class ScriptTiming:
    """Timestamps in ms. `spans` and `bounds` have one item per script word."""

    spans: list[Span | None]  # None for an unspoken word
    bounds: list[Span]  # the gap between the adjacent anchors, or an anchor's own span
    # Word index ranges that fit their gap, but do not match the transcript.
    unverified_runs: list[range] = field(default_factory=list)
    # The unverified runs that have attention support.
    low_confidence_runs: list[range] = field(default_factory=list)


@dataclass(frozen=True)
class _UnanchoredRun:
    """Consecutive words of one section that have no anchor."""

    indices: range
    text: str
    estimated_ms: int
    has_anchor_before: bool  # in the same section
    has_anchor_after: bool  # in the same section

    @property
    def is_whole_section(self) -> bool:
        return not (self.has_anchor_before or self.has_anchor_after)

    @property
    def is_omission_candidate(self) -> bool:
        return self.estimated_ms >= MIN_OMISSION_MS or self.is_whole_section

    @property
    def is_annotation(self) -> bool:
        """Whether the text is a speaker label or short stage direction, which is seldom spoken."""
        is_short = self.estimated_ms < MIN_OMISSION_MS
        return self.is_whole_section and is_short and bool(ANNOTATION_END.search(self.text))

    def is_similar_to(self, gap_words: Sequence[Word]) -> bool:
        """Return whether transcript words `gap_words` resemble `text`, and are not much longer."""
        if not gap_words or len(gap_words) > 4 * len(self.indices) + 4:
            return False
        similarity = fuzz.ratio(*normalize_for_matching([self.text, join_texts(gap_words)]))
        return similarity >= MIN_MISRECOGNITION_SIMILARITY_PERCENT

    def is_misrecognized_as(self, gap_words: Sequence[Word]) -> bool:
        """Return whether `gap_words` from the transcript may be a misrecognition of `text`.

        The texts must be similar. If `text` is short, and has a digit or is only part of a
        sentence, similar durations also suffice.
        """
        duration_ms = sum(word.end - word.start for word in gap_words)
        estimated_ms = self.estimated_ms
        is_fragment = any(map(str.isdigit, self.text)) or not self.is_whole_section
        min_ms, max_ms = MIN_DURATION_RATIO * estimated_ms, MAX_DURATION_RATIO * estimated_ms
        if is_fragment and estimated_ms < MAX_MISRECOGNITION_MS and min_ms <= duration_ms <= max_ms:
            return True
        return self.is_similar_to(gap_words)


class ScriptInterpolator:
    def __init__(
        self, script: Sequence[ScriptWord], anchors: Sequence[Anchor | None], transcript: Document
    ) -> None:
        self.script, self.anchors, self.transcript = script, anchors, transcript
        self.byte_counts = [count_normalized_bytes(word.text) for word in script]
        pairs = zip(anchors, self.byte_counts, strict=True)
        rates = [get_duration(anchor.span) / length for anchor, length in pairs if anchor]
        self.ms_per_byte = max(median(rates), 1)
        word_spans = [(word.start, word.end) for word in transcript.words]
        self.speech_spans = merge_spans([*transcript.speech, *word_spans])
        self.word_midpoints = np.array([get_midpoint(word) for word in transcript.words])

    def interpolate_times(self) -> ScriptTiming:
        """Return the script's word times: matched words keep theirs, others are interpolated."""
        spans = [anchor.span if anchor else None for anchor in self.anchors]
        timing = ScriptTiming(spans, [span or (0, 0) for span in spans])
        for start, stop in find_true_runs(np.array([span is None for span in spans])):
            low = timing.bounds[start - 1][1] if start else 0
            high = timing.bounds[stop][0] if stop < len(spans) else self.transcript.duration
            timing.bounds[start:stop] = [(low, max(low, high))] * (stop - start)
            self._interpolate_gap_times(timing, range(start, stop))
        return timing

    def _interpolate_gap_times(self, timing: ScriptTiming, gap: range) -> None:
        """Estimate `timing.spans` for the unmatched script indices `gap`. Skip unspoken words."""
        low, high = bounds = timing.bounds[gap.start]
        first, last = np.searchsorted(self.word_midpoints, bounds)
        gap_words = self.transcript.words[first:last]
        inner_start = low + ANCHOR_VAD_MARGIN_MS
        inner_end = max(high - ANCHOR_VAD_MARGIN_MS, inner_start)
        speech_spans = intersect_spans(self.speech_spans, (inner_start, inner_end))
        word_spans = intersect_spans([(word.start, word.end) for word in gap_words], bounds)
        speech_spans = merge_spans([*speech_spans, *word_spans])
        runs = _select_spoken_runs(
            [*self._split_gap_by_section(gap)], sum_durations(speech_spans), gap_words
        )
        for run, spans in zip(
            runs, _partition_speech_spans(runs, speech_spans, bounds), strict=True
        ):
            indices = slice(run.indices.start, run.indices.stop)
            timing.spans[indices] = _divide_spans(self.byte_counts[indices], spans)
            if run.is_omission_candidate and not run.is_misrecognized_as(gap_words):
                timing.unverified_runs.append(run.indices)

    def _split_gap_by_section(self, gap: range) -> Iterator[_UnanchoredRun]:
        """Yield the unmatched script words at indices `gap`, grouped by sentence or line."""

        def has_same_section_as_previous(index: int) -> bool:
            return index < len(self.script) and not self.script[index].is_section_start

        section_starts = [index for index in gap[1:] if not has_same_section_as_previous(index)]
        for start, stop in pairwise([gap.start, *section_starts, gap.stop]):
            estimated_ms = round(sum(self.byte_counts[start:stop]) * self.ms_per_byte)
            text = join_texts(self.script[start:stop])
            yield _UnanchoredRun(
                range(start, stop),
                text,
                estimated_ms,
                has_same_section_as_previous(start),
                has_same_section_as_previous(stop),
            )


def _select_spoken_runs(
    runs: list[_UnanchoredRun], speech_ms: int, gap_words: Sequence[Word]
) -> list[_UnanchoredRun]:
    """Return the `runs` of unmatched script words that may be spoken in a gap between anchors.

    Keep a run if it is a short part of a sentence, or resembles the gap's transcript `gap_words`.
    Keep the others, except annotations, if the gap's `speech_ms` is enough to say all the runs.
    """
    min_ms = MIN_DURATION_RATIO * sum(run.estimated_ms for run in runs if not run.is_annotation)
    has_enough_time = min_ms + (0 if gap_words else MAX_VAD_NOISE_MS) <= speech_ms
    return [
        run
        for run in runs
        if not run.is_omission_candidate
        or (has_enough_time and not run.is_annotation)
        or run.is_similar_to(gap_words)
    ]


def _partition_speech_spans(
    runs: list[_UnanchoredRun], speech_spans: list[Span], bounds: Span
) -> Iterator[list[Span]]:
    """Yield each run's part of `speech_spans` (ms), in proportion to its `estimated_ms`.

    `runs` are the unmatched script words between two anchors, and `bounds` is the gap between those
    anchors. A run in the same sentence as one anchor stays near it, even if the gap has long music.
    """
    speech_ms = sum_durations(speech_spans)
    scale = min(speech_ms / max(sum(run.estimated_ms for run in runs), 1), MAX_DURATION_RATIO)
    offset_ms, (low, high) = 0, bounds
    for run in runs:
        duration_ms = round(run.estimated_ms * scale)
        max_distance_ms = run.estimated_ms * 2 + MAX_INTRA_SECTION_PAUSE_MS
        offset_ms = max(speech_ms - duration_ms, offset_ms) if run.has_anchor_after else offset_ms
        spans = _slice_spans(speech_spans, offset_ms, offset_ms + duration_ms)
        offset_ms += duration_ms
        if run.has_anchor_after and not run.has_anchor_before:
            spans = intersect_spans(spans, (high - max_distance_ms, high))
        elif run.has_anchor_before and not run.has_anchor_after:
            spans = intersect_spans(spans, (low, low + max_distance_ms))
        yield spans or [(high, high) if run.has_anchor_after else (low, low)]


def _slice_spans(spans: list[Span], start_ms: int, stop_ms: int) -> list[Span]:
    """Return the slice [`start_ms`, `stop_ms`) of the concatenated `spans`, in recording time."""
    sliced, elapsed_ms = [], 0
    for span in spans:
        low, high = max(start_ms - elapsed_ms, 0), min(stop_ms - elapsed_ms, get_duration(span))
        if low < high:
            sliced.append((span[0] + low, span[0] + high))
        elapsed_ms += get_duration(span)
    return sliced


def _divide_spans(weights: Sequence[int], spans: list[Span]) -> list[Span]:
    """Divide the duration of `spans` in proportion to `weights`. Return one span per weight.

    A part that crosses a gap between `spans` is reduced to its longest contiguous span.
    """
    offsets = divide_span_by_weights((0, sum_durations(spans)), weights)
    parts = (_slice_spans(spans, start, stop + 1) for start, stop in offsets)
    return [max(part, key=get_duration, default=(spans[-1][1],) * 2) for part in parts]
