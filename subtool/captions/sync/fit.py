"""Find and apply the speed factor and offsets that align cues with the speech."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import groupby, pairwise, permutations
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from subtool.captions.grammar import guess_language
from subtool.captions.sync.search import (
    compute_vad_log_odds,
    find_best_offsets,
    get_start_range,
    is_duration_mismatch,
)
from subtool.captions.sync.text_matching import TextMatch, find_text_matches, normalize_letters
from subtool.captions.sync.vad_matching import (
    PADDING_RANGE_MS,
    SpeechEdges,
    SpeechPattern,
    compute_padding_odds,
)
from subtool.document import Cue, Document
from subtool.languages import UNKNOWN_LANGUAGE

FRAME_RATES = {"23.976": Fraction(24000, 1001), "24": Fraction(24), "25": Fraction(25)}
SPEED_CHANGE_COST_LOG_ODDS = 3.0  # prior against any frame rate change; guess
MIN_DIALOGUE_DURATION_MS = 200  # a shorter cue is animation, not dialogue; guess
MIN_MATCH_WEIGHT = 2.0  # a weaker text match may be chance; guess
MIN_TEXT_MATCH_FRACTION = 0.35  # of cues, to accept a fit on text matches alone; guess
MIN_VAD_LOG_ODDS = 15.0  # subtitles of other films reach 14 by chance
MIN_VAD_LOG_ODDS_PER_CUE = 0.25  # guess
# Threshold for a fit that moves no cue. It is lower because only one offset is tested. Guess.
MIN_ZERO_OFFSET_LOG_ODDS = 8.0
# Multiplies the threshold if the text does not match although the languages are the same. Guess.
SAME_LANGUAGE_THRESHOLD_FACTOR = 2
MIN_LEAD_IN_MS = 40  # how long a cue starts before its speech; guess
MAX_LEAD_OUT_MS = 500  # how long style guides let a cue stay after its speech
# Loosely timed cues start early by about this multiple of their median absolute deviation. Guess.
LEAD_IN_PER_DEVIATION = 1.5
# An offset or a break below these, plus the cues' deviation, is the subtitler's style.
MIN_OFFSET_MS = 200  # guess
MIN_BREAK_MS = 400  # guess

FrameRatePair = tuple[str, str] | None


class SyncSegment(NamedTuple):
    """Cues from `start_index` to the next segment, shifted by `offset` ms after scaling."""

    start_index: int
    offset: int


class SyncFit(NamedTuple):
    """A frame rate conversion, followed by one offset per segment."""

    segments: tuple[SyncSegment, ...]
    frame_rates: FrameRatePair  # (subtitle fps, video fps); None if the speed is unchanged
    is_text_match: bool  # False if accepted on the speech pattern alone

    @property
    def speed_factor(self) -> float:
        return _get_speed_factor(self.frame_rates)

    @property
    def is_identity(self) -> bool:
        return not self.frame_rates and not any(segment.offset for segment in self.segments)


def find_sync_fit(cues: Sequence[Cue], transcript: Document) -> SyncFit | None:
    """Return the frame rate conversion and time offsets that align `cues` with `transcript`.

    `cues` are sorted by start. Return None if the evidence is too weak, as for another recording.
    """
    dialogue_indices, pattern = _find_dialogue_indices(cues), SpeechPattern(transcript)
    if not dialogue_indices or not len(pattern.speech_times):
        return None
    dialogue = [cues[index] for index in dialogue_indices]
    times = np.array([(cue.start, cue.end) for cue in dialogue])
    if is_duration_mismatch(times, pattern):
        return None
    matches = find_text_matches(dialogue, transcript.words)
    candidates = []
    for frame_rates in _list_frame_rate_candidates(int(np.ptp(times))):
        spans = np.rint(times * _get_speed_factor(frame_rates)).astype(int)
        score, offsets = find_best_offsets(spans, pattern, matches)
        score -= SPEED_CHANGE_COST_LOG_ODDS * bool(frame_rates)
        candidates.append((score, frame_rates, spans, offsets))
    _, frame_rates, spans, offsets = max(candidates, key=lambda candidate: candidate[0])
    shifted_spans = spans + np.array(offsets)[:, None]
    consistent_matches = list(map(_find_consistent_match, matches, shifted_spans.tolist()))
    is_text_match = sum(map(bool, consistent_matches)) >= MIN_TEXT_MATCH_FRACTION * len(dialogue)
    lead_ins, lead_outs = _measure_cue_padding(shifted_spans, consistent_matches, pattern)
    segments = _refine_segments(offsets, lead_ins, lead_outs, allow_zero_offset=not frame_rates)
    fit = SyncFit(_reindex_segments(segments, dialogue_indices, cues), frame_rates, is_text_match)
    if is_text_match:
        return fit
    log_odds = compute_vad_log_odds(spans, offsets, pattern)
    return fit if log_odds >= _get_min_log_odds(fit, dialogue, transcript) else None


def retime_cues(cues: Sequence[Cue], fit: SyncFit) -> tuple[Cue, ...]:
    """Return `cues` scaled and shifted by `fit`, trimming dialogue where the offset changes."""
    retimed: list[Cue] = []
    for segment in _retime_segments(cues, fit):
        last_index = next(
            (i for i in reversed(range(len(retimed))) if not retimed[i].is_sign), None
        )
        start = next((cue.start for cue in segment if not cue.is_sign), -1)
        if last_index is not None and retimed[last_index].start < start < retimed[last_index].end:
            retimed[last_index] = replace(retimed[last_index], end=start)
        retimed += segment
    return tuple(sorted(retimed, key=lambda cue: cue.start))


def count_out_of_range_cues(cues: Sequence[Cue], fit: SyncFit, duration_ms: int) -> int:
    """Count the cues that `fit` puts outside the recording or in a deleted scene."""
    segments = _retime_segments(cues, fit)
    limits = [*(segment[0].start for segment in segments[1:]), duration_ms]
    return sum(
        cue.end == 0 or cue.start >= limit
        for segment, limit in zip(segments, limits, strict=True)
        for cue in segment
    )


def _retime_segments(cues: Sequence[Cue], fit: SyncFit) -> list[list[Cue]]:
    stops = [*(segment.start_index for segment in fit.segments[1:]), len(cues)]
    return [
        [_retime_cue(cue, fit.speed_factor, offset) for cue in cues[start_index:stop]]
        for (start_index, offset), stop in zip(fit.segments, stops, strict=True)
    ]


def _retime_cue(cue: Cue, speed_factor: float, offset: int) -> Cue:
    def map_time(time: int) -> int:
        return max(round(time * speed_factor) + offset, 0)

    words = tuple(
        replace(word, start=map_time(word.start), end=map_time(word.end)) for word in cue.words
    )
    return replace(cue, start=map_time(cue.start), end=map_time(cue.end), words=words)


def _get_speed_factor(frame_rates: FrameRatePair) -> float:
    return float(FRAME_RATES[frame_rates[0]] / FRAME_RATES[frame_rates[1]]) if frame_rates else 1.0


def _list_frame_rate_candidates(duration_ms: int) -> list[FrameRatePair]:
    """Return None (no change) and the fps pairs that drift noticeably over `duration_ms`."""
    pairs = permutations(FRAME_RATES, 2)
    drifts = {pair: abs(_get_speed_factor(pair) - 1) * duration_ms for pair in pairs}
    return [None, *(pair for pair, drift in drifts.items() if drift > MIN_OFFSET_MS)]


def _find_dialogue_indices(cues: Sequence[Cue]) -> list[int]:
    """Return the indices of `cues` with spoken text, except short or simultaneous cues."""
    indices: list[int] = []
    for index, cue in enumerate(cues):
        is_separate = not indices or cue.start - cues[indices[-1]].start >= MIN_DIALOGUE_DURATION_MS
        is_long_enough = cue.end - cue.start >= MIN_DIALOGUE_DURATION_MS
        if is_separate and is_long_enough and not cue.is_sign and normalize_letters(cue.text):
            indices.append(index)
    return indices


def _find_consistent_match(matches: Sequence[TextMatch], span: list[int]) -> TextMatch | None:
    """Return the best of `matches` that a cue at `span` covers, if it has MIN_MATCH_WEIGHT."""
    for match in sorted(matches, reverse=True):
        earliest, latest = get_start_range(match, span[1] - span[0])
        if match.weight >= MIN_MATCH_WEIGHT and earliest <= span[0] <= latest:
            return match
    return None


def _get_min_log_odds(fit: SyncFit, cues: Sequence[Cue], transcript: Document) -> float:
    """Return the VAD log odds required to accept `fit` when the text does not match."""
    min_log_odds = MIN_ZERO_OFFSET_LOG_ODDS if fit.is_identity else MIN_VAD_LOG_ODDS
    cue_language = guess_language(" ".join(cue.text for cue in cues))
    speech_language = guess_language("".join(word.text for word in transcript.words))
    is_same_language = cue_language == speech_language != UNKNOWN_LANGUAGE
    factor = SAME_LANGUAGE_THRESHOLD_FACTOR if is_same_language else 1
    return max(min_log_odds, MIN_VAD_LOG_ODDS_PER_CUE * len(cues)) * factor


def _measure_cue_padding(
    shifted_spans: np.ndarray, matches: Sequence[TextMatch | None], pattern: SpeechPattern
) -> tuple[np.ndarray, np.ndarray]:
    """Return how many ms each cue (starts before, ends after) its speech; NaN if unknown."""
    lead_ins = [
        match.onset - start if match else _measure_edge_padding(start, pattern.speech_starts, -1)
        for start, match in zip(shifted_spans[:, 0], matches, strict=True)
    ]
    lead_outs = [_measure_edge_padding(end, pattern.speech_ends, 1) for end in shifted_spans[:, 1]]
    return np.array(lead_ins, float), np.array(lead_outs, float)


def _measure_edge_padding(time: int, edges: SpeechEdges, pause_direction: int) -> float:
    """Return how many ms the cue boundary `time` lies outside its speech, or NaN if unknown.

    `edges` are speech start times if `pause_direction` is -1, and speech end times if it is 1.
    """
    bounds = sorted(time - pause_direction * padding for padding in PADDING_RANGE_MS)
    nearby = slice(*edges.times.searchsorted(bounds))
    paddings = pause_direction * (time - edges.times[nearby])
    odds = compute_padding_odds(paddings, edges.weights[nearby])
    return paddings[odds.argmax()] if len(paddings) else math.nan


def _compute_nan_median(values: np.ndarray, default: float = 0.0) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else default


def _refine_segments(
    offsets: list[int], lead_ins: np.ndarray, lead_outs: np.ndarray, allow_zero_offset: bool
) -> list[SyncSegment]:
    """Group cues into runs with one offset each, and return each run's first index and offset.

    The per-cue `offsets` are refined by `lead_ins` and `lead_outs`, the display time before and
    after the speech (all in ms). Runs whose offsets differ by little more than the median absolute
    deviation are merged. With `allow_zero_offset`, a similarly small offset becomes 0.
    """
    exact_offsets = lead_ins + offsets  # per cue: offset that starts it exactly on its speech
    start_indices = [next(group) for _, group in groupby(range(len(offsets)), offsets.__getitem__)]

    def get_median_offset(start_index: int, stop: int) -> float:
        return _compute_nan_median(exact_offsets[start_index:stop], offsets[start_index])

    bounds = list(pairwise([*start_indices, len(offsets)]))
    errors = [abs(exact_offsets[low:high] - get_median_offset(low, high)) for low, high in bounds]
    deviation = _compute_nan_median(np.concatenate(errors))
    lead_in = _estimate_lead_in(lead_ins + lead_outs, deviation)
    merged_bounds = bounds[:1]
    for start_index, stop in bounds[1:]:
        jump = get_median_offset(start_index, stop) - get_median_offset(*merged_bounds[-1])
        if abs(jump) < MIN_BREAK_MS + 2 * deviation:
            merged_bounds[-1] = (merged_bounds[-1][0], stop)
        else:
            merged_bounds.append((start_index, stop))
    tolerance = MIN_OFFSET_MS + max(2 * deviation, lead_in - MIN_LEAD_IN_MS)
    segments = []
    for start_index, stop in merged_bounds:
        offset = round(get_median_offset(start_index, stop) - lead_in)
        is_negligible = allow_zero_offset and abs(offset) <= tolerance
        segments.append(SyncSegment(start_index, 0 if is_negligible else offset))
    return segments


def _estimate_lead_in(total_paddings: np.ndarray, deviation: float) -> float:
    """Return how many ms before their speech the subtitle author meant cues to start.

    `total_paddings` is each cue's duration minus its speech; `deviation` is the start error (ms).
    """
    known = total_paddings[~np.isnan(total_paddings)]
    lower_quartile, median = np.percentile(known, (25, 50)) if len(known) else (0, 0)
    lead_in = max(LEAD_IN_PER_DEVIATION * deviation, lower_quartile - MAX_LEAD_OUT_MS)
    return max(min(lead_in, median / 2), MIN_LEAD_IN_MS)


def _reindex_segments(
    segments: list[SyncSegment], dialogue_indices: list[int], cues: Sequence[Cue]
) -> tuple[SyncSegment, ...]:
    """Convert each start index in `segments` from an index of `dialogue_indices` to one of `cues`.

    A segment starts after the longest gap between its first dialogue cue and the preceding one.
    """
    reindexed = [SyncSegment(0, segments[0].offset)]
    for start_index, offset in segments[1:]:
        candidates = range(dialogue_indices[start_index - 1] + 1, dialogue_indices[start_index] + 1)
        cue_index = max(candidates, key=lambda index: cues[index].start - cues[index - 1].end)
        reindexed.append(SyncSegment(cue_index, offset))
    return tuple(reindexed)
