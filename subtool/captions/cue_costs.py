"""The cost of each candidate cue, excluding its line breaks. lines.py describes the tables."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from subtool.captions.breaks import (
    CLAUSE_BREAK_COST,
    DEFAULT_BREAK_COST,
    IN_WORD_BREAK_COST,
    SENTENCE_BREAK_COST,
    SPEAKER_CHANGE_COST,
    AnalyzedText,
)
from subtool.captions.layout_input import LayoutInput
from subtool.captions.lines import Candidates
from subtool.captions.speaker_turns import SpeakerTurns, is_locked_dialogue
from subtool.captions.text_metrics import compute_reading_time_ms
from subtool.captions.timing import CueTimer
from subtool.document import Cue
from subtool.preset import Layout

# Costs use the scale of breaks.py. Every value in this module is a guess.
BASE_CUE_COST = 2.0
INNER_SENTENCE_END_COST = 1.0  # per sentence end inside a cue
SENTENCE_STRADDLE_COST = 9.0  # per mid-sentence edge of a cue that contains a sentence end
SKIPPED_BREAK_WEIGHT = 1.2  # times each edge's cost above that of the best inner break
FRAGMENT_COST = 7.0  # for a short sentence fragment; falls to 0 at MAX_FRAGMENT_FRACTION
MAX_FRAGMENT_FRACTION = 0.6  # of `line_length`
LONE_WORD_COST = 9.0  # for a cue of one word of a longer sentence; equals a pause of 1.25 s
LONE_CONJUNCTION_COST = 140.0  # for a cue of only conjunctions; below IN_WORD_BREAK_COST
MAX_LONE_WORD_TOKENS = 8  # in Chinese and Japanese, a token may be one character
LANGUAGE_CHANGE_COST = 20.0
SHOT_CROSSING_COST = 3.0

# These apply when the cues of a subtitle file (source cues) are laid out again.
SOURCE_MERGE_COST = 2.5
# Added if the second cue starts with a capital, as unpunctuated titles and lyrics do.
CAPITALIZED_MERGE_COST = 12.0
SOURCE_BREAK_WEIGHT = 0.4  # scales the break cost between two source cues
INTERPOLATED_TIME_COST = 6.0  # for a break inside a source cue, where no time is known

# A violation costs its _COST, plus 1 for each _STEP_MS by which it misses the limit.
TOO_FAST_COST = 1.5
TOO_FAST_STEP_MS = 70
WORD_RATE_STEP_MS = 250  # larger, because word count predicts reading time less well
TOO_SHORT_COST = 4.0
TOO_SHORT_STEP_MS = 25
TOO_LONG_COST = 10.0
TOO_LONG_STEP_MS = 30
# Added at twice the reading speed limit. It is quadratic, to spread the excess over several cues.
DOUBLE_SPEED_COST = 16.0

# A pause inside a cue costs (max(pause - MAX_FREE_PAUSE_MS, 0) / PAUSE_STEP_MS) ** 2.
MAX_FREE_PAUSE_MS = 200
PAUSE_STEP_MS = 350
MAX_PAUSE_MS = 10_000  # longer pauses are clipped to this
CONJUNCTION_PAUSE_WEIGHT = 0.4  # for a pause after a conjunction, which belongs to what follows
MAX_IN_WORD_PAUSE_COST = 10.0  # a pause inside a word is probably a timestamp error
# A pause this long halves the break cost. In unpunctuated text, pauses are the best break signal.
HALF_COST_PAUSE_MS = 400
MAX_WORD_DURATION_MS = 1500  # a cue may end before a longer word does
SPEECH_RATE_RADIUS_MS = 8000  # reading time on each side of a word for its local speech rate
SHOT_TOLERANCE_MS = 150  # a shot change this near the edge of the speech is not crossed


class CueCosts:
    """Per-word and per-boundary arrays from which candidate cues are costed. Times are in ms."""

    def __init__(
        self, layout_input: LayoutInput, text: AnalyzedText, turns: SpeakerTurns, timer: CueTimer
    ) -> None:
        # A turn ends a sentence, whatever its punctuation.
        text = replace(
            text, break_costs=np.where(turns.is_change, SENTENCE_BREAK_COST, text.break_costs)
        )
        rules = timer.rules
        self.text, self.rules, self.turns = text, rules, turns
        words, tick_ms = layout_input.words, timer.time_grid.tick_ms
        self.word_starts = np.maximum.accumulate([max(0, word.start) for word in words])
        ends = np.maximum(self.word_starts, [word.end for word in words])
        self.word_ends = np.minimum(ends, self.word_starts + MAX_WORD_DURATION_MS)
        pauses = np.clip(np.r_[0, self.word_starts[1:] - ends[:-1], 0], 0, MAX_PAUSE_MS)
        self.break_costs = _discount_by_pause(text.break_costs, pauses)
        self.join_costs = _compute_pause_costs(text, pauses)
        self.join_costs += INNER_SENTENCE_END_COST * (text.break_costs <= SENTENCE_BREAK_COST)
        languages = [word.language for word in words]
        self.join_costs[1:-1] += LANGUAGE_CHANGE_COST * _find_value_changes(languages)
        # 0 at a sentence end, up to 1 mid-sentence. A long pause counts like a sentence end.
        self.mid_sentence_weights = (text.break_costs > SENTENCE_BREAK_COST) * np.clip(
            self.break_costs / CLAUSE_BREAK_COST, 0, 1
        )
        # True at the boundaries that no cue may span.
        self.forced_breaks = np.zeros(len(words) + 1, bool)
        self.cue_end_costs = self.break_costs + BASE_CUE_COST
        source_cues = layout_input.source_cues
        style_keys = [_get_style_key(cue) for cue in source_cues.values()]
        self.forced_breaks[list(source_cues)[1:]] = _find_value_changes(style_keys)
        if not layout_input.has_word_times:
            self._apply_source_cue_costs(source_cues)

        self.cumulative_reading_ms = _compute_cumulative_reading_ms(text, self.word_starts, rules)
        self.cue_starts = self.word_starts.astype(float)
        if timer.shot_changes.times:
            start_ticks = [timer.choose_start(start) for start in self.word_starts.tolist()]
            self.cue_starts = np.array(start_ticks) * tick_ms
        # The latest end, in ms, of a cue that ends at each boundary.
        self.latest_ends = np.r_[self.cue_starts, np.inf] - timer.min_gap * tick_ms
        for index, locked_cues in layout_input.locked_cues.items():
            self.forced_breaks[index] = True
            self.latest_ends[index] = locked_cues[0].start - timer.min_gap * tick_ms
        self.min_duration = timer.min_duration * tick_ms
        self.max_duration = timer.max_duration * tick_ms
        shot_times = np.array(timer.shot_changes.times) * tick_ms
        self.shots_before_start = np.searchsorted(shot_times, self.cue_starts + SHOT_TOLERANCE_MS)
        self.shots_before_end = np.searchsorted(shot_times, self.word_ends - SHOT_TOLERANCE_MS)

    def _apply_source_cue_costs(self, source_cues: dict[int, Cue]) -> None:
        """Lower the cost of breaks between `source_cues`, the cues of an input subtitle file.

        The keys are first word indices. Breaks are forced around a cue with a dialogue dash.
        """
        start_indices = np.array(list(source_cues), int)
        self.break_costs[start_indices] *= SOURCE_BREAK_WEIGHT
        self.cue_end_costs += INTERPOLATED_TIME_COST
        self.cue_end_costs[start_indices] = self.break_costs[start_indices] + BASE_CUE_COST
        is_capitalized = np.array([cue.text.lstrip()[0].isupper() for cue in source_cues.values()])
        merge_costs = SOURCE_MERGE_COST + CAPITALIZED_MERGE_COST * is_capitalized
        self.join_costs[start_indices] += merge_costs
        is_speaker_change = self.text.break_costs[:-1] == SPEAKER_CHANGE_COST
        is_dialogue = np.logical_or.reduceat(is_speaker_change, start_indices)
        self.forced_breaks[start_indices[1:]] |= is_dialogue[1:] | is_dialogue[:-1]

    def compute_cost_table(self, word_range: slice, widths: np.ndarray) -> np.ndarray:
        """Return the cost, excluding line breaks, of every cue that can start in `word_range`.

        Item [k, i] of the result is for the cue of k + 1 words from word i of `word_range`, and is
        infinite if that cue is forbidden. `widths[k, i]` is its text width in characters.
        """
        candidates = Candidates(word_range, len(widths))
        end_costs = candidates.gather_ends(self.cue_end_costs[1:], np.inf)
        costs = end_costs + candidates.sum_inner_values(self.join_costs)
        text_costs = self._compute_text_costs(candidates, np.where(np.isfinite(widths), widths, 0))
        costs += text_costs + self._compute_timing_costs(candidates)
        is_forbidden = candidates.sum_inner_values(self.forced_breaks) > 0
        if self.rules.max_words:
            word_counts = self.text.word_counts
            word_counts = candidates.gather_ends(word_counts[1:]) - word_counts[word_range]
            is_forbidden[1:] |= word_counts[1:] > self.rules.max_words
        costs[is_forbidden] = np.inf
        return costs

    def _compute_text_costs(self, candidates: Candidates, widths: np.ndarray) -> np.ndarray:
        """Return the cost of each of `candidates` for starting or ending at a poor boundary.

        A cue with a mid-sentence edge costs more if it contains a sentence end or has a small width
        in `widths` (characters). Any cue costs more if it contains a cheaper break than its edges.
        """
        end_weights = candidates.gather_ends(self.mid_sentence_weights[1:])
        mid_sentence_edges = self.mid_sentence_weights[candidates.word_range] + end_weights
        has_sentence_end = (
            candidates.sum_inner_values(self.text.break_costs <= SENTENCE_BREAK_COST) > 0
        )
        shortness = np.maximum(1 - widths / (MAX_FRAGMENT_FRACTION * self.rules.line_length), 0)
        end_break_costs = candidates.gather_ends(self.break_costs[1:])
        min_inner_costs = np.minimum.accumulate(end_break_costs[:-1])
        skipped_break_savings = np.zeros(widths.shape)
        for edge_costs in (self.break_costs[candidates.word_range], end_break_costs[1:]):
            skipped_break_savings[1:] += np.maximum(edge_costs - min_inner_costs, 0)
        return (
            SENTENCE_STRADDLE_COST * has_sentence_end * mid_sentence_edges
            + SKIPPED_BREAK_WEIGHT * skipped_break_savings
            + FRAGMENT_COST * shortness * np.minimum(mid_sentence_edges, 1)
            + self._compute_lone_word_costs(candidates)
        )

    def _compute_lone_word_costs(self, candidates: Candidates) -> np.ndarray:
        """Return the cost of each of `candidates` for being only conjunctions or only one word."""
        text, columns = self.text, candidates.word_range
        # Both cases are rare beyond a few tokens, so the other rows are not computed.
        short = Candidates(columns, min(candidates.row_count, MAX_LONE_WORD_TOKENS))
        is_conjunction = np.logical_and.accumulate(short.gather_ends(text.is_conjunction))
        is_mid_sentence = text.break_costs > SENTENCE_BREAK_COST
        is_fragment = is_mid_sentence[columns] + short.gather_ends(is_mid_sentence[1:]) > 0
        is_one_word = short.sum_inner_values(text.break_costs < IN_WORD_BREAK_COST) == 0
        costs = np.zeros((candidates.row_count, columns.stop - columns.start))
        costs[: short.row_count] = LONE_CONJUNCTION_COST * is_conjunction
        costs[: short.row_count] += LONE_WORD_COST * (is_one_word & is_fragment)
        return costs

    def _compute_timing_costs(self, candidates: Candidates) -> np.ndarray:
        columns, gather_ends = candidates.word_range, candidates.gather_ends
        starts, cumulative_ms = self.cue_starts[columns], self.cumulative_reading_ms
        latest_ends = gather_ends(self.latest_ends[1:], np.inf)
        available_ms = np.minimum(latest_ends - starts, self.max_duration)
        reading_ms = gather_ends(cumulative_ms[1:]) - cumulative_ms[columns]
        reading_ms += self.turns.dash_reading_ms * candidates.sum_inner_values(self.turns.is_change)
        step_ms = TOO_FAST_STEP_MS if self.rules.reading_speed else WORD_RATE_STEP_MS
        shortfall_ms = self.min_duration - available_ms
        overrun_ms = gather_ends(self.word_ends) - starts - self.max_duration
        crossed_shot_counts = gather_ends(self.shots_before_end) - self.shots_before_start[columns]
        return (
            _compute_violation_costs(reading_ms - available_ms, TOO_FAST_COST, step_ms)
            + DOUBLE_SPEED_COST * np.clip(reading_ms / np.maximum(available_ms, 1) - 1, 0, 1) ** 2
            + _compute_violation_costs(shortfall_ms, TOO_SHORT_COST, TOO_SHORT_STEP_MS)
            + _compute_violation_costs(overrun_ms, TOO_LONG_COST, TOO_LONG_STEP_MS)
            + SHOT_CROSSING_COST * np.maximum(crossed_shot_counts, 0)
        )


def _compute_pause_costs(text: AnalyzedText, pauses: np.ndarray) -> np.ndarray:
    """Return the cost of having each of `pauses` (ms, per boundary of `text`) inside a cue."""
    costs = (np.maximum(pauses - MAX_FREE_PAUSE_MS, 0) / PAUSE_STEP_MS) ** 2
    is_after_conjunction = np.r_[False, text.is_conjunction]
    costs[is_after_conjunction & (text.break_costs > SENTENCE_BREAK_COST)] *= (
        CONJUNCTION_PAUSE_WEIGHT
    )
    is_in_word = text.break_costs == IN_WORD_BREAK_COST
    return np.where(is_in_word, np.minimum(costs, MAX_IN_WORD_PAUSE_COST), costs)


def _discount_by_pause(costs: np.ndarray, pauses: np.ndarray) -> np.ndarray:
    """Return break `costs` reduced by the `pauses` (ms) at the same boundaries.

    The part above DEFAULT_BREAK_COST is at most halved, because a pause does little to justify
    separating a word from its phrase.
    """
    discount = HALF_COST_PAUSE_MS / (HALF_COST_PAUSE_MS + pauses)
    binding_costs = np.maximum(costs - DEFAULT_BREAK_COST, 0)
    discounted = (costs - binding_costs) * discount + binding_costs * (1 + discount) / 2
    return np.where(costs < IN_WORD_BREAK_COST, np.maximum(discounted, 0), costs)


def _compute_cumulative_reading_ms(
    text: AnalyzedText, starts: np.ndarray, rules: Layout
) -> np.ndarray:
    """Return the reading time, in ms, of the words before each word boundary of `text`.

    `starts` are the word start times in ms. Where speech is too fast to read, reading time is
    multiplied by the squared ratio of available to required time: no choice of breaks can fix a
    long passage above the speed limit, and trying only worsens them.
    """
    word_reading_ms = np.maximum(
        np.diff(text.end_offsets, prepend=0) * compute_reading_time_ms(1, 0, rules),
        np.diff(text.word_counts) * compute_reading_time_ms(0, 1, rules),
    )
    word_speech_ms = np.minimum(np.diff(starts, append=np.inf), MAX_WORD_DURATION_MS)
    reading_ms, speech_ms = np.r_[0, word_reading_ms.cumsum()], np.r_[0, word_speech_ms.cumsum()]
    lows = np.searchsorted(reading_ms, reading_ms[:-1] - SPEECH_RATE_RADIUS_MS)
    highs = np.searchsorted(reading_ms[:-1], reading_ms[:-1] + SPEECH_RATE_RADIUS_MS)
    required_ms = reading_ms[highs] - reading_ms[lows]
    ratio = (speech_ms[highs] - speech_ms[lows]) / np.maximum(required_ms, 1)
    return np.r_[0, (word_reading_ms * np.minimum(ratio, 1) ** 2).cumsum()]


def _compute_violation_costs(excess_ms: np.ndarray, base_cost: float, step_ms: float) -> np.ndarray:
    return np.where(excess_ms > 0, base_cost + excess_ms / step_ms, 0)


def _find_value_changes(values: list) -> np.ndarray:
    return np.array([before != after for before, after in pairwise(values)], bool)


def _get_style_key(cue: Cue) -> tuple:
    """Return the style of `cue` as a key. Cues with different keys must not be merged."""
    return cue.italic, cue.top, cue.markup.after if cue.markup else "", is_locked_dialogue(cue)
