"""Parsing of a plain-text script into words and sections.

A section is a unit that a speaker may omit: a sentence, a line, a speaker label or a bracketed
stage direction.
"""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from subtool.captions.text_metrics import measure_width
from subtool.captions.words import interpolate_word_times
from subtool.errors import SubtoolError
from subtool.files import MEGABYTE, read_text
from subtool.text_segmentation import SENTENCE_MARKS, is_unspaced

MAX_SCRIPT_BYTES = 10 * MEGABYTE  # 24 hours of English speech is 1.3 MB
MIN_WRAPPED_LINE_CHARACTERS = 60  # such a line continues unless it ends a sentence; guess
WORD_PROCESSOR_SUFFIXES = {".doc", ".docx", ".odt", ".pages", ".pdf", ".rtf"}

# ANSI colour codes, control characters, soft hyphens, zero-width spaces and direction marks.
# Zero-width joiners are kept.
_INVISIBLE_TEXT = re.compile(
    r"\x1b\[[0-9;]*m|"
    "[\0-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
)
_WHITESPACE = re.compile(r"[^\S\xa0\u202f]\s*|\s{2,}")
_LONG_UNBROKEN_TEXT = re.compile("[^ ]{21,}")  # text from the web may have only no-break spaces
_SECTION_END = re.compile(rf"(?:[{''.join(SENTENCE_MARKS)}…:：]\W*|[])）】][.,;]?)$")
_SECTION_START = re.compile(r"\s*[\[(（【]")
_OPENING_PUNCTUATION = re.compile(r"\s*[¿¡«„“‘\[(（【「『《]+|\s[-–]")


class ScriptWord(NamedTuple):
    text: str  # includes its leading space and its punctuation
    line_number: int  # 1-based
    is_section_start: bool


def read_script(path: Path, encoding: str | None = None) -> list[ScriptWord]:
    if path.suffix.lower() in WORD_PROCESSOR_SUFFIXES:
        raise SubtoolError(f"{path}: is not plain text; save the script as a .txt file")
    if words := parse_script(read_text(path, encoding, MAX_SCRIPT_BYTES)):
        return words
    raise SubtoolError(f"{path}: has no words to align; pass a file with the spoken text")


def parse_script(text: str) -> list[ScriptWord]:
    """Return the words of `text`, skipping lines with no letter or digit, such as `* * *`."""
    words: list[ScriptWord] = []
    previous_line = ""
    for line_number, raw_line in enumerate(unicodedata.normalize("NFC", text).split("\n"), 1):
        line = _normalize_line(raw_line)
        is_continuation = bool(previous_line) and (
            line[:1].islower() or measure_width(previous_line, "und") >= MIN_WRAPPED_LINE_CHARACTERS
        )
        separator = "" if _is_joined_without_space(previous_line, line, is_continuation) else " "
        for index, word in enumerate(_split_words(separator + line) if line else ()):
            is_section_start = (index == 0 and not is_continuation) or bool(
                _SECTION_END.search(words[-1].text[-9:]) or _SECTION_START.match(word)
            )
            words.append(ScriptWord(word, line_number, is_section_start))
        previous_line = line
    return words


def _normalize_line(line: str) -> str:
    """Remove invisible text and collapse whitespace. Return "" if no letter or digit remains."""
    line = _WHITESPACE.sub(" ", _INVISIBLE_TEXT.sub("", line)).strip()
    line = _LONG_UNBROKEN_TEXT.sub(lambda match: match[0].replace("\xa0", " "), line)
    return line if _has_alphanumeric(line) else ""


def _is_joined_without_space(previous_line: str, line: str, is_continuation: bool) -> bool:
    """Return whether `line` joins `previous_line` with no space, as after a hyphen or in Chinese.

    `is_continuation` means that `line` continues a wrapped line. Separate lines of unpunctuated
    Chinese keep a space, because nothing else delimits them.
    """
    if is_unspaced(previous_line[-1:]) and is_unspaced(line):
        return is_continuation or not previous_line[-1].isalnum()
    return is_continuation and previous_line[-1] in "-—" and previous_line[-2:-1].isalpha()


def _split_words(line: str) -> Iterator[str]:
    """Yield the words of `line` with their punctuation. In Chinese, each character is a word."""
    word = pending_prefix = ""
    for token in (timed.text for timed in interpolate_word_times(line, (0, 0))):
        if _has_alphanumeric(token):
            if word:
                yield word
            word, pending_prefix = pending_prefix + token, ""
        elif pending_prefix or not word or _OPENING_PUNCTUATION.fullmatch(token):
            pending_prefix += token
        else:
            word += token
    yield word + pending_prefix


def _has_alphanumeric(text: str) -> bool:
    return any(map(str.isalnum, text))
