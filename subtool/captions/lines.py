"""Optimal line breaks for every candidate cue, computed with vectorised dynamic programming.

A candidate is a run of consecutive words. In a candidate table, [k, i] describes the k + 1 words
that start at word i of `word_range`.
"""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view

from subtool.captions.breaks import (
    COMMA_BREAK_COST,
    SENTENCE_BREAK_COST,
    SPEAKER_CHANGE_COST,
    AnalyzedText,
    analyze_text,
)
from subtool.captions.words import interpolate_word_times
from subtool.preset import Layout

# Costs use the scale of breaks.py. Each value is a guess.
EXTRA_LINE_COST = 1.0
LINE_BREAK_WEIGHT = 0.55  # a bad break costs less between lines than between cues
IMBALANCE_COST = 9.0  # lines of 10 and 40 characters, at a limit of 42, cost a quarter of this
TOP_HEAVY_COST = 0.7  # favours a longer bottom line
SHORT_LINE_COST = 2.0  # for a line of one or two words
SHORT_LINE_FRACTION = 0.25  # of `line_length`; a narrower line counts as short
MIDLINE_SENTENCE_END_COST = 2.5
MIDLINE_CLAUSE_END_COST = 0.6
MIDLINE_SPEAKER_CHANGE_COST = 100.0

MAX_CUE_WORDS = 250  # only zero-width text approaches this
LINE_LENGTH_GROWTH_FACTOR = 1.1  # per retry, for text that does not fit; guess


@dataclass(frozen=True)
class LineBreakTables:
    """Candidate tables of the best line breaks. A size is a number of words."""

    costs: np.ndarray  # of the best line breaks; infinite where the words do not fit
    widths: np.ndarray
    extra_line_counts: np.ndarray
    first_line_sizes: list[np.ndarray]  # words in the first line; one table per extra line

    def get_line_sizes(self, cue_sizes: np.ndarray) -> np.ndarray:
        """Return the words per line of the cue of `cue_sizes[i]` words that starts at word i.

        The result has one row per cue, with 0 for unused lines.
        """
        starts = np.arange(len(cue_sizes))
        extra_line_counts, line_sizes = self.extra_line_counts[cue_sizes - 1, starts], []
        for extra_line_count in range(len(self.first_line_sizes), 0, -1):
            sizes = self.first_line_sizes[extra_line_count - 1][cue_sizes - 1, starts]
            line_sizes.append(sizes * (extra_line_count <= extra_line_counts))
            starts, cue_sizes = starts + line_sizes[-1], cue_sizes - line_sizes[-1]
        return np.stack([*line_sizes, cue_sizes], axis=1)


@dataclass(frozen=True)
class Candidates:
    """The runs of up to `row_count` words that start in `word_range`."""

    word_range: slice
    row_count: int

    def gather_ends(self, values: np.ndarray, fill_value: float = 0) -> np.ndarray:
        """Return an array whose [k, i] is `values[word_range.start + i + k]`.

        That is the value for the last word of a cue of k + 1 words; `fill_value` past the end.
        """
        start, stop = self.word_range.start, self.word_range.stop
        padded = np.full(stop - start + self.row_count - 1, fill_value, float)
        available = values[start : start + len(padded)]
        padded[: len(available)] = available
        return sliding_window_view(padded, stop - start)

    def sum_inner_values(self, boundary_values: np.ndarray) -> np.ndarray:
        """Return an array whose [k, i] sums `boundary_values` inside a cue of k + 1 words.

        The cue starts at word i of `word_range`. `boundary_values[j]` is for the gap before word j.
        """
        sums = self.gather_ends(boundary_values).cumsum(axis=0)
        return sums - sums[0]


def count_max_fitting_words(text: AnalyzedText, word_range: slice, max_width: float) -> int:
    """Return the maximum word count of a run that starts in `word_range` and fits `max_width`."""
    stops = np.searchsorted(text.end_offsets, text.start_offsets[word_range] + max_width, "right")
    sizes = stops - np.arange(word_range.start, word_range.stop)
    return int(np.clip(sizes.max(), 1, MAX_CUE_WORDS))


def get_max_cue_width(rules: Layout) -> int:
    """Return the maximum text width of a cue, including the spaces that line breaks replace."""
    return rules.max_lines * (rules.line_length + 2)


def compute_line_breaks(
    text: AnalyzedText, break_costs: np.ndarray, word_range: slice, rules: Layout
) -> LineBreakTables:
    """Return the best line breaks, and their cost, for every cue that can start in `word_range`.

    Item [k, i] of each array is for the cue of k + 1 words from word i of `word_range`.
    `break_costs[j]` is the cost of a line break before word j of `text`.
    """
    line_length = rules.line_length
    row_count = count_max_fitting_words(text, word_range, get_max_cue_width(rules))
    candidates = Candidates(word_range, row_count)
    widths = candidates.gather_ends(text.end_offsets, np.inf) - text.start_offsets[word_range]
    width_fractions = np.minimum(widths / line_length, rules.max_lines)
    speaker_changes = candidates.sum_inner_values(text.break_costs == SPEAKER_CHANGE_COST)
    sentence_ends = candidates.sum_inner_values(text.break_costs == SENTENCE_BREAK_COST)
    ends_clause = (text.break_costs > SENTENCE_BREAK_COST) & (text.break_costs <= COMMA_BREAK_COST)
    single_line_costs = MIDLINE_SENTENCE_END_COST * sentence_ends
    single_line_costs += MIDLINE_CLAUSE_END_COST * candidates.sum_inner_values(ends_clause)
    single_line_costs += MIDLINE_SPEAKER_CHANGE_COST * speaker_changes
    # Row 0 is exempt: a single word may be overlong.
    single_line_costs[1:][widths[1:] > line_length] = np.inf
    single_line_costs[0][np.isinf(widths[0])] = np.inf
    line_costs = (
        single_line_costs
        + IMBALANCE_COST * np.minimum(width_fractions, 1) ** 2
        + SHORT_LINE_COST * (width_fractions < SHORT_LINE_FRACTION)
    )
    # Doubled if the cue has a line break elsewhere.
    line_costs += MIDLINE_SENTENCE_END_COST * sentence_ends
    upper_line_costs = line_costs + TOP_HEAVY_COST * width_fractions + EXTRA_LINE_COST
    upper_line_costs += LINE_BREAK_WEIGHT * candidates.gather_ends(break_costs[1:], np.inf)
    upper_line_costs = upper_line_costs[: count_max_fitting_words(text, word_range, line_length)]

    costs, lower_costs, first_line_sizes = single_line_costs, line_costs, []
    extra_line_counts = np.zeros(costs.shape, np.int8)
    for extra_line_count in range(1, rules.max_lines):
        lower_costs, first_line_size = _prepend_line(upper_line_costs, lower_costs)
        first_line_sizes.append(first_line_size)
        # Subtract the cost of equal-width lines, so that only the imbalance is penalised.
        total_costs = lower_costs - (
            IMBALANCE_COST * width_fractions**2
            + TOP_HEAVY_COST * width_fractions * extra_line_count
        ) / (extra_line_count + 1)
        is_better = (total_costs < costs) & ((widths > line_length) | (speaker_changes > 0))
        costs = np.where(is_better, total_costs, costs)
        extra_line_counts[is_better] = extra_line_count
    return LineBreakTables(costs, widths, extra_line_counts, first_line_sizes)


def _prepend_line(
    upper_line_costs: np.ndarray, lower_costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return (minimum costs, word counts of the top line) for cues with one more line on top.

    Item [k, i] of each array is for the k + 1 words from word i. `upper_line_costs` is their cost
    as the top line, and `lower_costs` their cost as the lines below it.
    """
    best_costs = np.full(lower_costs.shape, np.inf, np.float32)
    sizes = np.zeros(lower_costs.shape, np.uint8)
    fitting_rows = np.flatnonzero(np.isfinite(lower_costs).any(axis=1))
    upper_line_costs = upper_line_costs.astype(np.float32)
    fitting_lower_costs = lower_costs[: fitting_rows.max(initial=0) + 1].astype(np.float32)
    for size in range(1, min(len(upper_line_costs) + 1, *lower_costs.shape)):
        remaining_costs = fitting_lower_costs[: len(lower_costs) - size, size:]
        total_costs = upper_line_costs[size - 1, :-size] + remaining_costs
        region = slice(size, size + len(total_costs)), slice(-size)
        is_better = total_costs < best_costs[region]
        np.copyto(best_costs[region], total_costs, where=is_better)
        np.copyto(sizes[region], size, where=is_better)
    return best_costs, sizes


def break_lines(text: str, language: str, rules: Layout) -> str:
    """Return the text of one cue with optimal line breaks.

    Text that does not fit `rules` gets balanced lines that exceed `line_length`.
    """
    word_texts = [word.text for word in interpolate_word_times(text.strip(), (0, 0))]
    if not 0 < len(word_texts) <= MAX_CUE_WORDS:
        return text.strip()
    analyzed, word_range = analyze_text(word_texts, language), slice(0, len(word_texts))
    while True:
        tables = compute_line_breaks(analyzed, analyzed.break_costs, word_range, rules)
        if len(tables.costs) == len(word_texts) and np.isfinite(tables.costs[-1, 0]):
            [line_sizes] = tables.get_line_sizes(np.array([len(word_texts)])).tolist()
            return format_lines(analyzed, 0, line_sizes)
        rules = replace(rules, line_length=math.ceil(rules.line_length * LINE_LENGTH_GROWTH_FACTOR))


def format_lines(text: AnalyzedText, start: int, line_sizes: list[int]) -> str:
    """Return the cue text that begins at word `start` and has `line_sizes` words per line."""
    lines = []
    for size in filter(None, line_sizes):
        lines.append("".join(text.word_texts[start : start + size]).strip())
        start += size
    return "\n".join(lines)
