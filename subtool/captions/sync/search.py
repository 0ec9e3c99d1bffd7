"""Viterbi search for the most likely offset of each cue, constant between a few breaks."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from subtool.captions.sync.text_matching import TextMatch
from subtool.captions.sync.vad_matching import OUTLIER_FRACTION, STEP_MS, CueExtent, SpeechPattern

# Scores and costs are natural log odds. Every value here is a guess.
BREAK_COST_LOG_ODDS = 9.0
# Subtracted per break when a path is validated, because each break makes a chance fit more likely.
VALIDATION_BREAK_COST_LOG_ODDS = 12.0
MAX_DELETED_SCENE_CUES = 300
MAX_MATCH_LOG_ODDS = 10.0  # so that one cue's text match cannot move that cue alone
ONSET_BONUS_FRACTION = 0.2  # of a match's score, for a cue that starts on its first word
ONSET_SIGMA_MS = 200  # of that Gaussian bonus
MATCH_TOLERANCE_MS = 600  # how far matching words may lie outside their cue
SEARCH_MARGIN_MS = 20 * 60_000  # searched beyond the offsets implied by the recording's two ends
MAX_DURATION_RATIO = 3  # subtitle duration / recording duration
END_PERCENTILES = (5, 95)  # used as the first and last times, to ignore outlier cues


def _compute_cue_extents(spans: np.ndarray) -> list[CueExtent]:
    starts, ends = spans.T
    gaps = np.full(len(spans) + 1, 2 * SEARCH_MARGIN_MS)
    gaps[1:-1] = (starts[1:] - np.maximum.accumulate(ends)[:-1]).clip(0)
    half_gaps = (gaps // 2).tolist()
    return list(map(CueExtent, (ends - starts).tolist(), half_gaps[:-1], half_gaps[1:]))


def find_best_offsets(
    spans: np.ndarray, pattern: SpeechPattern, matches: Sequence[Sequence[TextMatch]]
) -> tuple[float, list[int]]:
    """Return (log odds, offset in ms per cue) of the best alignment of cues with the speech.

    `spans` has one (start, end) row per cue, `pattern` is the voice activity and `matches` holds
    each cue's text matches.
    """
    min_offset, offset_count = _get_offset_range(spans, pattern)
    scores = np.zeros(offset_count, np.float32)
    segment_starts = np.zeros(offset_count, np.int32)  # per offset: first cue of its last segment
    backpointers: list[tuple[int, int]] = []  # per cue: best offset index, and its segment start
    gains = np.zeros(len(spans))  # per cue: increase of the best score
    for index, extent in enumerate(_compute_cue_extents(spans)):
        if backpointers:  # an offset change extends the best path so far
            break_scores = _score_offset_changes(
                spans[: index + 1], gains[:index], backpointers[-1][0], offset_count
            )
            segment_starts[break_scores > scores] = index
            np.maximum(scores, break_scores, out=scores)
        start_step = round(int(spans[index, 0]) / STEP_MS) + min_offset
        scores += pattern.compute_log_odds(extent, start_step, offset_count)
        for match in matches[index]:
            _add_match_score(scores, match, start_step, extent.duration)
        best_index = int(scores.argmax())
        backpointers.append((best_index, int(segment_starts[best_index])))
        gains[index] = scores[best_index]
        scores -= scores[best_index]
    offsets: list[int] = [0] * len(spans)
    stop = len(spans)
    while stop:
        best_index, segment_start = backpointers[stop - 1]
        offsets[segment_start:stop] = [(min_offset + best_index) * STEP_MS] * (stop - segment_start)
        stop = segment_start
    return float(gains.sum()), offsets


def is_duration_mismatch(spans: np.ndarray, pattern: SpeechPattern) -> bool:
    """Return whether the cue times in `spans` far outlast the audio, so no offset can fit."""
    duration = np.ptp(np.percentile(spans[:, 0], END_PERCENTILES))
    return duration > MAX_DURATION_RATIO * pattern.step_count * STEP_MS + SEARCH_MARGIN_MS


def compute_vad_log_odds(spans: np.ndarray, offsets: list[int], pattern: SpeechPattern) -> float:
    """Return the log odds that cue `spans`, moved by `offsets` (ms), fit the VAD `pattern`."""
    break_count = sum(before != after for before, after in pairwise(offsets))
    log_odds = -VALIDATION_BREAK_COST_LOG_ODDS * break_count
    radius = min(SEARCH_MARGIN_MS // STEP_MS, pattern.step_count)
    for index, extent in enumerate(_compute_cue_extents(spans)):
        step = round(int(spans[index, 0]) / STEP_MS) + offsets[index] // STEP_MS
        log_odds += float(pattern.compute_log_odds(extent, step - radius, 2 * radius)[radius])
    return log_odds


def get_start_range(match: TextMatch, duration: int) -> tuple[int, int]:
    """Return the earliest and latest start at which a cue of `duration` ms covers `match`."""
    earliest = min(match.end - duration, match.start) - MATCH_TOLERANCE_MS
    return earliest, match.start + MATCH_TOLERANCE_MS


def _get_offset_range(spans: np.ndarray, pattern: SpeechPattern) -> tuple[int, int]:
    """Return (lowest cue time offset to search, number of offsets), in units of STEP_MS."""
    speech_ends = np.percentile(pattern.speech_times, END_PERCENTILES)
    offsets = speech_ends - np.percentile(spans[:, 0], END_PERCENTILES)
    min_offset = max(offsets.min() - SEARCH_MARGIN_MS, -spans[-1, 1])
    max_offset = min(offsets.max() + SEARCH_MARGIN_MS, pattern.step_count * STEP_MS - spans[0, 0])
    return round(min_offset / STEP_MS), round((max_offset - min_offset) / STEP_MS) + 1


def _score_offset_changes(
    spans: np.ndarray, gains: np.ndarray, best_index: int, offset_count: int
) -> np.ndarray:
    """Return the score of changing to each of `offset_count` offsets at the last cue in `spans`.

    `best_index` is the previous cue's best offset index. An offset that puts the last cue before
    the end of earlier cues implies a deleted scene, so their scores in `gains` are subtracted.
    """
    ends = np.maximum.accumulate(spans[-1 - MAX_DELETED_SCENE_CUES : -1, 1])
    lost_scores = np.maximum(gains[-MAX_DELETED_SCENE_CUES:], 0) - math.log(OUTLIER_FRACTION)
    costs = BREAK_COST_LOG_ODDS + np.append(lost_scores[::-1].cumsum()[::-1], 0)
    # Per earlier cue: lowest offset index that does not overlap it.
    min_offset_indices = best_index + (ends - MATCH_TOLERANCE_MS - spans[-1, 0]) // STEP_MS
    counts = np.diff(min_offset_indices.clip(0, offset_count), prepend=0, append=offset_count)
    return np.repeat(-costs.astype(np.float32), counts)


def _add_match_score(scores: np.ndarray, match: TextMatch, start_step: int, duration: int) -> None:
    """Add the score of a text `match` to `scores`, in place, wherever its cue would cover it.

    `scores[i]` is for a cue of `duration` ms that starts at `(start_step + i) * STEP_MS`.
    """
    low, high = (time // STEP_MS - start_step for time in get_start_range(match, duration))
    steps = np.arange(max(low, 0), min(high + 1, len(scores)))
    z_scores = (match.onset - (steps + start_step) * STEP_MS) / ONSET_SIGMA_MS
    match_score = min(match.weight, MAX_MATCH_LOG_ODDS)
    scores[steps] += match_score * (1 + ONSET_BONUS_FRACTION * np.exp(-0.5 * z_scores**2))
