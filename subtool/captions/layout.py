"""Lay out words as cues. One dynamic program chooses cue boundaries and line breaks together."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from subtool.captions.brackets import remove_unmatched_brackets
from subtool.captions.breaks import AnalyzedText, analyze_text
from subtool.captions.cue_costs import CueCosts
from subtool.captions.grammar import resolve_language
from subtool.captions.hesitations import omit_hesitations
from subtool.captions.layout_input import LayoutInput, Preserve, build_layout_input
from subtool.captions.lines import (
    compute_line_breaks,
    count_max_fitting_words,
    get_max_cue_width,
)
from subtool.captions.speaker_turns import SpeakerTurns, move_turns_to_word_boundaries
from subtool.captions.timing import CueTimer
from subtool.captions.words import get_word_span, normalize_words
from subtool.document import Cue, Document, Word, join_comments
from subtool.preset import Layout, Preset
from subtool.signs import add_signs, separate_signs
from subtool.spans import get_hull
from subtool.text_segmentation import remove_lone_dash, split_speaker_texts

# Start words per cost table. Small blocks keep the tables in the CPU cache. Guess.
BLOCK_WORDS = 1024

# The index of a cue's first word, and the number of words in each of its lines.
CuePlan = tuple[int, list[int]]


def lay_out_cues(
    document: Document, preset: Preset, preserve: Preserve = "edited", is_from_script: bool = False
) -> Document:
    """Return `document` with cues built from its words, or from its cues' text if it has none.

    `preserve` selects which edited or checked cues stay unchanged: "edited" for all, "manual" for
    layout-locked cues (user-set breaks or times), and "none" for only layout-locked cues without
    speech. The others are laid out again, and keep their text and their edited or checked state.
    Signs always stay unchanged, and do not affect the dialogue.

    Cues omit the hesitations and unmatched brackets of the model's transcript. Words are a user's
    text, and stay verbatim, if `is_from_script`, if they were read from a subtitle file, or if
    `document` has no `spoken_language`.
    """
    language = resolve_language(document)
    rules = preset.layout.resolve_for_language(language)
    document, signs = separate_signs(document)
    document = replace(document, words=normalize_words(document.words))
    is_translation = document.is_translation
    words: Sequence[Word] = document.words
    if not (is_from_script or document.origin or document.spoken_language == "und"):
        words = remove_unmatched_brackets(words) or words
        if not rules.keep_hesitations:
            words = omit_hesitations(words, language, is_translation) or words
    layout_input = build_layout_input(replace(document, words=tuple(words)), preserve)
    if not layout_input.has_word_times:
        rules = replace(rules, lead_out=0)  # the ends of source cues already include a lead-out
    cues = [cue for locked_cues in layout_input.locked_cues.values() for cue in locked_cues]
    if layout_input.words:
        word_languages = () if is_translation else [word.language for word in layout_input.words]
        text = analyze_text([word.text for word in layout_input.words], language, word_languages)
        timer = CueTimer(document, rules, language)
        layout_input.words = move_turns_to_word_boundaries(layout_input.words, text)
        turns = SpeakerTurns(layout_input, text, rules, language)
        plans = _plan_cues(text, CueCosts(layout_input, text, turns, timer), rules)
        untimed_cues = _build_untimed_cues(layout_input, turns, plans)
        cues += _time_cues(untimed_cues, layout_input, timer)
    # Pass through cues that have markup but no text, such as ASS drawings.
    cues += [
        cue
        for cue in document.cues
        if cue.markup and not cue.text.strip() and not (document.words and cue.is_text_locked)
    ]
    return add_signs(replace(document, cues=tuple(cues)), signs)


def _plan_cues(text: AnalyzedText, cue_costs: CueCosts, rules: Layout) -> list[CuePlan]:
    """Return (first word index, words per line) per cue of the minimum-cost layout of `text`."""
    word_count = len(text.word_texts)
    max_cue_words = count_max_fitting_words(text, slice(0, word_count), get_max_cue_width(rules))
    suffix_costs = np.zeros(word_count + max_cue_words + 1)  # [i] is the minimum cost of words[i:]
    # A line break gets half of the pause discount of a cue break.
    line_break_costs = (text.break_costs + cue_costs.break_costs) / 2
    line_sizes: list[np.ndarray] = []
    for start_index in reversed(range(0, word_count, BLOCK_WORDS)):
        stop = min(start_index + BLOCK_WORDS, word_count)
        word_range = slice(start_index, min(stop + max_cue_words, word_count))
        line_breaks = compute_line_breaks(text, line_break_costs, word_range, rules)
        line_costs = cue_costs.turns.apply_line_costs(line_breaks.costs, word_range)
        costs = (line_costs + cue_costs.compute_cost_table(word_range, line_breaks.widths)).T.copy()
        cue_sizes, window_size = [], costs.shape[1] + 1
        for index in reversed(range(start_index, stop)):
            totals = costs[index - start_index] + suffix_costs[index + 1 : index + window_size]
            best_index = totals.argmin()
            suffix_costs[index] = totals[best_index]
            cue_sizes.append(best_index + 1)
        line_sizes.append(line_breaks.get_line_sizes(np.array(cue_sizes[::-1])))
    line_size_table, plans, start_index = np.concatenate(line_sizes[::-1]), [], 0
    while start_index < word_count:
        plans.append((start_index, line_size_table[start_index].tolist()))
        start_index += sum(plans[-1][1])
    return plans


def _build_untimed_cues(
    layout_input: LayoutInput, turns: SpeakerTurns, plans: list[CuePlan]
) -> dict[int, Cue]:
    """Return a cue per plan, by first word index, with its speech times and original style."""
    source_indices = list(layout_input.source_cues)
    source_cues = list(layout_input.source_cues.values())
    dialogue_sources = {
        index for index, cue in enumerate(source_cues) if len(split_speaker_texts(cue.text)) > 1
    }
    untimed_cues = {}
    for start_index, line_sizes in plans:
        stop = start_index + sum(line_sizes)
        words = layout_input.words[start_index:stop]
        first_source = bisect_right(source_indices, start_index) - 1
        sources = source_cues[first_source : bisect_left(source_indices, stop)]
        is_continuation = source_indices[first_source] < start_index
        text = turns.format_cue(start_index, line_sizes)
        if first_source in dialogue_sources:
            text = remove_lone_dash(text)
        is_checked = all(cue.checked for cue in sources)
        transcript_spans = (
            layout_input.transcript_spans.get(index) or get_word_span(word)
            for index, word in enumerate(words, start_index)
        )
        cue = replace(
            sources[0],
            start=max(0, words[0].start),
            end=max(word.end for word in words),
            text=text,
            words=tuple(map(_remove_newline, words)),
            edited=any(cue.edited or (cue.checked and not is_checked) for cue in sources),
            checked=is_checked,
            is_layout_locked=False,
            transcript_span=get_hull(transcript_spans) if layout_input.has_word_times else None,
            comment=join_comments(sources[is_continuation:]),
        )
        untimed_cues[start_index] = layout_input.apply_italics(cue, range(start_index, stop))
    return untimed_cues


def _remove_newline(word: Word) -> Word:
    return replace(word, text=" " + word.text.lstrip()) if "\n" in word.text else word


def _time_cues(
    untimed_cues: dict[int, Cue], layout_input: LayoutInput, timer: CueTimer
) -> list[Cue]:
    """Return `untimed_cues` with display times that avoid the cues that layout preserves."""
    start_indices, locked_cues, timed_cues = list(untimed_cues), layout_input.locked_cues, []
    for start, stop in pairwise(sorted({0, *locked_cues, len(layout_input.words)})):
        run = slice(bisect_left(start_indices, start), bisect_left(start_indices, stop))
        cues = [untimed_cues[index] for index in start_indices[run]]
        previous_end = max((cue.end for cue in locked_cues.get(start, ())), default=None)
        next_start = min((cue.start for cue in locked_cues.get(stop, ())), default=None)
        spans = timer.compute_spans(cues, previous_end, next_start)
        for cue, span in zip(cues, spans, strict=True):
            timed_cues.append(replace(cue, start=span[0], end=span[1]))
    return timed_cues
