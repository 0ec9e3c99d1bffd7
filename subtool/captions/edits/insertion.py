"""Edits that add cues: an empty cue or sign, restored removals, or retranscribed words."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from subtool.captions.edits.cues import (
    EditError,
    distribute_transcript_span,
    get_start,
    remove_flags,
    splice_cues,
)
from subtool.captions.edits.layers import edit_layer, list_layer_indices
from subtool.captions.edits.review_items import is_removal_flag
from subtool.captions.edits.timing import TimingRules
from subtool.captions.grammar import resolve_language
from subtool.captions.words import get_timed_words, get_transcript_span, get_word_span
from subtool.document import Cue, Document, Removal, Span, Word, join_comments
from subtool.italics import transfer_italics
from subtool.preset import Preset
from subtool.preset.schema import Layout
from subtool.signs import separate_signs
from subtool.spans import get_midpoint, get_speech_span, has_overlap


def insert_cue(document: Document, span: Span, rules: Layout) -> tuple[Document, int]:
    """Insert an empty dialogue cue at `span`, between its neighbours. Return (document, index)."""
    timing = TimingRules(document, rules)

    def insert_into_dialogue(dialogue: Document) -> Document:
        index = bisect_right(dialogue.cues, span[0], key=get_start)
        next_start = dialogue.cues[index].start if index < len(dialogue.cues) else None
        start = timing.time_grid.snap_time(span[0])
        end = timing.compute_end((start, span[1]), next_start)
        cue = Cue(start, end, "", is_layout_locked=True)
        return _splice_between_neighbors(dialogue, index, index, [cue], timing)

    layer_index = sum(not cue.is_sign and cue.start <= span[0] for cue in document.cues)
    edited = edit_layer(document, is_sign=False, edit=insert_into_dialogue)
    return edited, list_layer_indices(edited, is_sign=False)[layer_index]


def insert_sign(document: Document, span: Span, rules: Layout) -> tuple[Document, int]:
    """Insert an empty sign at `span`. Return (document, cue index).

    It is at the top, unless the dialogue at that time is.
    """
    timing = TimingRules(document, rules)
    start, end = map(timing.time_grid.snap_time, span)
    end = min(end, timing.media_end or end)
    if end <= start:
        raise EditError("The sign would have no duration: move the playhead earlier")
    dialogue = separate_signs(document)[0].cues
    tops = [cue.top for cue in dialogue if has_overlap((cue.start, cue.end), (start, end))]
    sign = Cue(start, end, "", top=not (tops and all(tops)), is_sign=True)
    index = bisect_right(document.cues, start, key=get_start)
    return splice_cues(document, index, index, [sign], lock_layout=True), index


def restore_removal(document: Document, removal: Removal, preset: Preset) -> Document:
    """Insert the omitted words in `removal` as cues, and delete `removal` and its flags."""
    span = removal.words[0].start, removal.words[-1].end
    insert = partial(_insert_words, span=span, words=removal.words, preset=preset)
    restored = edit_layer(document, is_sign=False, edit=insert)
    return replace(
        restored,
        removals=tuple(other for other in document.removals if other != removal),
        flags=tuple(flag for flag in document.flags if not is_removal_flag(flag, removal)),
    )


def replace_words(
    document: Document, span: Span, words: Sequence[Word], preset: Preset
) -> Document:
    """Replace the words in `span` with retranscribed `words`, and drop the flags in `span`."""
    insert = partial(_insert_words, span=span, words=words, preset=preset, replace_existing=True)
    return remove_flags(edit_layer(document, is_sign=False, edit=insert), span)


def get_words_in_span(document: Document, span: Span) -> list[Word]:
    dialogue = separate_signs(document)[0].cues
    cues = (cue for cue in dialogue if has_overlap((cue.start, cue.end), span))
    words = (word for cue in cues for word in get_timed_words(cue))
    return [word for word in words if span[0] <= get_midpoint(word) < span[1]]


def _insert_words(
    document: Document,
    span: Span,
    words: Sequence[Word],
    preset: Preset,
    replace_existing: bool = False,
) -> Document:
    """Lay out `words` together with the words of the cues that overlap `span`.

    With `replace_existing`, the existing words in `span` are dropped.
    """
    # Imported lazily, because importing numpy would delay the editor's startup.
    from subtool.captions.layout import lay_out_cues

    cues = document.cues
    indices = [index for index, cue in enumerate(cues) if has_overlap(get_speech_span(cue), span)]
    start = indices[0] if indices else bisect_right(cues, span[0], key=get_start)
    stop = indices[-1] + 1 if indices else start
    old_cues = cues[start:stop]
    old_words = [word for cue in old_cues for word in get_timed_words(cue)]
    if replace_existing:
        old_words = [word for word in old_words if not span[0] <= get_midpoint(word) < span[1]]
    passage = Document(
        language=resolve_language(document),
        frame_rate=document.frame_rate,
        duration=document.duration,
        shot_changes=document.shot_changes,
        words=tuple(sorted([*old_words, *words], key=get_start)),
    )
    new_cues: Sequence[Cue] = lay_out_cues(passage, preset).cues
    if not new_cues:
        deleted_spans = (*document.deleted_spans, span, *map(get_transcript_span, old_cues))
        return replace(splice_cues(document, start, stop, ()), deleted_spans=deleted_spans)
    new_cues = distribute_transcript_span(old_cues, new_cues, span, *map(get_word_span, words))
    if old_cues:
        is_locked = any(cue.is_layout_locked for cue in old_cues)
        style = {name: getattr(old_cues[0], name) for name in ("top", "markup")}
        new_cues = [replace(cue, is_layout_locked=is_locked, **style) for cue in new_cues]
        first, *others = transfer_italics(old_cues, new_cues)
        new_cues = [replace(first, comment=join_comments(old_cues)), *others]
    timing = TimingRules(document, preset.layout.resolve_for_language(resolve_language(document)))
    return _splice_between_neighbors(document, start, stop, new_cues, timing)


def _splice_between_neighbors(
    document: Document, start: int, stop: int, new_cues: Sequence[Cue], timing: TimingRules
) -> Document:
    """Replace `document.cues[start:stop]` with `new_cues`, trimmed to fit between neighbours.

    The previous cue loses its lead-out if necessary. Raise EditError if no time remains.
    """
    fitted = list(new_cues)
    if stop < len(document.cues):
        latest_end = timing.get_latest_end(document.cues[stop].start)
        fitted[-1] = replace(fitted[-1], end=min(fitted[-1].end, latest_end))
    max_previous_end = timing.get_latest_end(fitted[0].start)
    if start and (previous := document.cues[start - 1]).end > max_previous_end:
        speech_end = timing.time_grid.snap_time(get_speech_span(previous)[1])
        end = min(max(max_previous_end, speech_end, previous.start + 1), previous.end)
        fitted[0] = replace(fitted[0], start=max(fitted[0].start, timing.get_earliest_start(end)))
        if end < previous.end:
            start, fitted = start - 1, [replace(previous, end=end), *fitted]
    if any(cue.end <= cue.start for cue in fitted):
        raise EditError("No free time span for the new cue: shorten or split an adjacent cue first")
    fitted = [replace(cue, transcript_span=get_transcript_span(cue)) for cue in fitted]
    return splice_cues(document, start, stop, fitted)
