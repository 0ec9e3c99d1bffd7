"""Edits to italics and placement. A `cue_range` is a slice of `Document.cues`."""

from msgspec.structs import replace

from subtool.captions.edits.cues import EditError, splice_cues
from subtool.captions.edits.word_offsets import trim_punctuation
from subtool.document import Cue, Document, TextRange
from subtool.italics import apply_italic_mask, find_significant_offsets, get_italic_mask
from subtool.signs import OverlapIndex
from subtool.text_segmentation import find_token_starts


def toggle_italics(document: Document, cue_range: slice) -> Document:
    """Make the cues in `cue_range` italic, or upright if all of them are italic."""
    cues = document.cues[cue_range]
    italic = not all(cue.italic for cue in cues)
    new_cues = [replace(cue, italic=italic, italic_ranges=()) for cue in cues]
    return splice_cues(document, cue_range.start, cue_range.stop, new_cues)


def toggle_text_italics(document: Document, index: int, text_range: TextRange) -> Document:
    """Toggle italics on `text_range` of cue `index`, or on the word there if the range is empty."""
    cue = document.cues[index]
    start, end = text_range if text_range[0] < text_range[1] else _find_word(cue, text_range[0])
    mask = get_italic_mask(cue)
    values = [
        mask[offset] for offset in find_significant_offsets(cue.text) if start <= offset < end
    ]
    if not values:
        raise EditError("The selection has no text to put in italics")
    mask[start:end] = [not all(values)] * len(mask[start:end])
    return splice_cues(document, index, index + 1, [apply_italic_mask(cue, mask)])


def _find_word(cue: Cue, offset: int) -> TextRange:
    """Return the range, without punctuation, of the word of `cue` at or just before `offset`."""
    starts = find_token_starts(cue.text)
    # A token starts at its leading space, where the cursor is still at the previous word's end.
    index = sum(start + cue.text[start].isspace() <= offset for start in starts[1:])
    return trim_punctuation(cue.text, (starts[index], [*starts, len(cue.text)][index + 1]))


def toggle_top(document: Document, cue_range: slice) -> Document:
    """Move the cues in `cue_range` to the top, or to the bottom if all of them are at the top.

    If the range has dialogue, only that is moved, and the signs give way to it.
    """
    cues = document.cues[cue_range]
    is_sign = all(cue.is_sign for cue in cues)
    top = not all(cue.top for cue in cues if cue.is_sign == is_sign)
    new_cues = [replace(cue, top=top) if cue.is_sign == is_sign else cue for cue in cues]
    document = splice_cues(document, cue_range.start, cue_range.stop, new_cues)
    return move_signs_away(document, cue_range)


def move_signs_away(document: Document, cue_range: slice) -> Document:
    """Move each sign that shares its time and position with dialogue in `cue_range`."""
    dialogue = [cue for cue in document.cues[cue_range] if not cue.is_sign]
    indexes = {top: OverlapIndex(c for c in dialogue if c.top == top) for top in (False, True)}
    cues = (
        replace(cue, top=not cue.top, edited=True)
        if cue.is_sign and indexes[cue.top].has_overlap(cue)
        else cue
        for cue in document.cues
    )
    return replace(document, cues=tuple(cues))
