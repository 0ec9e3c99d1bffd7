"""Text width, word count and reading speed as style guides define them.

The layout, the checker and the editor share these functions, so their counts agree.
"""

import re
import unicodedata
from functools import lru_cache

from subtool.preset.schema import FULL_WIDTH_LANGUAGES, Layout, get_layout_language

UNSPACED_LANGUAGES = frozenset({"ja", "zh", "th", "lo", "km", "my", "bo"})
# Unicode name prefixes of the vowel points and tone marks that have zero width. Indic scripts are
# not listed, because each of their signs counts as a character.
ZERO_WIDTH_MARK_NAME = re.compile("THAI|LAO|ARABIC|HEBREW|COMBINING|VARIATION|KHMER|MYANMAR")
# Curly quotes, dashes and ellipses: rendered full-width among full-width characters.
AMBIGUOUS_WIDTH_PUNCTUATION = "“”‘’…‥—―"


def measure_width(text: str, language: str) -> float:
    """Return the width of `text` in characters, with spaces and punctuation but not newlines.

    In Chinese, Japanese and Korean a half-width character counts as 0.5. In other languages a
    full-width letter, as in a foreign passage, counts as 2.
    """
    is_full_width_language = _is_full_width_language(language)
    if text.isascii():
        return (len(text) - text.count("\n")) * (0.5 if is_full_width_language else 1)
    return sum(
        _measure_character_width(character, is_full_width_language)
        for character in unicodedata.normalize("NFC", text)
    )


def measure_line_widths(text: str, language: str) -> list[float]:
    return [measure_width(line, language) for line in text.split("\n")]


def count_words(text: str, language: str) -> int:
    """Return the number of words in `text`; 0 if `language` is written without spaces."""
    if get_layout_language(language) in UNSPACED_LANGUAGES:
        return 0
    return sum(word.isalnum() or any(map(str.isalnum, word)) for word in text.split())


def compute_reading_speed(text: str, duration_ms: int, language: str) -> float:
    return measure_width(text, language) * 1000 / max(duration_ms, 1)


def compute_reading_time_ms(character_count: float, word_count: int, rules: Layout) -> float:
    """Return the time needed to meet both the character rate and the word rate of `rules`."""
    character_time_ms = character_count * 1000 / rules.reading_speed if rules.reading_speed else 0
    word_time_ms = word_count * 60_000 / rules.words_per_minute if rules.words_per_minute else 0
    return max(character_time_ms, word_time_ms)


@lru_cache(maxsize=256)
def _is_full_width_language(language: str) -> bool:
    return get_layout_language(language) in FULL_WIDTH_LANGUAGES


@lru_cache(maxsize=16384)
def _measure_character_width(character: str, is_full_width_language: bool) -> float:
    category = unicodedata.category(character)
    if category == "Cf" or character == "\n":
        return 0
    if category == "Mn" and ZERO_WIDTH_MARK_NAME.match(unicodedata.name(character, "")):
        return 0
    is_wide = unicodedata.east_asian_width(character) in "WF"
    if is_full_width_language:
        return 1 if is_wide or character in AMBIGUOUS_WIDTH_PUNCTUATION else 0.5
    return 2 if is_wide and category != "So" else 1
