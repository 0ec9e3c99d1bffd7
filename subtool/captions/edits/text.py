"""Edits to cue text and cue boundaries. New cue times are derived from the word times."""

from itertools import pairwise

from msgspec.structs import replace

from subtool.captions.edits import dialogue
from subtool.captions.edits.boundary_timing import compute_divided_spans
from subtool.captions.edits.cues import (
    EditError,
    delete_cue,
    distribute_transcript_span,
    remove_flags,
    splice_cues,
)
from subtool.captions.edits.layers import confine_to_layer
from subtool.captions.edits.styling import move_signs_away
from subtool.captions.edits.typed_tags import TypedText, parse_typed_text
from subtool.captions.grammar import resolve_language
from subtool.captions.text_metrics import measure_line_widths
from subtool.captions.words import (
    diff_tokens,
    get_timed_words,
    interpolate_token_times,
    retime_tokens,
)
from subtool.document import Cue, Document, join_comments
from subtool.italics import replace_text, transfer_italics
from subtool.preset.schema import Layout
from subtool.text_segmentation import (
    SECOND_SPEAKER,
    find_token_starts,
    join_lines,
    split_tokens,
    split_word_texts,
)

LINE_BREAK_SPLIT_WEIGHT = 0.25  # scales the cost of a split at an existing line break; guess
MAX_MERGED_CUES = 20  # more is a mistaken selection, and takes quadratic time; guess


def set_text(document: Document, index: int, text: str) -> Document:
    """Set the typed `text` of cue `index`, whose italic and placement tags become styling.

    A new line break or a second speaker locks the cue's layout.
    """
    old_text = document.cues[index].text
    typed = parse_typed_text(old_text, text)
    is_manual = bool(SECOND_SPEAKER.search(typed.text)) or _has_new_break(old_text, typed.text)
    return apply_typed_text(document, index, typed, lock_layout=is_manual)


def apply_typed_text(
    document: Document, index: int, typed: TypedText, lock_layout: bool = False
) -> Document:
    """Set the text of cue `index` to `typed.text`, and apply the styling of its tags."""
    document = correct_text(document, index, typed.text, lock_layout)
    if not typed.text or (cue := typed.apply_to_cue(document.cues[index])) == document.cues[index]:
        return document
    document = splice_cues(document, index, index + 1, [cue])
    return document if typed.top is None else move_signs_away(document, slice(index, index + 1))


def _strip_lines(text: str) -> str:
    return "\n".join(filter(None, (line.strip() for line in text.split("\n"))))


def _has_new_break(old_text: str, new_text: str) -> bool:
    """Return whether `new_text` adds or moves a line break, ignoring corrected words."""
    old_tokens, new_tokens = split_tokens(old_text), split_tokens(new_text)
    old_breaks = [index for index, token in enumerate(old_tokens) if "\n" in token]
    retained_breaks = set[int]()
    for opcode, old_start, old_stop, start, stop in diff_tokens(old_tokens, new_tokens):
        for index in old_breaks:
            if old_start <= index <= old_stop:
                retained_breaks.update(
                    [start + index - old_start] if opcode == "equal" else range(start, stop + 1)
                )
    return new_text.count("\n") > old_text.count("\n") or any(
        "\n" in token and index not in retained_breaks for index, token in enumerate(new_tokens)
    )


@confine_to_layer
def correct_text(document: Document, index: int, text: str, lock_layout: bool = False) -> Document:
    """Set the text of the cue at `index`. Blank `text` deletes the cue.

    The cue's flags are dropped unless only its line breaks or dialogue dashes changed.
    """
    cue, text = document.cues[index], _strip_lines(text)
    if text == cue.text:
        return document
    if not text:
        return delete_cue(document, index)
    if join_lines(dialogue.remove_dashes(text)) != join_lines(dialogue.remove_dashes(cue.text)):
        document = remove_flags(document, (cue.start, cue.end))
    if cue.words:
        cue = replace(cue, words=retime_tokens(cue.words, [split_word_texts(text)])[0])
    elif document.words:
        span = cue.start, cue.end
        words = interpolate_token_times(split_word_texts(text), span)
        cue = replace(cue, words=tuple(words), transcript_span=span)
    cue = dialogue.transfer_turn_starts(document.cues[index], replace_text(cue, text))
    return splice_cues(document, index, index + 1, [cue], lock_layout)


def rebreak_lines(document: Document, index: int, rules: Layout) -> Document:
    """Rewrap the cue at `index`, unless it has a second speaker's dash."""
    cue = document.cues[index]
    if SECOND_SPEAKER.search(cue.text):
        return document
    return correct_text(document, index, _format_cue(cue, document, rules).text)


def rebreak_if_too_wide(document: Document, index: int, old_text: str, rules: Layout) -> Document:
    """Rewrap the cue at `index` if it exceeds `rules.line_length` and `old_text` did not."""
    old_width, width = (
        max(measure_line_widths(text, resolve_language(document)))
        for text in (old_text, document.cues[index].text)
    )
    is_too_wide = old_width <= rules.line_length < width
    return rebreak_lines(document, index, rules) if is_too_wide else document


def _format_cue(cue: Cue, document: Document, rules: Layout, remove_dash: bool = False) -> Cue:
    """Return `cue` with a dashed line per speaker, or rewrapped if it has only one speaker.

    With `remove_dash`, a single speaker's line loses its dash.
    """
    # Imported lazily, because importing numpy would delay the editor's startup.
    from subtool.captions.lines import break_lines

    if turn_offsets := dialogue.find_turn_offsets(cue.text, cue.words):
        text = dialogue.format_turns(cue.text, turn_offsets, rules)
    else:
        text = dialogue.remove_leading_dash(cue.text) if remove_dash else cue.text
        text = break_lines(join_lines(text or cue.text), resolve_language(document), rules)
    if cue.words and text.split() != cue.text.split():
        cue = replace(cue, words=retime_tokens(cue.words, [split_word_texts(text)])[0])
    return replace(cue, text=text)


def _list_split_offsets(text: str) -> list[int]:
    if split_offsets := find_token_starts(text)[1:]:
        return split_offsets
    raise EditError("Cannot split a cue that has only one word")


def find_split_offset(text: str, language: str) -> int:
    """Return the best character offset at which to split `text`, by the layout's break costs.

    A speaker change is preferred, then a sentence end, then a cheap break near the middle.
    """
    # Imported lazily, because importing numpy would delay the editor's startup.
    from subtool.captions.breaks import CLAUSE_BREAK_COST, analyze_text
    from subtool.captions.lines import IMBALANCE_COST

    split_offsets = _list_split_offsets(text)
    break_costs = analyze_text(split_tokens(text), language).break_costs[1:-1]
    costs = dict(zip(split_offsets, break_costs, strict=True))

    def get_offset_sort_key(offset: int) -> tuple[float, float]:
        weight = LINE_BREAK_SPLIT_WEIGHT if text[offset] == "\n" else 1
        cost, imbalance = costs[offset], 2 * offset / len(text) - 1
        return min(cost, CLAUSE_BREAK_COST), weight * cost + IMBALANCE_COST * imbalance**2

    return min(split_offsets, key=get_offset_sort_key)


def find_offset_at_time(cue: Cue, time_ms: int) -> int:
    """Return the character offset in `cue.text` of the word boundary nearest to `time_ms`."""
    split_offsets = _list_split_offsets(cue.text)
    words = retime_tokens(get_timed_words(cue), [[token] for token in split_tokens(cue.text)])
    times = [(before[-1].end + after[0].start) // 2 for before, after in pairwise(words)]
    return split_offsets[min(range(len(times)), key=lambda index: abs(times[index] - time_ms))]


@confine_to_layer
def split_cue(document: Document, index: int, offset: int, rules: Layout) -> Document:
    """Split the cue at `index` at the word boundary nearest to the character `offset`."""
    cue = document.cues[index]
    split_offset = min(_list_split_offsets(cue.text), key=lambda other: abs(other - offset))
    texts = [cue.text[:split_offset].strip(), cue.text[split_offset:].strip()]
    return _divide_cues(document, index, index + 1, texts, rules)


@confine_to_layer
def merge_cues(document: Document, index: int, rules: Layout, cue_count: int = 2) -> Document:
    """Merge cue `index` with the following cues of its layer, `cue_count` cues in all."""
    if cue_count > MAX_MERGED_CUES:
        raise EditError(f"Cannot merge {cue_count:,} cues; the limit is {MAX_MERGED_CUES}")
    for _ in range(cue_count - 1):
        document = _merge_cue_pair(document, index, rules)
    return document


def _merge_cue_pair(document: Document, index: int, rules: Layout) -> Document:
    first, second = _get_cue_pair(document, index)
    has_word_times = first.words or second.words
    merged = replace(
        first,
        end=max(first.end, second.end),
        text=_concatenate_texts(first.text, second.text),
        words=(*get_timed_words(first), *get_timed_words(second)) if has_word_times else (),
        checked=first.checked and second.checked,
        comment=join_comments([first, second]),
    )
    merged = _format_cue(dialogue.mark_dashed_words(merged), document, rules)
    new_cues = transfer_italics(document.cues[index : index + 2], [merged])
    new_cues = distribute_transcript_span([first, second], new_cues)
    return splice_cues(document, index, index + 2, new_cues, lock_layout=True)


@confine_to_layer
def move_word_to_next_cue(document: Document, index: int, rules: Layout) -> Document:
    """Move the last word of cue `index` to the next cue; merge the cues if no word remains."""
    first, second = _get_cue_pair(document, index)
    if not (split_offset := find_token_starts(first.text)[-1]):
        return merge_cues(document, index, rules)
    texts = [first.text[:split_offset], _concatenate_texts(first.text[split_offset:], second.text)]
    return _divide_cues(document, index, index + 2, texts, rules)


@confine_to_layer
def move_word_from_next_cue(document: Document, index: int, rules: Layout) -> Document:
    """Move the next cue's first word to cue `index`; merge the cues if no word remains."""
    first, second = _get_cue_pair(document, index)
    if len(starts := find_token_starts(second.text)) == 1:
        return merge_cues(document, index, rules)
    texts = [_concatenate_texts(first.text, second.text[: starts[1]]), second.text[starts[1] :]]
    return _divide_cues(document, index, index + 2, texts, rules)


def _concatenate_texts(first: str, second: str) -> str:
    """Join `first` and `second` on one line, or with a newline if `second` starts with a dash.

    Line breaks inside each text are kept, because they may separate speakers.
    """
    *lines_before, last_line = first.strip().split("\n")
    first_line, *lines_after = second.strip().split("\n")
    if last_line and dialogue.has_leading_dash(first_line):
        return f"{first.strip()}\n{second.strip()}"
    return "\n".join([*lines_before, join_lines(last_line, first_line), *lines_after])


def _get_cue_pair(document: Document, index: int) -> tuple[Cue, Cue]:
    """Return the cues at `index` and `index + 1`, ready for their texts to be concatenated."""
    if not 0 <= index < len(document.cues) - 1:
        raise EditError(f"There is no {'previous' if index < 0 else 'next'} cue")
    first, second = document.cues[index : index + 2]
    if (turn_starts := dialogue.get_turn_starts(second.words)) and 0 not in turn_starts:
        # The dashed first line continues the turn that ends `first`.
        second = replace(second, text=dialogue.remove_leading_dash(second.text))
    return first, second


def _divide_cues(
    document: Document, index: int, stop: int, texts: list[str], rules: Layout
) -> Document:
    """Replace `document.cues[index:stop]` with one cue for each of the two `texts`."""
    old_cues = document.cues[index:stop]
    words = [word for cue in old_cues for word in get_timed_words(dialogue.mark_dashed_words(cue))]
    parts = retime_tokens(words, [split_word_texts(text) for text in texts])
    spans = compute_divided_spans(document, slice(index, stop), parts, rules)
    has_word_times = any(cue.words for cue in old_cues)
    new_cues = []
    sources = old_cues[0], old_cues[-1]
    for source, text, part, (start, end) in zip(sources, texts, parts, spans, strict=True):
        cue = replace(source, start=start, end=end, text=text.strip(), checked=False)
        cue = replace(cue, words=part if has_word_times else ())
        # A lone dash that its cue had before is the style of the file, and stays.
        has_own_dash = dialogue.has_leading_dash(source.text) and not SECOND_SPEAKER.search(
            source.text
        )
        new_cues.append(_format_cue(cue, document, rules, remove_dash=not has_own_dash))
    if len(old_cues) == 1:
        new_cues[1] = replace(new_cues[1], comment="")
    new_cues = distribute_transcript_span(old_cues, transfer_italics(old_cues, new_cues))
    return splice_cues(document, index, stop, new_cues, lock_layout=True)
