"""Split cue text into words, and decide which are misspelt, given a dictionary lookup."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import regex

from subtool.text_segmentation import UNSPACED_SCRIPTS

APOSTROPHES = "'’ʼ"
MAX_WORD_LENGTH = 100  # characters; Hunspell rejects longer words

# A letter, mark or digit of a script that has spaces; or a zero-width joiner or non-joiner.
_CHARACTER = rf"[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--[{UNSPACED_SCRIPTS}ʼ]]"
_PART = rf"{_CHARACTER}+(?:[{APOSTROPHES}·״\u00ad\u2060]{_CHARACTER}+)*"
_PART_PATTERN = regex.compile(_PART, regex.V1)
_ADDRESS = r"(?:https?://|www\.)\S+|[@#]\w+|[\w.+-]{1,64}@\w\S*|[\w-]{1,63}\.(?:com|org|net)\b\S*"
_TOKEN_PATTERN = regex.compile(rf"{_ADDRESS}|(?P<word>{_PART}(?:[-‐‑.]{_PART})*)", regex.V1)
_NORMALIZATION_TABLE = str.maketrans("’ʼ‐‑", "''--", "\u00ad\u2060")


class TextRange(NamedTuple):
    """The characters `text[start:end]`."""

    start: int
    end: int


class Token(NamedTuple):
    """A word, whose parts may be joined by hyphens or dots, and punctuation that may be its own."""

    text: str
    prefix: str  # an apostrophe, as in 'em, or ""
    suffix: str  # an apostrophe, dot or hyphen, as in goin', etc. and wh-; or ""


def normalize_word(word: str) -> str:
    """Return `word` in NFC, with ASCII apostrophes and hyphens, and no invisible characters."""
    return unicodedata.normalize("NFC", word).translate(_NORMALIZATION_TABLE)


def iter_tokens(text: str) -> Iterator[tuple[int, Token]]:
    """Yield (offset, token) for each word of `text`, skipping addresses and unspaced scripts."""
    for match in _TOKEN_PATTERN.finditer(text):
        if word := match["word"]:
            start, end = match.span()
            before, after = text[max(start - 1, 0) : start], text[end : end + 1]
            prefix = "'" if before and before in f"{APOSTROPHES}‘" else ""
            suffix = "-" if after == "—" and not text[end + 1 : end + 2].strip() else after
            suffix = normalize_word(suffix) if suffix in f"{APOSTROPHES}.-‐‑" else ""
            yield start, Token(word, prefix, suffix)


def list_glossary_words(terms: Iterable[str]) -> list[str]:
    """Return the distinct words of `terms`. Each counts alone, such as a surname."""
    words = (word for term in terms for word in _PART_PATTERN.findall(normalize_word(term)))
    return list(dict.fromkeys(words))


def capitalize_first(word: str) -> str:
    return word[:1].upper() + word[1:]


class SpellingRules:
    """Combines the dictionary lookup `is_in_dictionary` with the glossary and rules for speech."""

    def __init__(
        self, is_in_dictionary: Callable[[str], bool], terms: Iterable[str], is_english: bool
    ) -> None:
        self._is_in_dictionary, self._is_english = is_in_dictionary, is_english
        self.glossary_words = list_glossary_words(terms)
        self._glossary_forms = {
            form
            for word in self.glossary_words
            for form in (word, capitalize_first(word), word.upper())
        }

    def find_misspelt_parts(self, token: Token) -> list[TextRange]:
        """Return the range, in `token.text`, of each misspelt part between hyphens or dots."""
        word = normalize_word(token.text)
        forms = dict.fromkeys((word, token.prefix + word, word + token.suffix))
        if len(word) > MAX_WORD_LENGTH or any(map(self._is_known, forms)):
            return []
        matches = list(_PART_PATTERN.finditer(token.text))
        parts = [normalize_word(match[0]) for match in matches]
        if token.suffix == "-":  # the speaker broke off
            parts.pop()
        elif token.suffix == "'" and self._is_english and parts[-1].lower().endswith("in"):
            parts[-1] += "G" if parts[-1].isupper() else "g"
        return [
            TextRange(*match.span())
            for match, part, next_part in zip(matches, parts, [*parts[1:], ""], strict=False)
            if not (_is_stutter(part, next_part) or self._is_part_correct(part))
        ]

    def _is_part_correct(self, part: str) -> bool:
        if len(part) < 2 or any(map(str.isnumeric, part)) or self._is_known(part):
            return True
        stem, _, ending = part.rpartition("'")
        if self._is_english:
            return ending.lower() in ("s", "d", "ll", "ve") and bool(stem) and self._is_known(stem)
        # A name with a case ending (Emo'nun) or after an elided word (d'Emo).
        return bool(stem) and (stem in self._glossary_forms or ending in self._glossary_forms)

    def _is_known(self, word: str) -> bool:
        if word in self._glossary_forms or self._is_in_dictionary(word):
            return True
        return "'" in word and self._is_in_dictionary(word.replace("'", "’"))


def _is_stutter(part: str, next_part: str) -> bool:
    """Return whether `part` is a false start of `next_part`, as in th-there."""
    return len(part) < len(next_part) and next_part.casefold().startswith(part.casefold())
