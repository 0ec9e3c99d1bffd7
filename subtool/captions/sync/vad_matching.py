"""Score cue times against the speech and pauses of a recording, in any language."""

from typing import NamedTuple

import numpy as np

from subtool.document import Document
from subtool.text_segmentation import is_sentence_end

# Every numeric value here is a guess.
STEP_MS = 100  # resolution of the offset search
FULL_WEIGHT_PAUSE_MS = 600  # a speech edge beside a shorter pause has a weight below 1
MIN_EDGE_WEIGHT = 0.15  # weaker edges are dropped
SENTENCE_END_BONUS_MS = 300  # added to the pause after a sentence
# The padding of a cue is how long it starts before its speech, or ends after it.
PADDING_RANGE_MS = (-500, 1800)
TIGHT_PADDING_SIGMA_MS = 130  # of the Gaussian component of the padding distribution
LOOSE_PADDING_SCALE_MS = 700  # of its exponential component
LOOSE_PADDING_FRACTION = 0.4  # mixture weight of the exponential component
OFF_EDGE_ODDS = 0.06  # of a cue start far from any speech edge, relative to one on an edge
END_ODDS_EXPONENT = 0.6  # ends are weaker evidence than starts, as they depend on reading time
MAX_FREE_SILENCE_FRACTION = 0.3  # of a cue's duration
SILENCE_COST_LOG_ODDS = 6.0  # times the silent fraction above MAX_FREE_SILENCE_FRACTION
UNCOVERED_SPEECH_RADIUS_MS = 1500  # speech this near a cue but outside all cues is penalised
UNCOVERED_LOG_ODDS_PER_SECOND = 2.0
BASELINE_RADIUS_STEPS = 30  # the chance baseline averages over steps this near to speech
OUTLIER_FRACTION = 0.1  # of cues that match no speech even when in sync: signs, whispers


class CueExtent(NamedTuple):
    """A cue's duration and its half of the gap on each side, in ms."""

    duration: int
    gap_before: int
    gap_after: int


class SpeechEdges(NamedTuple):
    """Times (ms) at which speech starts or ends, weighted from 0 to 1 by the adjacent pause."""

    times: np.ndarray
    weights: np.ndarray


def compute_padding_odds(padding_ms: np.ndarray, weight: np.ndarray | float) -> np.ndarray:
    """Return the relative likelihood that a cue extends `padding_ms` beyond its speech.

    The model mixes tight and loose cue timing. `weight` (0 to 1) grows with the adjacent pause.
    """
    tight = np.exp(-0.5 * (padding_ms / TIGHT_PADDING_SIGMA_MS) ** 2)
    scale_ms = np.where(padding_ms > 0, LOOSE_PADDING_SCALE_MS, TIGHT_PADDING_SIGMA_MS)
    loose = np.exp(-abs(padding_ms) / scale_ms)
    return weight * ((1 - LOOSE_PADDING_FRACTION) * tight + LOOSE_PADDING_FRACTION * weight * loose)


class SpeechPattern:
    """Speech activity and speech edges of a recording, sampled every STEP_MS.

    Each sampled array starts at time 0 and ends in silence.
    """

    def __init__(self, transcript: Document) -> None:
        speech = np.array(transcript.speech, int).reshape(-1, 2)
        words = np.array([(word.start, word.end) for word in transcript.words], int).reshape(-1, 2)
        spans = np.concatenate([speech, words])
        duration = max(transcript.duration, spans.max(initial=0))
        self.step_count = duration // STEP_MS + 2 * BASELINE_RADIUS_STEPS
        is_speech = np.zeros(self.step_count, np.float32)
        for start, end in np.rint(spans / STEP_MS).astype(int).clip(0):
            is_speech[start:end] = 1
        self.speech_times = np.flatnonzero(is_speech) * STEP_MS
        self._cumulative_speech = np.concatenate([[0], is_speech.cumsum()]).astype(np.float32)
        kernel = np.ones(2 * BASELINE_RADIUS_STEPS + 1)
        self._near_speech = np.convolve(is_speech, kernel, "same") > 0
        sentence_ends = np.array([is_sentence_end(word.text) for word in transcript.words], bool)
        vad_edges = _find_speech_edges(speech, 0)
        word_edges = _find_speech_edges(words, SENTENCE_END_BONUS_MS * sentence_ends[:-1])
        self.speech_starts = _merge_edges(vad_edges[0], word_edges[0])
        self.speech_ends = _merge_edges(vad_edges[1], word_edges[1])
        self._start_odds = self._rasterize_edge_odds(self.speech_starts, -1)
        self._end_odds = self._rasterize_edge_odds(self.speech_ends, 1) ** END_ODDS_EXPONENT

    def compute_log_odds(self, extent: CueExtent, start_step: int, step_count: int) -> np.ndarray:
        """Return the log odds, against chance, that a cue fits the speech at `step_count` starts.

        Item i is for start `(start_step + i) * STEP_MS`. `extent` has the cue's duration and gaps.
        """
        duration_steps = max(round(extent.duration / STEP_MS), 1)
        steps_before, steps_after = (
            min(gap, UNCOVERED_SPEECH_RADIUS_MS) // STEP_MS for gap in extent[1:]
        )
        cumulative_speech = self._cumulative_speech
        before_start, at_start, at_end, after_end = (
            _pad_slice(cumulative_speech, start_step + shift, step_count, cumulative_speech[-1])
            for shift in (-steps_before, 0, duration_steps, duration_steps + steps_after)
        )
        speech_fraction = (at_end - at_start) / duration_steps
        excess_silence = np.maximum(1 - MAX_FREE_SILENCE_FRACTION - speech_fraction, 0)
        uncovered_speech = (at_start - before_start) + (after_end - at_end)
        odds = np.exp(
            -SILENCE_COST_LOG_ODDS * excess_silence
            - UNCOVERED_LOG_ODDS_PER_SECOND * STEP_MS / 1000 * uncovered_speech
        )
        odds *= _pad_slice(self._start_odds, start_step, step_count) + OFF_EDGE_ODDS
        if steps_after:  # otherwise this end is the next cue's start, and counts there
            end_odds = _pad_slice(self._end_odds, start_step + duration_steps, step_count)
            odds *= end_odds + OFF_EDGE_ODDS**END_ODDS_EXPONENT
        near_speech = _pad_slice(self._near_speech, start_step, step_count)
        baseline_odds = float(odds.mean(where=near_speech)) if near_speech.any() else 1
        return np.log(OUTLIER_FRACTION + (1 - OUTLIER_FRACTION) / baseline_odds * odds)

    def _rasterize_edge_odds(self, edges: SpeechEdges, pause_direction: int) -> np.ndarray:
        """Return the relative likelihood of a cue starting or ending at each multiple of STEP_MS.

        `edges` are speech start times if `pause_direction` is -1, and speech end times if it is 1.
        """
        odds = np.zeros(self.step_count, np.float32)
        paddings = np.arange(*PADDING_RANGE_MS, STEP_MS)
        steps = np.rint((edges.times[:, None] + pause_direction * paddings) / STEP_MS).astype(int)
        step_paddings = pause_direction * (steps * STEP_MS - edges.times[:, None])
        values = compute_padding_odds(step_paddings, edges.weights[:, None])
        is_in_range = (steps >= 0) & (steps < self.step_count)
        np.maximum.at(odds, steps[is_in_range], values[is_in_range])
        return odds


def _pad_slice(values: np.ndarray, start: int, count: int, fill_value: float = 0) -> np.ndarray:
    """Return `values[start : start + count]`, padded with 0 before and `fill_value` after."""
    low, high = (min(max(edge, 0), count) for edge in (-start, len(values) - start))
    if high - low == count:
        return values[start : start + count]
    window = np.zeros(count, values.dtype)
    window[low:high], window[high:] = values[start + low : start + high], fill_value
    return window


def _find_speech_edges(
    spans: np.ndarray, pause_bonus_ms: np.ndarray | int
) -> tuple[SpeechEdges, SpeechEdges]:
    """Return (starts, ends) of speech `spans`, weighted by adjacent pause + `pause_bonus_ms`."""
    weights = np.ones(len(spans) + 1)
    pauses = spans[1:, 0] - spans[:-1, 1] + pause_bonus_ms
    weights[1:-1] = (pauses / FULL_WEIGHT_PAUSE_MS).clip(0, 1)
    return SpeechEdges(spans[:, 0], weights[:-1]), SpeechEdges(spans[:, 1], weights[1:])


def _merge_edges(*sources: SpeechEdges) -> SpeechEdges:
    times, weights = (np.concatenate(column) for column in zip(*sources, strict=True))
    order = [index for index in times.argsort() if weights[index] >= MIN_EDGE_WEIGHT]
    return SpeechEdges(times[order], weights[order])
