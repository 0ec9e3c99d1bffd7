"""Sentence ends, dialogue dashes, unspaced scripts, and splitting and joining words."""

import re
from collections.abc import Callable
from itertools import pairwise

SENTENCE_MARKS = tuple(".!?。！？؟।॥։።۔")
QUOTES = "\"'“”„‘’«»‹›"
TRAILING_QUOTES_AND_BRACKETS = f"{QUOTES})]）」』 \u00a0\u202f"
SECOND_SPEAKER = re.compile(r"\n[-–—]")
_LEADING_DASH = re.compile(r"^[-–—] *", re.MULTILINE)
_LONE_DASH = re.compile(r"^[-–—] *(?=[^\s\-–—])")
_MINUS_SIGN = re.compile(r"\n[-–—]\d")

# Regex character ranges of the scripts that have no spaces between words.
_MYANMAR_KHMER_KANA_HAN = "\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
# For layout: with Thai, Lao, rare Han characters and full-width punctuation.
UNSPACED_SCRIPTS = (
    f"{_MYANMAR_KHMER_KANA_HAN}\u0e01-\u0eff\U00020000-\U0003ffff\u3001-\u303f\uff01-\uff9f"
)
UNSPACED_CHARACTER = re.compile(f"[{UNSPACED_SCRIPTS}]")
# For decoded tokens: with Thai, Lao and Tibetan, and without full-width punctuation.
UNSPACED_LETTER = re.compile(f"[{_MYANMAR_KHMER_KANA_HAN}\u0e00-\u0fff]")

_TOKEN_BODY = re.compile(
    rf"(?=\w)[{UNSPACED_SCRIPTS}]|[^\W{UNSPACED_SCRIPTS}][^\s{UNSPACED_SCRIPTS}]*"
)
_TOKEN_PREFIX = re.compile(r"\n|\s+(?:[«‹„“(\[¿¡♪\-–—]\s*)*\S*$|[「『（《【“]+$|$")


def is_sentence_end(text: str) -> bool:
    """Return whether `text` ends in a sentence mark or an ellipsis, before any closing quote."""
    return text.rstrip(TRAILING_QUOTES_AND_BRACKETS).endswith((*SENTENCE_MARKS, "…"))


def find_token_starts(text: str) -> list[int]:
    """Return where each word or CJK/Thai character of `text` starts, leading space included."""
    starts = [0]
    for previous, following in pairwise(_TOKEN_BODY.finditer(text)):
        separator = text[previous.end() : following.start()]
        prefix = _TOKEN_PREFIX.search(separator)
        offset = separator.index("\n") if "\n" in separator else prefix.start() if prefix else 0
        starts.append(previous.end() + offset)
    return starts


def split_tokens(text: str) -> list[str]:
    return [text[start:stop] for start, stop in pairwise([*find_token_starts(text), len(text)])]


def is_unspaced(character: str) -> bool:
    return bool(UNSPACED_CHARACTER.match(character))


def join_lines(*texts: str, is_unspaced: Callable[[str], bool] = is_unspaced) -> str:
    """Return all lines of `texts` joined by spaces, except within scripts that use none."""
    lines = [line for text in texts for line in map(str.strip, text.split("\n")) if line]
    return "".join(lines[:1]) + "".join(
        line if is_unspaced(previous[-1]) and is_unspaced(line[0]) else f" {line}"
        for previous, line in pairwise(lines)
    )


def split_speaker_texts(text: str) -> list[str]:
    """Return the part of cue `text` that each speaker says, without the dialogue dashes.

    `text` has one speaker unless a line after the first starts with a dash. A cue's only dash is a
    minus sign if a digit follows it.
    """
    dash_count = len(_LEADING_DASH.findall(text))
    if not SECOND_SPEAKER.search(text) or (dash_count == 1 and _MINUS_SIGN.search(text)):
        return [text]
    return [part.strip() for part in _LEADING_DASH.split(text) if part.strip()] or [text]


def remove_lone_dash(text: str) -> str:
    """Return `text`, a part of a dialogue, without its dash if it has only one speaker."""
    return text if SECOND_SPEAKER.search(text) else _LONE_DASH.sub("", text)


def split_word_texts(text: str) -> list[str]:
    """Split cue `text` into words with leading spaces, and no newlines or dialogue dashes."""
    line = join_lines(*split_speaker_texts(text))
    return split_tokens(line if is_unspaced(line[:1]) else f" {line}") if line else []
