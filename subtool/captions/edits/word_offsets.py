"""Where a cue's timed words are in its text, which may have dashes or uncommitted typing."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate

from subtool.captions.words import diff_tokens, normalize_token
from subtool.document import TextRange, Word
from subtool.text_segmentation import split_tokens


@lru_cache(maxsize=512)  # the cue list requests every visible row on each redraw
def locate_words(text: str, words: tuple[Word, ...]) -> Mapping[int, TextRange]:
    """Return the range in `text` of each of `words` by index, without surrounding punctuation.

    A word that `text` no longer contains is omitted.
    """
    tokens_by_word = [split_tokens(word.text) for word in words]
    word_indices = [index for index, tokens in enumerate(tokens_by_word) for _ in tokens]
    word_tokens = [token for tokens in tokens_by_word for token in tokens]
    text_tokens = split_tokens(text)
    offsets = list(accumulate(map(len, text_tokens), initial=0))
    matches = defaultdict[int, list[int]](list)
    for word_token_index, text_token_index in _match_tokens(word_tokens, text_tokens):
        matches[word_indices[word_token_index]].append(text_token_index)
    return {
        index: trim_punctuation(text, (offsets[matched[0]], offsets[matched[-1] + 1]))
        for index, matched in matches.items()
        if len(matched) == len(tokens_by_word[index]) == matched[-1] - matched[0] + 1
    }


def locate_selected_words(
    text: str, words: tuple[Word, ...], indices: Sequence[int]
) -> dict[int, TextRange]:
    """Return `locate_words(text, words)` for only `indices`, without a diff if that is empty."""
    ranges = locate_words(text, words) if indices else {}
    return {index: ranges[index] for index in indices if index in ranges}


def _match_tokens(old: list[str], new: list[str]) -> Sequence[tuple[int, int]]:
    """Return (index in `old`, index in `new`) for each token that both lists have."""
    if list(map(normalize_token, old)) == list(map(normalize_token, new)):
        return [(index, index) for index in range(len(old))]
    return [
        (old_index, start + old_index - old_start)
        for opcode, old_start, old_stop, start, _ in diff_tokens(old, new)
        if opcode == "equal"
        for old_index in range(old_start, old_stop)
    ]


def trim_punctuation(text: str, text_range: TextRange) -> TextRange:
    """Return `text_range` narrowed to its first and last letter, digit or combining mark."""
    offsets = [
        index for index in range(*text_range) if unicodedata.category(text[index])[0] in "LNM"
    ]
    return (offsets[0], offsets[-1] + 1) if offsets else text_range


def find_word_at_offset(text: str, words: tuple[Word, ...], offset: int) -> int | None:
    """Return the index of the word nearest to the character `offset`; None if `text` has none."""
    ranges = locate_words(text, words)

    def get_distance(index: int) -> tuple[int, bool]:
        start, end = ranges[index]
        return max(start - offset, offset - end, 0), offset >= end

    return min(ranges, key=get_distance, default=None)
