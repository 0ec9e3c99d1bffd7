"""Edits that add or remove a speaker change, or its dialogue dashes."""

from msgspec.structs import replace

from subtool.captions.edits import dialogue
from subtool.captions.edits.cues import EditError, splice_cues
from subtool.captions.edits.layers import confine_to_layer
from subtool.captions.edits.text import correct_text, find_split_offset, rebreak_lines, split_cue
from subtool.captions.grammar import resolve_language
from subtool.captions.text_metrics import measure_line_widths
from subtool.captions.words import get_timed_words
from subtool.document import Document
from subtool.preset.schema import Layout
from subtool.text_segmentation import SECOND_SPEAKER, join_lines


@confine_to_layer
def toggle_dashes(document: Document, index: int, rules: Layout) -> Document:
    """Remove the dashes of cue `index`, or add them at its speaker changes or its best break."""
    cue = document.cues[index]
    if SECOND_SPEAKER.search(cue.text):
        return correct_text(document, index, dialogue.remove_dashes(cue.text), lock_layout=True)
    if offsets := dialogue.find_turn_offsets(cue.text, cue.words):
        return _separate_turns(document, index, offsets, rules)
    offset = find_split_offset(cue.text, resolve_language(document))
    text = dialogue.format_turns(cue.text, [offset], rules)
    return correct_text(document, index, text, lock_layout=True)


def find_speaker_change_offset(document: Document, index: int, offset: int | None) -> int:
    """Return the start of the word of cue `index` that is nearest to the character `offset`.

    If `offset` is None, return that of the first speaker change inside the cue, or else 0.
    """
    cue = document.cues[index]
    turn_offsets = dialogue.find_turn_offsets(cue.text, cue.words)
    if offset is None:
        return turn_offsets[0] if turn_offsets else 0
    word_offsets = dialogue.map_word_offsets(cue.text, tuple(get_timed_words(cue)))
    # A token starts at its leading space, one character before the text cursor's position.
    return min(
        sorted({0, *turn_offsets, *word_offsets}),
        key=lambda start: abs(start + 0.5 * bool(start) - offset),
    )


def has_speaker_change(document: Document, index: int, offset: int) -> bool:
    """Return whether a new speaker starts at the word start `offset` of cue `index`."""
    cue = document.cues[index]
    if offset:
        return offset in dialogue.find_turn_offsets(cue.text, cue.words)
    return bool(cue.words) and cue.words[0].is_turn_start


@confine_to_layer
def toggle_speaker_change(document: Document, index: int, offset: int, rules: Layout) -> Document:
    """Add or remove the speaker change at the word start `offset` of cue `index`."""
    cue = document.cues[index]
    if not (offset or cue.words):
        raise EditError(
            "This cue has no word timestamps: put the text cursor where the second speaker starts"
        )
    is_removal = has_speaker_change(document, index, offset)
    turn_offsets = sorted({*dialogue.find_turn_offsets(cue.text, cue.words)} ^ {offset} - {0})
    word_index = dialogue.map_word_offsets(cue.text, cue.words).get(offset, -1) if offset else 0
    turn_starts = dialogue.get_turn_starts(cue.words) - {word_index}
    turn_starts |= set() if is_removal else {word_index}
    marked = replace(cue, words=dialogue.set_turn_starts(cue.words, turn_starts))
    document = splice_cues(document, index, index + 1, [marked])
    if not offset:
        return document
    if turn_offsets:
        if is_removal:
            return correct_text(
                document, index, dialogue.format_turns(cue.text, turn_offsets, rules)
            )
        return _separate_turns(document, index, turn_offsets, rules)
    joined = correct_text(document, index, join_lines(dialogue.remove_dashes(cue.text)))
    return rebreak_lines(joined, index, rules)


def _separate_turns(
    document: Document, index: int, turn_offsets: list[int], rules: Layout
) -> Document:
    """Give each turn of cue `index` a dashed line. Split the cue where the lines do not fit."""
    language = resolve_language(document)
    while turn_offsets:
        text = dialogue.format_turns(document.cues[index].text, turn_offsets, rules)
        document = correct_text(document, index, text, lock_layout=True)
        widths = measure_line_widths(text, language)
        is_pair_fitting = rules.max_lines > 1 and max(widths[:2]) <= rules.line_length
        remaining_offsets = sorted(dialogue.find_dash_offsets(text))[is_pair_fitting:]
        if not remaining_offsets:
            break
        document, index = split_cue(document, index, remaining_offsets[0], rules), index + 1
        turn_offsets = sorted(dialogue.find_dash_offsets(document.cues[index].text))
    return document
