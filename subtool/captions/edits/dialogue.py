"""Keep a cue's dialogue dashes and its words' `is_turn_start` consistent.

A turn offset is the start, as `find_token_starts` gives it, of a new speaker's first token.
"""

import re
from bisect import bisect_right
from collections.abc import Collection, Sequence
from itertools import pairwise

from msgspec.structs import replace

from subtool.captions.edits.word_offsets import locate_words
from subtool.document import Cue, Word
from subtool.preset.schema import Layout
from subtool.text_segmentation import (
    SECOND_SPEAKER,
    find_token_starts,
    join_lines,
    split_speaker_texts,
)

_DASH = re.compile(r"^[-–—]\s*", re.MULTILINE)


def has_leading_dash(text: str) -> bool:
    return bool(_DASH.match(text))


def remove_dashes(text: str) -> str:
    return _DASH.sub("", text)


def remove_leading_dash(text: str) -> str:
    return _DASH.sub("", text, count=1) if has_leading_dash(text) else text


def map_word_offsets(text: str, words: tuple[Word, ...]) -> dict[int, int]:
    """Return the index in `words` of each word, by the offset of its first token in `text`."""
    token_starts = find_token_starts(text)
    return {
        token_starts[bisect_right(token_starts, start) - 1]: index
        for index, (start, _) in locate_words(text, words).items()
    }


def find_dash_offsets(text: str) -> set[int]:
    """Return the turn offset of each line of `text`, after the first, that starts with a dash."""
    if len(split_speaker_texts(text)) < 2:  # no such dash, or a minus sign
        return set()
    offsets = {match.start() for match in SECOND_SPEAKER.finditer(text)}
    return offsets.intersection(find_token_starts(text))


def find_turn_offsets(text: str, words: tuple[Word, ...]) -> list[int]:
    """Return the sorted offsets of the speaker changes inside `text`, from dashes and `words`."""
    offsets = find_dash_offsets(text)
    if any(word.is_turn_start for word in words[1:]):
        word_indices = map_word_offsets(text, words)
        offsets |= {offset for offset, index in word_indices.items() if words[index].is_turn_start}
    return sorted(offsets - {0})


def format_turns(text: str, turn_offsets: Sequence[int], rules: Layout) -> str:
    """Return `text` with one dashed line per turn. A dash that it already has sets the style."""
    existing_dash = _DASH.search(text)
    dash = existing_dash[0] if existing_dash else rules.dash
    bounds = pairwise([0, *turn_offsets, len(text)])
    first, *others = (join_lines(remove_dashes(text[start:end].strip())) for start, end in bounds)
    has_first_dash = rules.dash_on_first_line or has_leading_dash(text)
    return "\n".join([dash * has_first_dash + first, *(dash + line for line in others)])


def set_turn_starts(words: Sequence[Word], indices: Collection[int]) -> tuple[Word, ...]:
    """Return `words` with `is_turn_start` set at exactly `indices`."""
    return tuple(replace(word, is_turn_start=index in indices) for index, word in enumerate(words))


def get_turn_starts(words: Sequence[Word]) -> set[int]:
    return {index for index, word in enumerate(words) if word.is_turn_start}


def _find_dashed_words(cue: Cue) -> set[int]:
    """Return the indices of the words of `cue` that follow a second speaker's dash."""
    if not (offsets := find_dash_offsets(cue.text)):
        return set()
    word_indices = map_word_offsets(cue.text, cue.words)
    return {word_indices[offset] for offset in offsets if offset in word_indices}


def mark_dashed_words(cue: Cue) -> Cue:
    """Return `cue` with `is_turn_start` also set on each word after a second speaker's dash."""
    indices = get_turn_starts(cue.words) | _find_dashed_words(cue)
    return replace(cue, words=set_turn_starts(cue.words, indices))


def transfer_turn_starts(old_cue: Cue, cue: Cue) -> Cue:
    """Return `cue`, a rewording of `old_cue`, with its speaker changes on the new words.

    A typed dash adds a change and a deleted dash removes one. The others keep their times.
    """
    indices, old_dashed = _find_dashed_words(cue), _find_dashed_words(old_cue)
    for old_index in get_turn_starts(old_cue.words) - old_dashed:
        turn_start = old_cue.words[old_index].start
        candidates = (
            (abs(word.start - turn_start), not word.is_turn_start, index)
            for index, word in enumerate(cue.words)
            if word.end > turn_start or (word.is_turn_start and word.start == turn_start)
        )
        if not old_index:
            indices.add(0)
        elif nearest := min(candidates, default=None):
            indices.add(nearest[-1])
    return replace(cue, words=set_turn_starts(cue.words, indices))
