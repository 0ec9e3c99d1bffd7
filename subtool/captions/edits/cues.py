"""Replace, delete and check cues, keeping their locks and transcript spans."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from msgspec.structs import replace

from subtool.captions.words import estimate_cue_shift_ms, get_timed_words, get_transcript_span
from subtool.document import MAX_TIME_MS, Cue, Document, Flag, Span
from subtool.errors import SubtoolError
from subtool.spans import divide_span, get_hull, get_midpoint, has_overlap

get_start = attrgetter("start")


class EditError(SubtoolError):
    """An edit that is invalid for the current document. The message gives the reason."""


def splice_cues(
    document: Document, start: int, stop: int, new_cues: Sequence[Cue], lock_layout: bool = False
) -> Document:
    """Return `document` with `cues[start:stop]` replaced by `new_cues`, marked as edited."""
    old_cues = document.cues[start:stop]
    validate_times(old_cues, new_cues)
    if document.words and len(old_cues) == len(new_cues):
        # A cue that was not made by layout has no span yet. Record it before its words change.
        new_cues = [
            new
            if new.transcript_span or new.is_sign
            else replace(new, transcript_span=get_transcript_span(old))
            for old, new in zip(old_cues, new_cues, strict=True)
        ]
    edited_cues = tuple(
        replace(cue, edited=True, is_layout_locked=cue.is_layout_locked or lock_layout)
        for cue in new_cues
    )
    cues = document.cues[:start] + edited_cues + document.cues[stop:]
    return replace(document, cues=tuple(sorted(cues, key=get_start)))


def validate_times(old_items: Iterable[Cue | Flag], new_items: Iterable[Cue | Flag]) -> None:
    """Raise EditError if `new_items` end at or after MAX_TIME_MS, and later than `old_items`."""
    new_end = _find_latest_end(new_items)
    if new_end >= MAX_TIME_MS and new_end > _find_latest_end(old_items):
        raise EditError(f"A time would exceed the limit of {MAX_TIME_MS // 3_600_000} hours")


def _find_latest_end(items: Iterable[Cue | Flag]) -> int:
    ends = [part.end for item in items for part in (item, *getattr(item, "words", ()))]
    return max(ends, default=0)


def distribute_transcript_span(
    old_cues: Sequence[Cue], new_cues: Sequence[Cue], *added_spans: Span
) -> list[Cue]:
    """Return `new_cues` with the transcript span of `old_cues` divided among them.

    Each cue's part is stored in its `transcript_span`. `added_spans` extend the span to divide.
    """
    if not (added_spans or any(cue.words or cue.transcript_span for cue in old_cues)):
        return list(new_cues)

    def get_speech_start(cue: Cue) -> int:
        time = get_timed_words(cue)[0].start
        shifts = [
            estimate_cue_shift_ms(old)
            for old in old_cues
            if old.words and old.words[0].start <= time
        ]
        return time - shifts[-1] if shifts else time

    hull = get_hull([*map(get_transcript_span, old_cues), *added_spans])
    spans = divide_span(hull, map(get_speech_start, new_cues[1:]))
    return [replace(cue, transcript_span=span) for cue, span in zip(new_cues, spans, strict=True)]


def remove_flags(document: Document, span: Span) -> Document:
    flags = (flag for flag in document.flags if not span[0] <= get_midpoint(flag) < span[1])
    return replace(document, flags=tuple(flags))


def delete_cue(document: Document, index: int) -> Document:
    return delete_cues(document, slice(index, index + 1))


def delete_cues(document: Document, cue_range: slice) -> Document:
    """Remove the cues in `cue_range`, and record in `deleted_spans` the dialogue that they had."""
    spans = dict.fromkeys(
        span
        for cue in document.cues[cue_range]
        if not cue.is_sign
        for span in ((cue.start, cue.end), get_transcript_span(cue))
    )
    remaining = splice_cues(document, cue_range.start, cue_range.stop, ())
    return replace(remaining, deleted_spans=(*document.deleted_spans, *spans))


def set_cue_checked(document: Document, index: int, checked: bool) -> Document:
    return annotate_cues(document, slice(index, index + 1), checked=checked)


def annotate_cues(document: Document, cue_range: slice, **fields: bool | str) -> Document:
    """Set `fields`, `checked` or `comment`, in `cue_range`. The cues do not become edited."""
    cues = list(document.cues)
    cues[cue_range] = (replace(cue, **fields) for cue in cues[cue_range])
    return replace(document, cues=tuple(cues))


def toggle_span_dismissed(document: Document, span: Span) -> Document:
    """Toggle `span` in `document.dismissed_spans`, the time ranges marked as needing no cue."""
    others = tuple(other for other in document.dismissed_spans if not has_overlap(other, span))
    return replace(
        document, dismissed_spans=others if others != document.dismissed_spans else (*others, span)
    )
