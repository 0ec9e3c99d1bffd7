"""Collect the words to lay out: those of the transcript, merged with the user's locked cues."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, islice, zip_longest
from typing import Literal

from msgspec.structs import replace

from subtool.captions.words import (
    WordKey,
    estimate_cue_shift_ms,
    get_timed_words,
    get_transcript_span,
    get_word_key,
    get_word_span,
    interpolate_word_times,
    normalize_words,
    retime_tokens,
    shift_item,
)
from subtool.document import Cue, Document, Span, Word
from subtool.errors import SubtoolError
from subtool.files import MEGABYTE
from subtool.italics import apply_italic_mask, get_italic_mask, remap_mask
from subtool.spans import (
    divide_span,
    get_hull,
    get_midpoint,
    intersect_spans,
    is_covered,
    merge_spans,
)
from subtool.text_segmentation import is_unspaced, split_speaker_texts, split_word_texts

# The cues that layout leaves unchanged: text-locked ones, layout-locked ones, or only those
# without speech.
Preserve = Literal["edited", "manual", "none"]

MAX_TEXT_BYTES = 4 * MEGABYTE  # 3 days of English speech; layout needs about 100 times as much RAM
# Every part of a split cue holds its whole markup, which is quadratic in its length. A longer cue
# keeps only its italics and `top`. Guess.
MAX_MARKUP_CHARACTERS = 2000
_TRANSCRIPT_SOURCE = Cue(0, 0, "")  # the source cue of free words: unlocked and unstyled


@dataclass
class LayoutInput:
    """Words in reading order, the cues that they came from, and the cues that stay unchanged.

    A word whose text starts with a newline began a line in its source cue.
    """

    has_word_times: bool = True  # False if the words were derived from cue text
    words: list[Word] = field(default_factory=list)
    source_cues: dict[int, Cue] = field(default_factory=dict)  # by first word index
    locked_cues: dict[int, list[Cue]] = field(default_factory=dict)  # by next word index
    # By word index: the part of its source cue's transcript span that a locked word replaces.
    transcript_spans: dict[int, Span] = field(default_factory=dict)
    # By word index: a bool per character, for the words of partly italic source cues.
    italic_masks: dict[int, list[bool]] = field(default_factory=dict)

    def append_locked_cue(self, cue: Cue) -> None:
        self.locked_cues.setdefault(len(self.words), []).append(cue)

    def append_words(self, words: Sequence[Word], source: Cue) -> None:
        """Append `words`, taken from the cue `source`, adding a separating space if needed."""
        if not words:
            return
        first = words[0]
        if self.words and len(self.words) not in self.locked_cues:
            edges = self.words[-1].text[-1], first.text[0]
            if not (edges[1].isspace() or "—" in edges or any(map(is_unspaced, edges))):
                first = replace(first, text=f" {first.text}")
        if source.markup and len(source.markup.text) > MAX_MARKUP_CHARACTERS:
            source = replace(source, markup=None)
        self.source_cues[len(self.words)] = source
        words = [first, *words[1:]]
        if source.italic_ranges:
            text = "".join(word.text for word in words)
            mask = iter(remap_mask(source.text, get_italic_mask(source), text))
            for index, word in enumerate(words, len(self.words)):
                self.italic_masks[index] = list(islice(mask, len(word.text)))
        self.words += words

    def apply_italics(self, cue: Cue, word_indices: range) -> Cue:
        """Return `cue`, which shows the words at `word_indices`, with their partial italics."""
        if not any(index in self.italic_masks for index in word_indices):
            return cue
        texts = {index: self.words[index].text for index in word_indices}
        mask = [
            value
            for index, text in texts.items()
            for value in self.italic_masks.get(index, [False] * len(text))
        ]
        return apply_italic_mask(cue, remap_mask("".join(texts.values()), mask, cue.text))


def build_layout_input(document: Document, preserve: Preserve) -> LayoutInput:
    """Return the words of `document` to lay out, and the cues that `preserve` leaves unchanged.

    Edited or checked cues override transcript words. Without a transcript, cue text is used.
    """
    if not document.words:
        return _build_input_from_cues(document.cues, preserve)
    if document.origin:  # a JSON file, whose words may lack the turns that its cue texts show
        document = _mark_dashed_turns(document)
    if preserve == "none":
        document, preserve = _release_layout_locks(document), "manual"
    layout_input = LayoutInput()
    locked_cues = [cue for cue in document.cues if cue.is_text_locked]
    free_runs, hidden_runs = _group_transcript_words(document, locked_cues)
    layout_input.append_words(free_runs[0], _TRANSCRIPT_SOURCE)
    for position, cue in enumerate(locked_cues, 1):
        if _is_cue_preserved(cue, preserve) or not (words := _derive_words_from_text(cue)):
            layout_input.append_locked_cue(cue)
        else:
            span = get_hull([get_transcript_span(cue), *map(get_word_span, hidden_runs[position])])
            spans = divide_span(span, (word.start for word in words[1:]))
            layout_input.transcript_spans.update(enumerate(spans, len(layout_input.words)))
            layout_input.append_words(words, cue)
        layout_input.append_words(free_runs[position], _TRANSCRIPT_SOURCE)
    return layout_input


def _is_cue_preserved(cue: Cue, preserve: Preserve) -> bool:
    return cue.is_text_locked and (
        preserve == "edited" or (preserve == "manual" and cue.is_layout_locked)
    )


def _release_layout_locks(document: Document) -> Document:
    """Clear `is_layout_locked` on cues that have speech, and undo any shift from that speech."""
    speech = merge_spans([*document.speech, *map(get_word_span, document.words)])
    cues = list(document.cues)
    for index, cue in enumerate(cues):
        start, end = get_transcript_span(cue)
        if cue.is_layout_locked and intersect_spans(speech, (start, end)):
            if shift := estimate_cue_shift_ms(cue):
                cue = replace(shift_item(cue, -shift), start=start, end=end)
            cues[index] = replace(cue, is_layout_locked=False)
    return replace(document, cues=tuple(sorted(cues, key=lambda cue: cue.start)))


def _derive_words_from_text(cue: Cue) -> list[Word]:
    """Return `cue.text` as timed words, with `is_turn_start` instead of its dialogue dashes."""
    words = cue.words
    speaker_texts = ["".join(text.split()) for text in split_speaker_texts(cue.text)]
    turn_offsets = set(accumulate(map(len, speaker_texts[:-1])))
    if "".join("".join(word.text for word in words).split()) != "".join(speaker_texts):
        [words] = retime_tokens(get_timed_words(cue), [split_word_texts(cue.text)])
    released, offset = [], 0
    for word in normalize_words(words):
        if offset and turn_offsets:  # the dashes override the detected turns
            word = replace(word, is_turn_start=offset in turn_offsets)
        released.append(word)
        offset += len("".join(word.text.split()))
    return released


def _mark_dashed_turns(document: Document) -> Document:
    """Set `is_turn_start` on the words of `document` that follow a second speaker's dash."""
    turn_keys = {
        get_word_key(word)
        for cue in document.cues
        if len(split_speaker_texts(cue.text)) > 1
        for word in _derive_words_from_text(cue)
        if word.is_turn_start
    }
    words = (
        replace(word, is_turn_start=True) if get_word_key(word) in turn_keys else word
        for word in document.words
    )
    return replace(document, words=tuple(words))


def _group_transcript_words(
    document: Document, locked_cues: list[Cue]
) -> tuple[dict[int, list[Word]], dict[int, list[Word]]]:
    """Return (transcript words to lay out, words hidden by the user-edited `locked_cues`).

    A word is hidden if it is in no cue, no edit replaces it, and it is spoken while a locked cue is
    displayed. Both dicts are keyed by the number of `locked_cues` before the word.
    """
    free_runs, hidden_runs = defaultdict[int, list[Word]](list), defaultdict[int, list[Word]](list)
    if not locked_cues and not document.deleted_spans:
        return {0: list(document.words)}, hidden_runs
    # Equal words may occur more than once. None marks an occurrence in a locked cue.
    positions_by_key: defaultdict[WordKey, deque[int | None]] = defaultdict(deque)
    locked_count = 0
    for cue in document.cues:
        for word in normalize_words(cue.words):
            positions_by_key[get_word_key(word)].append(
                None if cue.is_text_locked else locked_count
            )
        locked_count += cue.is_text_locked
    replaced = merge_spans([*map(get_transcript_span, locked_cues), *document.deleted_spans])
    displayed = merge_spans((cue.start, cue.end) for cue in locked_cues)
    starts, max_position = [cue.start for cue in locked_cues], 0
    for word in document.words:
        midpoint = get_midpoint(word)
        if positions := positions_by_key.get(get_word_key(word)):
            position = positions.popleft()
        elif is_covered(replaced, midpoint):
            continue
        else:  # the word is in no cue, as after retranscription, so position it by time
            position = bisect_right(starts, midpoint)
            if is_covered(displayed, midpoint):
                hidden_runs[position].append(word)
                continue
        if position is not None:
            max_position = max(max_position, position)
            free_runs[max_position].append(word)
    return free_runs, hidden_runs


def _build_input_from_cues(cues: tuple[Cue, ...], preserve: Preserve) -> LayoutInput:
    if (size := sum(len(cue.text.encode(errors="replace")) for cue in cues)) > MAX_TEXT_BYTES:
        raise SubtoolError(
            f"the cues have {size / MEGABYTE:.1f} MB of text, and the limit for layout is "
            f"{MAX_TEXT_BYTES // MEGABYTE} MB; split the file"
        )
    layout_input = LayoutInput(has_word_times=False)
    ordered = sorted((cue for cue in cues if cue.text.strip()), key=lambda cue: cue.start)
    groups = [list(group) for _, group in groupby(ordered, key=lambda cue: cue.start)]
    for group, next_group in zip_longest(groups, groups[1:]):
        # Cues with the same start become consecutive, and end before the next group starts.
        start, end = group[0].start, max(cue.end for cue in group)
        end = min(end, next_group[0].start) if next_group else end
        duration = max(0, end - start) // len(group)
        for index, cue in enumerate(group):
            if _is_cue_preserved(cue, preserve):
                layout_input.append_locked_cue(cue)
            else:
                span = start + index * duration, start + (index + 1) * duration
                words = interpolate_word_times("\n" + cue.text.strip(), span)
                layout_input.append_words(words, cue)
    return layout_input
