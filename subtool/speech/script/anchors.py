"""Anchors: the script words that match the transcript, with their timestamps from it."""

import unicodedata
from collections.abc import Sequence
from itertools import filterfalse, groupby, pairwise
from typing import NamedTuple

import numpy as np

from subtool.document import Span, Word
from subtool.speech.script.matching import encode_code_points, get_word_offsets, match_characters
from subtool.speech.script_parser import ScriptWord
from subtool.speech.text import normalize_text
from subtool.text_segmentation import UNSPACED_LETTER

MIN_WORD_MATCH_FRACTION = 0.5  # of a word's characters, exclusive; guess
# A section keeps its anchors if it reaches either threshold, by `count_normalized_bytes`.
MIN_SECTION_MATCH_FRACTION = 0.45  # random matches reach up to 1/3
MIN_ANCHORED_RUN_BYTES = 18  # guess
DIGIT_LENGTH_BYTES = 5  # "1851" takes as long to say as 20 letters


class Anchor(NamedTuple):
    span: Span
    is_exact: bool  # the match starts and ends at word boundaries of the transcript
    language: str


def count_normalized_bytes(text: str) -> int:
    """Return the UTF-8 size of the letters and digits in `text`, as a proxy for speaking time.

    A digit counts as DIGIT_LENGTH_BYTES, and the minimum is 1. Bytes suit any language, because
    writing systems that need fewer characters use more bytes for each.
    """
    lengths = (DIGIT_LENGTH_BYTES if c.isdigit() else len(c.encode()) for c in normalize_text(text))
    return sum(lengths) or 1


def normalize_for_matching(texts: Sequence[str]) -> list[str]:
    """Return `texts` case-folded, without spaces, punctuation or accents; Chinese as Simplified."""
    decomposed = (normalize_text(unicodedata.normalize("NFKD", text)) for text in texts)
    normalized = ["".join(filterfalse(unicodedata.combining, text)) for text in decomposed]
    if not any(map(UNSPACED_LETTER.search, normalized)):
        return normalized
    from opencc import OpenCC

    characters = list(set("".join(normalized)))
    simplified = OpenCC("t2s").convert("\n".join(characters)).split("\n")
    table = str.maketrans(dict(zip(characters, simplified, strict=True)))
    return [text.translate(table) for text in normalized]


def find_sections(script: Sequence[ScriptWord]) -> list[range]:
    """Return the word index range of each sentence, line, speaker label or stage direction."""
    starts = [index for index, word in enumerate(script) if word.is_section_start]
    return [range(*bounds) for bounds in pairwise([*starts, len(script)])]


def find_anchors(script: Sequence[ScriptWord], transcript: Sequence[Word]) -> list[Anchor | None]:
    """Return, for each word of `script`, the time span of its match in `transcript`, or None.

    Matches in a mostly unmatched sentence or line are discarded as coincidental.
    """
    anchors = _match_words(script, transcript)
    for section in find_sections(script):
        runs = [
            (is_anchored, sum(count_normalized_bytes(script[index].text) for index in run))
            for is_anchored, run in groupby(section, key=lambda index: anchors[index] is not None)
        ]
        anchored_lengths = [length for is_anchored, length in runs if is_anchored]
        anchored_fraction = sum(anchored_lengths) / sum(length for _, length in runs)
        has_long_run = any(length >= MIN_ANCHORED_RUN_BYTES for length in anchored_lengths)
        if anchored_fraction < MIN_SECTION_MATCH_FRACTION and not has_long_run:
            anchors[section.start : section.stop] = [None] * len(section)
    return anchors


def _match_words(script: Sequence[ScriptWord], transcript: Sequence[Word]) -> list[Anchor | None]:
    """Return each `script` word's Anchor, or None unless most characters match `transcript`."""
    script_texts = normalize_for_matching([word.text for word in script])
    transcript_texts = normalize_for_matching([word.text for word in transcript])
    is_section_start = [word.is_section_start for word in script]
    alignment = match_characters(script_texts, transcript_texts, is_section_start)
    aligned_codes = np.append(encode_code_points(transcript_texts), -1)[alignment]
    is_equal = (aligned_codes == encode_code_points(script_texts)).tolist()
    word_indices = [index for index, text in enumerate(transcript_texts) for _ in text]
    word_offsets, aligned_offsets = get_word_offsets(transcript_texts).tolist(), alignment.tolist()

    def interpolate_time(word_index: int, offset: int) -> int:
        word, character_count = transcript[word_index], len(transcript_texts[word_index])
        offset_in_word = offset - word_offsets[word_index]
        return word.start + (word.end - word.start) * offset_in_word // character_count

    anchors: list[Anchor | None] = [None] * len(script)
    for index, (low, high) in enumerate(pairwise(get_word_offsets(script_texts).tolist())):
        offsets = [offset for offset in aligned_offsets[low:high] if offset >= 0]
        is_match = offsets and sum(is_equal[low:high]) > MIN_WORD_MATCH_FRACTION * (high - low)
        if is_match and offsets[-1] - offsets[0] < 2 * (high - low):
            start, end = offsets[0], offsets[-1] + 1
            first, last = word_indices[start], word_indices[end - 1]
            is_whole_words = (start, end) == (word_offsets[first], word_offsets[last + 1])
            is_exact = is_whole_words and len(offsets) >= high - low - 1
            span = interpolate_time(first, start), interpolate_time(last, end)
            anchors[index] = Anchor(span, is_exact, transcript[first].language)
    return anchors
