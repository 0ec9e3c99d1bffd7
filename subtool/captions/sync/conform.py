"""Transfer a user's edits to another transcript, of the same audio or of a changed recording."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from subtool.captions.sync.word_matching import MAX_TIME_ERROR_MS, Query, WordIndex, WordMatch
from subtool.captions.time_grid import TimeGrid
from subtool.captions.words import (
    WordKey,
    get_timed_words,
    get_transcript_span,
    get_word_key,
    get_word_span,
    normalize_words,
    shift_item,
)
from subtool.document import Cue, Document, Flag, Span, Word, join_comments
from subtool.signs import separate_signs
from subtool.spans import get_hull, get_midpoint, has_overlap, is_covered, merge_spans
from subtool.text_segmentation import join_lines

MIN_OFFSET_FRAMES = 2  # a smaller offset is noise in the word times; guess


def remove_edits(document: Document) -> Document:
    return replace(document, cues=(), deleted_spans=(), dismissed_spans=(), unmatched_cues=())


def transfer_edits(source: Document, target: Document, is_same_audio: bool) -> Document:
    """Return `target` with the user's edits from `source` added, as input for `lay_out_cues`.

    Unless `is_same_audio`, each edit is moved to where its speech occurs in `target`. An edited or
    checked cue goes to `unmatched_cues` if it is from `source` and its speech is not in `target`,
    or if it is from `target` and conflicts with an edit of `source`.
    """
    words = normalize_words(target.words)
    (source, signs), (target, target_signs) = separate_signs(source), separate_signs(target)
    if is_same_audio:
        free_words = _find_unedited_words(source, words)
    else:
        conformer = _Conformer(source, target)
        source, free_words = conformer.move_edits(words)
        signs, unmatched_signs = conformer.move_signs(signs)
        source = replace(source, unmatched_cues=(*source.unmatched_cues, *unmatched_signs))
    cues = [cue for cue in source.cues if cue.is_text_locked]
    retained, displaced = _resolve_conflicts(cues, source.deleted_spans, target)
    target_spans = merge_spans(
        [*map(get_transcript_span, retained), *{*target.deleted_spans} - {*source.deleted_spans}]
    )
    retained_signs, displaced_signs = _resolve_conflicts(
        signs, (), Document(cues=tuple(target_signs))
    )
    displaced += displaced_signs
    cues = sorted(cues + retained, key=lambda cue: cue.start)
    deleted_spans = _merge_unique_items(target.deleted_spans, source.deleted_spans)
    if words:
        retained_keys = _collect_unlocked_word_keys(target)
        retained_keys.update(map(get_word_key, _drop_covered_items(free_words, target_spans)))
        free_words = [word for word in free_words if get_word_key(word) in retained_keys]
        cues += _build_hidden_word_cues(free_words, cues, deleted_spans)
    elif not source.words:  # without a transcript, the unlocked cues hold the rest of the text
        unlocked_cues = [cue for cue in source.cues if not cue.is_text_locked]
        cues += _drop_covered_items(unlocked_cues, target_spans)
    edited_spans = _merge_cue_spans(cue for cue in cues if cue.edited)
    removals = (item for item in target.removals if _drop_covered_items(item.words, edited_spans))
    return replace(
        target,
        cues=tuple(sorted([*cues, *signs, *retained_signs], key=lambda cue: cue.start)),
        flags=tuple(_drop_covered_items(target.flags, edited_spans)),
        removals=tuple(removals),
        deleted_spans=deleted_spans,
        dismissed_spans=_merge_unique_items(target.dismissed_spans, source.dismissed_spans),
        unmatched_cues=_merge_unique_items(target.unmatched_cues, source.unmatched_cues, displaced),
    )


def _drop_covered_items[Item: (Word, Cue, Flag)](
    items: Iterable[Item], spans: Sequence[Span]
) -> list[Item]:
    return [item for item in items if not is_covered(spans, get_midpoint(item))]


def _merge_unique_items[Item](*groups: Iterable[Item]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


def _merge_cue_spans(cues: Iterable[Cue]) -> list[Span]:
    """Return the merged time spans in which `cues` are displayed or their words are spoken."""
    return merge_spans(
        span for cue in cues for span in ((cue.start, cue.end), get_transcript_span(cue))
    )


def _has_conflict(first: Cue, second: Cue) -> bool:
    return has_overlap((first.start, first.end), (second.start, second.end)) or has_overlap(
        get_transcript_span(first), get_transcript_span(second)
    )


def _resolve_conflicts(
    cues: Sequence[Cue], deleted_spans: Sequence[Span], target: Document
) -> tuple[list[Cue], list[Cue]]:
    """Return the edited or checked cues of `target` as (retained, displaced).

    A cue is displaced if it overlaps one of `cues` or its speech midpoint is in `deleted_spans`.
    A cue whose text and comment are contained in the `cues` that it overlaps is in neither list.
    """
    retained, displaced, deleted, shared = [], [], merge_spans(deleted_spans), set(cues)
    for cue in target.cues:
        if cue.is_text_locked and cue not in shared:
            others = [other for other in cues if _has_conflict(cue, other)]
            texts = [other.text for other in others]
            if not texts and not is_covered(deleted, sum(get_transcript_span(cue)) // 2):
                retained.append(cue)
            elif join_lines(cue.text) not in join_lines(*texts) or cue.comment not in join_comments(
                others
            ):
                displaced.append(cue)
    return retained, displaced


def _collect_unlocked_word_keys(document: Document) -> set[WordKey]:
    unlocked_cues = (cue for cue in document.cues if not cue.is_text_locked)
    return {get_word_key(word) for cue in unlocked_cues for word in cue.words}


def _find_unedited_words(document: Document, words: Sequence[Word]) -> list[Word]:
    """Return the `words` that are in a cue of `document` that is neither edited nor checked.

    A word also counts if its midpoint is in such a cue's transcript span and in no locked cue's.
    """
    unlocked_cues = [cue for cue in document.cues if not cue.is_text_locked]
    unlocked_keys = _collect_unlocked_word_keys(document)
    unlocked = merge_spans(map(get_transcript_span, unlocked_cues))
    locked = merge_spans(get_transcript_span(cue) for cue in document.cues if cue.is_text_locked)
    return [
        word
        for word in words
        if get_word_key(word) in unlocked_keys
        or (is_covered(unlocked, get_midpoint(word)) and not is_covered(locked, get_midpoint(word)))
    ]


def _build_hidden_word_cues(
    free_words: Sequence[Word], locked_cues: Sequence[Cue], deleted_spans: Sequence[Span]
) -> list[Cue]:
    """Return a one-word cue for each of `free_words` inside `locked_cues` or `deleted_spans`.

    `free_words` are words that no edit replaces. Layout drops those that have no cue there.
    """
    hidden, cues = merge_spans([*_merge_cue_spans(locked_cues), *deleted_spans]), []
    for word in free_words:
        if is_covered(hidden, time := get_midpoint(word)):
            index = bisect_right(locked_cues, time, key=lambda cue: cue.start)
            if index and time < get_transcript_span(locked_cues[index - 1])[0]:
                time = locked_cues[index - 1].start - 1  # keep the word before that cue
            cues.append(Cue(time, time, word.text, (word,)))
    return cues


class _Conformer:
    """Moves each edit of `source` to where its speech is in `target`."""

    def __init__(self, source: Document, target: Document) -> None:
        self._source, self._time_grid = source, TimeGrid(target.fps)
        self._source_index = WordIndex(
            source.words or [word for cue in source.cues for word in get_timed_words(cue)]
        )
        self._target_index = WordIndex(target.words)
        self._previous_offset = 0

    def move_edits(self, words: Sequence[Word]) -> tuple[Document, list[Word]]:
        """Return (source edits retimed to the target, target `words` that no edit replaces)."""
        source, (cues, unmatched_cues) = self._source, self._move_cues()
        replaced, deleted_spans = [*map(get_transcript_span, cues)], []
        free_words = set(_find_unedited_words(source, source.words))
        locked = merge_spans(get_transcript_span(cue) for cue in source.cues if cue.is_text_locked)
        deleted = [
            word for word in _drop_covered_items(source.words, locked) if word not in free_words
        ]
        for start, end in sorted(source.deleted_spans):
            spans = [get_word_span(word) for word in deleted if start <= get_midpoint(word) < end]
            if match := self._match_span(get_hull(spans or [(start, end)])):
                moved_span = start + match.offset, end + match.offset
                deleted_spans.append(get_hull([moved_span, match.span]))
                replaced += [match.span] if spans else []
        dismissed_spans = tuple(
            (start + match.offset, end + match.offset)
            for start, end in sorted(source.dismissed_spans)
            if (match := self._match_span((start, end)))
        )
        moved = Document(
            cues=tuple(cues),
            deleted_spans=tuple(deleted_spans),
            dismissed_spans=dismissed_spans,
            unmatched_cues=tuple(unmatched_cues),
        )
        return moved, _drop_covered_items(words, merge_spans(replaced))

    def _move_cues(self) -> tuple[list[Cue], list[Cue]]:
        """Return the source's locked cues as (retimed to the target, unmatched in the target)."""
        locked_cues = [cue for cue in self._source.cues if cue.is_text_locked]
        matches = [(cue, self._match_span(get_transcript_span(cue))) for cue in locked_cues]
        for cue in (cue for cue in self._source.unmatched_cues if not cue.is_sign):
            query = Query((), WordIndex(get_timed_words(cue)).tokens, ())
            span = get_transcript_span(replace(cue, transcript_span=None))
            matches.append((cue, self._match_query(query, span)))
        cues, unmatched_cues = list[Cue](), []
        for cue, match in matches:
            if match and (moved := self._move_cue(cue, match)).start < moved.end:
                index = bisect_right(cues, moved.start, key=lambda cue: cue.start)
                neighbors = cues[max(index - 1, 0) : index + 1]
                if not any(_has_same_speech(moved, other) for other in neighbors):
                    cues.insert(index, moved)
                    continue
            unmatched_cues.append(cue)
        # Neighbours may move by different offsets, so end each cue before the next one.
        for index, following in enumerate(cues[1:]):
            if cues[index].start < following.start < cues[index].end:
                cues[index] = replace(cues[index], end=following.start)
        return cues, unmatched_cues

    def move_signs(self, signs: Sequence[Cue]) -> tuple[list[Cue], list[Cue]]:
        """Return `signs` as (moved like the nearest speech, unmatched because that is gone).

        Signs that were unmatched before stay so, because no speech identifies their position.
        """
        moved_signs, unmatched = [], [cue for cue in self._source.unmatched_cues if cue.is_sign]
        for sign in signs:
            nearest = min(
                self._source.cues,
                key=lambda cue: abs(get_midpoint(cue) - get_midpoint(sign)),
                default=None,
            )
            if nearest is None:
                moved_signs.append(sign)
            elif (match := self._match_span(get_transcript_span(nearest))) and (
                sign.end + match.offset > 0
            ):
                moved_signs.append(replace(self._move_cue(sign, match), transcript_span=None))
            else:
                unmatched.append(sign)
        return moved_signs, unmatched

    def _move_cue(self, cue: Cue, match: WordMatch) -> Cue:
        cue = replace(shift_item(cue, match.offset), transcript_span=match.span)
        if not match.offset:
            return cue
        snap_time = self._time_grid.snap_time
        return replace(cue, start=snap_time(cue.start), end=snap_time(cue.end))

    def _match_span(self, span: Span) -> WordMatch | None:
        """Return the target's match for the source words in `span`, or None if there is none.

        Also return None if the matched target words best match another time in the source, because
        they are then a different occurrence of a repeated phrase.
        """
        if match := self._match_query(self._source_index.build_query(span), span):
            query = self._target_index.build_query(match.span)
            reverse = self._source_index.find_match(query, match.span, -match.offset)
            if reverse and abs(reverse.offset + match.offset) > MAX_TIME_ERROR_MS:
                return None
            self._previous_offset = match.offset
        return match

    def _match_query(self, query: Query, span: Span) -> WordMatch | None:
        if not (match := self._target_index.find_match(query, span, self._previous_offset)):
            return None
        is_noise = abs(match.offset) < MIN_OFFSET_FRAMES * self._time_grid.frame_ms
        return match._replace(offset=0 if is_noise else self._time_grid.snap_time(match.offset))


def _has_same_speech(first: Cue, second: Cue) -> bool:
    """Return whether the speech interval of either cue contains the midpoint of the other's."""
    spans = get_transcript_span(first), get_transcript_span(second)
    return any(is_covered([span], sum(other) // 2) for span, other in (spans, spans[::-1]))
