"""Alternatives for words, from the hypotheses that the decoder's search abandoned."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from subtool.speech.text import Segment, UntimedWord, join_texts, normalize_text, parse_segments
from subtool.whisper.decoding import DecodeResult
from subtool.whisper.search_tree import Branch
from subtool.whisper.tokenizer import Tokenizer

MAX_ALTERNATIVE_COUNT = 4
MAX_ALTERNATIVE_WORDS = 3  # that replace one word
MAX_EXTRA_WORDS = 2  # compared beyond a branch's word count, in case it omits words; guess
MIN_LENGTH_RATIO = 0.7  # between words that are paired only by position; guess
OUTER_PUNCTUATION = re.compile(r"""^[\s"¿¡«„“‘「『《-]+|[\s"”»」』》.,;:?!…。、，！？：؟،।]+$""")


def add_alternatives(
    segments: Sequence[Segment], decoded: DecodeResult, tokenizer: Tokenizer
) -> list[Segment]:
    """Return `segments`, parsed from `decoded`, with each word's competitors filled in."""
    words = [word for segment in segments for word in segment.words]
    token_indices = [word.token_index for word in words]
    rival_probs = defaultdict[int, float](float)  # both are keyed by `token_index`
    alternatives = defaultdict[int, dict[str, str]](dict)
    for branch in sorted(decoded.branches, key=lambda branch: -branch.logprob_ratio):
        # Start a word early, because the branch may extend that word.
        first = max(bisect_right(token_indices, branch.start - 1) - 1, 0)
        for word, text in _compare_branch(words[first:], branch, decoded, tokenizer):
            prob = math.exp(min(branch.logprob_ratio, 0))
            rival_probs[word.token_index] = max(rival_probs[word.token_index], prob)
            if text := OUTER_PUNCTUATION.sub("", text):
                alternatives[word.token_index].setdefault(normalize_text(text), text)

    def complete_word(word: UntimedWord) -> UntimedWord:
        texts = tuple(alternatives[word.token_index].values())[:MAX_ALTERNATIVE_COUNT]
        return word._replace(alternatives=texts, rival_prob=rival_probs[word.token_index])

    return [each._replace(words=list(map(complete_word, each.words))) for each in segments]


def _compare_branch(
    words: Sequence[UntimedWord], branch: Branch, decoded: DecodeResult, tokenizer: Tokenizer
) -> Iterator[tuple[UntimedWord, str]]:
    """Yield (word, replacement) for the `words` that differ in `branch` by more than punctuation.

    The replacement is empty if it may be incomplete, or does not correspond to that word alone.
    """
    if not words:
        return
    tokens = [*decoded.tokens[words[0].token_index : branch.start], *branch.tokens]
    segments = parse_segments(DecodeResult(tokens, [0.0] * len(tokens)), tokenizer)
    if not (rivals := [word for segment in segments for word in segment.words]):
        return
    words = words[: len(rivals) + MAX_EXTRA_WORDS]
    keys, rival_keys = ([normalize_text(word.text) for word in each] for each in (words, rivals))
    complete_count = len(rivals) - bool(normalize_text(rivals[-1].text[-1]))
    matcher = SequenceMatcher(None, keys, rival_keys, autojunk=False)
    for opcode, start, stop, rival_start, rival_stop in matcher.get_opcodes():
        rival_count = rival_stop - rival_start
        if is_branch_end := rival_stop == len(rivals):  # so later words are not disputed
            stop = min(stop, start + rival_count)
            if rival_count and "".join(keys[start:]).startswith("".join(rival_keys[rival_start:])):
                continue
        if opcode == "equal" or (is_branch_end and not rival_count):
            continue
        if stop - start == 1 and not is_branch_end and rival_count <= MAX_ALTERNATIVE_WORDS:
            yield words[start], join_texts(rivals[rival_start:rival_stop])
            continue
        for index in range(start, stop) or [min(start, len(words) - 1)]:
            rival_index = rival_start + index - start
            is_paired = stop - start == rival_count and rival_index < complete_count
            is_usable = is_paired and _has_similar_length(keys[index], rival_keys[rival_index])
            yield words[index], rivals[rival_index].text if is_usable else ""


def _has_similar_length(first: str, second: str) -> bool:
    shorter, longer = sorted([len(first), len(second)])
    return shorter >= MIN_LENGTH_RATIO * longer
