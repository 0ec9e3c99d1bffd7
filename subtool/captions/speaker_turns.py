"""Speaker changes in layout: which cues may hold two speakers, and their dialogue dashes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from subtool.captions.breaks import (
    DASHES,
    FORBIDDEN_BREAK_COST,
    SENTENCE_BREAK_COST,
    AnalyzedText,
)
from subtool.captions.layout_input import LayoutInput
from subtool.captions.lines import MIDLINE_SENTENCE_END_COST, Candidates, format_lines
from subtool.captions.text_metrics import compute_reading_time_ms, measure_width
from subtool.document import Cue, Word
from subtool.preset import Layout
from subtool.text_segmentation import TRAILING_QUOTES_AND_BRACKETS, split_speaker_texts

# The cost of two speakers in one cue, on the scale of breaks.py, by what precedes the change. The
# less likely a detected change is to be real, the greater the violation that a dash requires.
# Each comment gives the equivalent shortfall from the minimum duration, for a cue of its own.
ANSWER_DIALOGUE_COST = 7.0  # after a question; 50 ms
DIALOGUE_COST = 20.0  # after another sentence; 375 ms, which shifts of two cue starts can supply
MID_SENTENCE_DIALOGUE_COST = 70.0  # two very short cues, or a cue that is only a conjunction
LOCKED_DIALOGUE_COST = -25.0  # keeps the dashes that a user typed or checked, if they fit; guess
QUESTION_MARKS = tuple("?？؟")


def is_locked_dialogue(cue: Cue) -> bool:
    return cue.is_text_locked and len(split_speaker_texts(cue.text)) > 1


def move_turns_to_word_boundaries(words: Sequence[Word], text: AnalyzedText) -> list[Word]:
    """Return `words` with each `is_turn_start` at a boundary of `text` that allows a break.

    A flag moves back to the start of its word or to an opening quote, and forward from punctuation.
    """
    moved = list(words)
    is_forbidden = text.break_costs >= FORBIDDEN_BREAK_COST
    for index in np.flatnonzero(is_forbidden).tolist():
        if words[index].is_turn_start:
            step, target = -1 if any(map(str.isalnum, words[index].text)) else 1, index
            while is_forbidden[target]:
                target += step
            moved[index] = replace(words[index], is_turn_start=False)
            if target < len(words):
                moved[target] = replace(words[target], is_turn_start=True)
    return moved


class SpeakerTurns:
    """The speaker changes in a word sequence. lines.py describes the candidate tables."""

    def __init__(
        self, layout_input: LayoutInput, text: AnalyzedText, rules: Layout, language: str
    ) -> None:
        self._text, self._rules, words = text, rules, layout_input.words
        # Per boundary, like `text.break_costs`.
        self.is_change = np.array([False, *(word.is_turn_start for word in words[1:]), False])
        change_indices = np.r_[np.flatnonzero(self.is_change), len(words)]
        self._next_changes = change_indices[np.cumsum(self.is_change[:-1])]  # per word
        self._dashes = rules.dash * rules.dash_on_first_line, rules.dash
        self._dash_widths = [measure_width(dash, language) for dash in self._dashes]
        self.dash_reading_ms = compute_reading_time_ms(sum(self._dash_widths), 0, rules)
        is_sentence_end = text.break_costs <= SENTENCE_BREAK_COST
        self._is_inner_sentence_end = is_sentence_end & ~self.is_change
        self._dialogue_costs = np.where(is_sentence_end, DIALOGUE_COST, MID_SENTENCE_DIALOGUE_COST)
        for index in change_indices[:-1].tolist():
            if words[index - 1].text.rstrip(TRAILING_QUOTES_AND_BRACKETS).endswith(QUESTION_MARKS):
                self._dialogue_costs[index] = ANSWER_DIALOGUE_COST
        for start, stop in pairwise([*layout_input.source_cues, len(words)]):
            if is_locked_dialogue(layout_input.source_cues[start]):
                self._dialogue_costs[start + 1 : stop] = LOCKED_DIALOGUE_COST
        # A dash before a dash would be doubled. A cue's only dash before a digit is a minus sign.
        initials = [word_text.lstrip()[0] for word_text in text.word_texts]
        self._has_dash = np.array([*(initial in DASHES for initial in initials), True])
        self._dialogue_costs[self._has_dash] = np.inf
        if not (rules.dash_on_first_line or rules.dash.endswith(" ")):
            self._dialogue_costs[:-1][[initial.isdigit() for initial in initials]] = np.inf

    def apply_line_costs(self, line_costs: np.ndarray, word_range: slice) -> np.ndarray:
        """Return the table `line_costs` with new values for the cues that span a speaker change.

        Such a cue has infinite cost unless it has two speakers whose words each fit one line.
        """
        if not self.is_change.any():
            return line_costs
        text, line_length = self._text, self._rules.line_length
        candidates = Candidates(word_range, len(line_costs))
        change_counts = candidates.sum_inner_values(self.is_change)
        changes = self._next_changes[word_range]
        first_widths = text.end_offsets[changes - 1] - text.start_offsets[word_range]
        second_starts = text.start_offsets.take(changes, mode="clip")
        second_widths = candidates.gather_ends(text.end_offsets, np.inf) - second_starts
        is_allowed = (
            (change_counts == 1)
            & (self._rules.max_lines > 1)
            & ~self._has_dash[word_range]
            & (first_widths + self._dash_widths[0] <= line_length)
            & (second_widths + self._dash_widths[1] <= line_length)
        )
        sentence_end_counts = candidates.sum_inner_values(self._is_inner_sentence_end)
        costs = self._dialogue_costs[changes] + MIDLINE_SENTENCE_END_COST * sentence_end_counts
        return np.where(change_counts == 0, line_costs, np.where(is_allowed, costs, np.inf))

    def format_cue(self, start: int, line_sizes: list[int]) -> str:
        """Return the text of the cue that begins at word `start`, with `line_sizes` words per line.

        A cue that spans a speaker change gets one line per speaker instead, and the dashes.
        """
        change, stop = int(self._next_changes[start]), start + sum(line_sizes)
        if change >= stop:
            return format_lines(self._text, start, line_sizes)
        first, second = format_lines(self._text, start, [change - start, stop - change]).split("\n")
        return f"{self._dashes[0]}{first}\n{self._dashes[1]}{second}"
