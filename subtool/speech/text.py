"""Conversion of decoded tokens into segments of whole words."""

import codecs
import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from subtool.text_segmentation import UNSPACED_LETTER
from subtool.whisper.decoding import DecodeResult
from subtool.whisper.tokenizer import TIMESTAMP_MS, Tokenizer

OPENING_PUNCTUATION = "¿¡«„“‘([「『《"
FULL_WIDTH_CLOSING_PUNCTUATION = "。、，！？：」』》"
# Thai and Lao vowels that Unicode classifies as letters, but that cannot be separated from
# their consonant. A leading vowel precedes the consonant, and a trailing vowel follows it.
LEADING_VOWELS = "เแโใไເແໂໃໄ"
TRAILING_VOWELS = "ะาำະາຳ"
UNPRINTABLE_CHARACTER = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufffd]")


class UntimedWord(NamedTuple):
    """A word without timestamps. `text` includes its leading space and its punctuation."""

    text: str
    probability: float = 1.0  # the mean over its subwords
    logprobs: tuple[float, ...] = ()  # of its tokens, except punctuation
    token_index: int = 0  # of its first token, in the decoded sequence
    alternatives: tuple[str, ...] = ()
    rival_prob: float = 0.0  # of the best hypothesis without this word, relative to the chosen one


class Segment(NamedTuple):
    """The words between two timestamp tokens.

    Times are in ms from the window's start. `end` is None if there is no closing timestamp.
    """

    start: int
    end: int | None
    words: list[UntimedWord]


@lru_cache(maxsize=65_536)
def normalize_text(text: str) -> str:
    """Return `text` case-folded and reduced to letters, digits and combining marks."""
    return "".join(c for c in text.casefold() if unicodedata.category(c)[0] in "LNM")


def ends_clause(text: str) -> bool:
    """Return whether `text` ends in punctuation."""
    return unicodedata.category(text[-1]).startswith("P")


def join_texts(items: Iterable[Any]) -> str:
    return "".join(item.text for item in items)


def parse_segments(decoded: DecodeResult, tokenizer: Tokenizer) -> list[Segment]:
    """Split `decoded` at timestamp tokens, and return the segments that contain words."""
    segments, start_ms, subwords = [], 0, list[UntimedWord]()
    utf8_decoder, logprobs = codecs.getincrementaldecoder("utf-8")("ignore"), []
    for index, (token, logprob) in enumerate(zip(decoded.tokens, decoded.logprobs, strict=True)):
        if token < tokenizer.end_of_text:
            logprobs.append(logprob)
            text = utf8_decoder.decode(tokenizer.get_token_bytes(token))
            if text := UNPRINTABLE_CHARACTER.sub("", text):
                prob, first_index = (
                    math.exp(sum(logprobs) / len(logprobs)),
                    index + 1 - len(logprobs),
                )
                subwords.append(UntimedWord(text, prob, tuple(logprobs), first_index))
                logprobs = []
        elif token >= tokenizer.first_timestamp:
            time_ms = (token - tokenizer.first_timestamp) * TIMESTAMP_MS
            segments.append(Segment(start_ms, time_ms, join_subwords(subwords)))
            start_ms, subwords = time_ms, []
    segments.append(Segment(start_ms, None, join_subwords(subwords)))
    return [segment for segment in segments if segment.words]


def join_subwords(subwords: Iterable[UntimedWord]) -> list[UntimedWord]:
    """Join `subwords` into words, attaching punctuation to the previous or the next word.

    A word's probability is the mean over its subwords, excluding punctuation.
    """
    groups: list[list[UntimedWord]] = []
    for subword in subwords:
        if groups and not _is_word_start(groups[-1][-1].text, subword.text):
            groups[-1].append(subword)
        else:
            groups.append([subword])
    words: list[UntimedWord] = []
    pending_prefix = ""
    for group in groups:
        text = pending_prefix + join_texts(group)
        if spelled := [subword for subword in group if normalize_text(subword.text)]:
            prob = sum(subword.probability for subword in spelled) / len(spelled)
            logprobs = tuple(logprob for subword in spelled for logprob in subword.logprobs)
            words.append(UntimedWord(text, prob, logprobs, group[0].token_index))
            pending_prefix = ""
        elif words and not pending_prefix and text.strip()[:1] not in OPENING_PUNCTUATION + '-"':
            words[-1] = words[-1]._replace(text=words[-1].text + text)
        else:
            pending_prefix = text
    if words and pending_prefix:
        words[-1] = words[-1]._replace(text=words[-1].text + pending_prefix)
    return [word._replace(text=re.sub(r"\s+", " ", word.text.rstrip())) for word in words]


def _is_word_start(previous_subword: str, subword: str) -> bool:
    first, last = subword[0], previous_subword[-1]
    if first.isspace() or first in "「『《":
        return not last.isspace()
    if last in OPENING_PUNCTUATION + LEADING_VOWELS or last.isspace() or first in TRAILING_VOWELS:
        return False
    follows_unspaced = bool(UNSPACED_LETTER.match(last)) or last in FULL_WIDTH_CLOSING_PUNCTUATION
    if unicodedata.category(first)[0] in "LN":
        return follows_unspaced or bool(UNSPACED_LETTER.match(first))
    return follows_unspaced and first in "“‘"
