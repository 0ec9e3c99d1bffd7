"""Word times: interpolation, retiming after an edit, and the transcript spans of cues."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, count, groupby, pairwise

from msgspec.structs import replace

from subtool.captions.text_metrics import measure_width
from subtool.document import Cue, Flag, Span, Word
from subtool.spans import divide_span_by_weights, get_hull, get_midpoint
from subtool.text_segmentation import UNSPACED_SCRIPTS, is_sentence_end, split_tokens

MAX_CHARACTER_DURATION_MS = 200  # limit for interpolated word times; guess
# A longer word is split where possible, because it may be a phrase wider than a line. Guess.
MAX_UNSPLIT_WORD_CHARACTERS = 8

WordKey = tuple[int, int, str]

_LETTERS = rf"[^\s{UNSPACED_SCRIPTS}—]+"
_WORD = rf"{_LETTERS}(?:[\u00a0\u202f]{_LETTERS})*"  # may contain no-break spaces
_COMBINING_MARKS = "\u0e31\u0e33-\u0e3a\u0e47-\u0e4e\u3099\u309a\ufe00-\ufe0f"
_TOKEN = re.compile(rf"\s*(?:[{UNSPACED_SCRIPTS}][{_COMBINING_MARKS}]*|{_WORD}—*|—+(?:{_WORD})?)")
_SPLITTABLE = re.compile(rf"[{UNSPACED_SCRIPTS}]|\S[ \n—]+\w")
_UNSPACED_LINE_BREAK = re.compile(rf"(?<=[{UNSPACED_SCRIPTS}])\n(?=[{UNSPACED_SCRIPTS}])")


def normalize_words(words: Iterable[Word]) -> tuple[Word, ...]:
    """Drop blank `words`, split long phrases, and move each trailing space to the next word."""
    normalized, pending_space = [], ""
    for word in words:
        text = pending_space + word.text
        stripped = text.rstrip()
        pending_space = text[len(stripped) :][:1]
        if len(stripped) > MAX_UNSPLIT_WORD_CHARACTERS and _SPLITTABLE.search(stripped):
            normalized += interpolate_word_times(stripped, (word.start, word.end), word)
        elif stripped:
            normalized.append(word if stripped == word.text else replace(word, text=stripped))
    return tuple(normalized)


def interpolate_word_times(text: str, span: Span, template: Word | None = None) -> list[Word]:
    """Split `text` into words (characters if unspaced) and divide `span` among them by width.

    The words copy their probability and language from `template`, if given, and the first word
    its `is_turn_start`.
    """
    tokens = _TOKEN.findall(_UNSPACED_LINE_BREAK.sub("", text))
    offsets = [0, *accumulate(measure_width(token, "und") for token in tokens)]
    start, end = span[0], max(span)
    ms_per_character = min((end - start) / max(offsets[-1], 1), MAX_CHARACTER_DURATION_MS)
    times = [start + round(offset * ms_per_character) for offset in offsets[:-1]] + [end]
    words = [Word(token, times[index], times[index + 1]) for index, token in enumerate(tokens)]
    return _copy_word_fields(template, words) if template else words


def _copy_word_fields(source: Word, pieces: Sequence[Word]) -> list[Word]:
    """Return `source` divided into words with the texts and times of `pieces`.

    Only the first can start a turn. The alternatives are for the whole word, so a split drops them.
    """
    return [
        replace(
            source,
            text=piece.text,
            start=piece.start,
            end=piece.end,
            is_turn_start=source.is_turn_start and index == 0,
            alternatives=source.alternatives if len(pieces) == 1 else (),
        )
        for index, piece in enumerate(pieces)
    ]


def interpolate_token_times(texts: Sequence[str], span: Span) -> list[Word]:
    spans = divide_span_by_weights(span, (len(text.strip()) or 1 for text in texts))
    return [Word(text, *word_span) for text, word_span in zip(texts, spans, strict=True)]


def get_timed_words(cue: Cue) -> Sequence[Word]:
    span = cue.start, max(cue.start, cue.end)
    return cue.words or interpolate_token_times(split_tokens(cue.text), span)


def split_word(word: Word) -> list[Word]:
    """Split `word` at spaces and between CJK or Thai characters, interpolating the times."""
    tokens = interpolate_token_times(split_tokens(word.text), (word.start, word.end))
    return _copy_word_fields(word, tokens)


def omit_word(omitted: Word, following: Word) -> Word:
    """Return `following` with the leading space and `is_turn_start` of the `omitted` word."""
    needs_space = omitted.text[:1].isspace() and not following.text[0].isspace()
    return replace(
        following,
        text=" " * needs_space + following.text,
        is_turn_start=omitted.is_turn_start or following.is_turn_start,
    )


def get_word_key(word: Word) -> WordKey:
    """Return a key that a transcript word shares with its copy in a cue.

    Layout may change the copy's punctuation, capitals and `is_turn_start`.
    """
    return word.start, word.end, normalize_token(word.text)


def retime_tokens(old_words: Sequence[Word], parts: Sequence[list[str]]) -> list[tuple[Word, ...]]:
    """Return timed words for each list of strings in `parts`, the edited text of `old_words`.

    Unchanged tokens keep their times from `old_words`; new ones get interpolated times. If the
    first word of a turn is retyped or deleted, the token that takes its position starts the turn.
    """
    old_tokens = [
        (token, index) for index, word in enumerate(old_words) for token in split_word(word)
    ]
    timed_tokens = _align_tokens(old_tokens, [token for part in parts for token in part])
    bounds = pairwise(accumulate(map(len, parts), initial=0))
    return [_merge_tokens(timed_tokens[start:stop], old_words) for start, stop in bounds]


def _align_tokens(
    old_tokens: list[tuple[Word, int]], new_tokens: list[str]
) -> list[tuple[Word, int]]:
    """Return each of `new_tokens` as a timed word, paired with the index of its source word.

    A token without a source word gets a unique negative index.
    """
    old_words = [word for word, _ in old_tokens]
    opcodes = diff_tokens([word.text for word in old_words], new_tokens)
    timed_tokens: list[tuple[Word, int]] = []
    turn_indices = set[int]()
    for opcode, old_start, old_stop, start, stop in opcodes:
        texts = new_tokens[start:stop]
        turn_indices.update(
            _map_turn_index(index, (old_start, old_stop), new_tokens, (start, stop))
            for index in range(old_start, old_stop)
            if old_words[index].is_turn_start
        )
        if opcode == "equal":
            pairs = zip(old_tokens[old_start:old_stop], texts, strict=True)
            timed_tokens += ((replace(word, text=text), index) for (word, index), text in pairs)
        else:
            span = _get_replacement_span(old_words, old_start, old_stop)
            timed_tokens += zip(interpolate_token_times(texts, span), count(-1 - start, -1))
    # Words that are typed before the first word of a turn, after a sentence end, join that turn.
    for opcode, _, _, start, stop in opcodes:
        if opcode == "insert" and stop in turn_indices:
            turn_indices.remove(stop)
            turn_indices.add(_find_sentence_start(new_tokens, start, stop, default=stop))
    return [
        (replace(word, is_turn_start=position in turn_indices), index)
        for position, (word, index) in enumerate(timed_tokens)
    ]


def _map_turn_index(
    index: int,
    old_range: tuple[int, int],
    new_tokens: list[str],
    new_range: tuple[int, int],
) -> int:
    """Return the index in `new_tokens` of the turn that starts at old token `index`.

    The tokens in `new_range` replace the old tokens in `old_range`, which contains `index`.
    """
    (old_start, old_stop), (start, stop) = old_range, new_range
    if index == old_start or old_stop - old_start == stop - start:
        return start + index - old_start
    nearest_index = min(start + index - old_start, max(stop - 1, start + 1), stop)
    return _find_sentence_start(new_tokens, start + 1, stop, default=nearest_index)


def _find_sentence_start(tokens: list[str], start: int, stop: int, default: int) -> int:
    """Return the last index from `start` to `stop`, inclusive, that starts a sentence."""
    indices = range(stop, start - 1, -1)
    return next((i for i in indices if i == 0 or is_sentence_end(tokens[i - 1])), default)


def diff_tokens(old: list[str], new: list[str]) -> Sequence[tuple[str, int, int, int, int]]:
    """Return the difflib opcodes that turn `old` into `new`, ignoring case and punctuation."""
    old, new = list(map(normalize_token, old)), list(map(normalize_token, new))
    return SequenceMatcher(None, old, new, autojunk=False).get_opcodes()


def _get_replacement_span(old_words: Sequence[Word], start: int, stop: int) -> Span:
    """Return the span of `old_words[start:stop]`; if none, the pause before word `start`."""
    if start < stop:
        return old_words[start].start, max(old_words[start].start, old_words[stop - 1].end)
    next_start = old_words[start].start if start < len(old_words) else old_words[-1].end
    return min(old_words[start - 1].end, next_start) if start else next_start, next_start


def normalize_token(token: str) -> str:
    return "".join(filter(str.isalnum, token)).casefold()


def _merge_tokens(
    timed_tokens: list[tuple[Word, int]], old_words: Sequence[Word]
) -> tuple[Word, ...]:
    """Return words made by joining adjacent (token, index in `old_words`) pairs of equal index.

    A word that is whole again regains its alternatives.
    """
    words = []
    for index, pairs in groupby(timed_tokens, key=lambda pair: pair[1]):
        run = [word for word, _ in pairs]
        text = "".join(word.text for word in run)
        is_whole = index >= 0 and normalize_token(text) == normalize_token(old_words[index].text)
        alternatives = old_words[index].alternatives if is_whole else ()
        words.append(replace(run[0], text=text, end=run[-1].end, alternatives=alternatives))
    return tuple(words)


def shift_item[Timed: (Word, Cue, Flag)](item: Timed, offset_ms: int) -> Timed:
    """Return `item` moved by `offset_ms`, but not before time 0. A cue's words move with it."""
    item = replace(item, start=max(item.start + offset_ms, 0), end=max(item.end + offset_ms, 0))
    if isinstance(item, Cue):
        return replace(item, words=tuple(shift_item(word, offset_ms) for word in item.words))
    return item


def get_word_span(word: Word) -> Span:
    """Return the span of `word`, extended to 1 ms if it is empty so that it has a midpoint."""
    return word.start, max(word.end, get_midpoint(word) + 1)


def get_transcript_span(cue: Cue) -> Span:
    """Return the time span (ms) of the transcript words that `cue` shows or replaces."""
    return cue.transcript_span or get_hull(
        [*map(get_word_span, cue.words)] or [(cue.start, cue.end)]
    )


def estimate_cue_shift_ms(cue: Cue) -> int:
    """Return how many ms the words of `cue` were moved from their times in the transcript."""
    start, end = get_transcript_span(cue)
    if not cue.words or (start <= cue.words[0].start <= end and cue.words[-1].end <= end):
        return 0
    return cue.words[0].start - start
