"""Glossary terms: selection for the decoder prompt, and spelling correction of the transcript."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace
from rapidfuzz import fuzz, process

from subtool.document import Word
from subtool.speech.text import join_texts, normalize_text
from subtool.whisper.tokenizer import Tokenizer

MAX_GLOSSARY_TOKENS = 100  # a longer prompt slows every window and weakens each term; guess
MIN_PROMPT_TERM_SIMILARITY_PERCENT = 65  # to the transcript; guess
# A near match is corrected only if it is similar, has low confidence and is long enough.
MIN_FUZZY_MATCH_SIMILARITY_PERCENT = 80  # guess
MAX_FUZZY_MATCH_CONFIDENCE = 0.7  # guess
MIN_FUZZY_MATCH_CHARACTERS = 6  # guess
MIN_RECASED_CHARACTERS = 4  # any shorter string is a word in some language; guess
MAX_TERM_WORDS = 6  # transcript words that can match one term; guess


def is_within_prompt_limit(terms: Sequence[str], tokenizer: Tokenizer) -> bool:
    if len(terms) >= MAX_GLOSSARY_TOKENS:
        return False
    return len(tokenizer.encode(format_terms(terms))) <= MAX_GLOSSARY_TOKENS


def format_terms(terms: Sequence[str]) -> str:
    return f" {', '.join(terms)}." if terms else ""


def select_similar_terms(terms: Sequence[str], text: str, tokenizer: Tokenizer) -> list[str]:
    """Return the `terms` that best match part of `text` and fit in MAX_GLOSSARY_TOKENS tokens."""
    matches = process.extract(
        text.casefold(),
        terms,
        scorer=fuzz.partial_ratio,
        processor=str.casefold,
        score_cutoff=MIN_PROMPT_TERM_SIMILARITY_PERCENT,
        limit=MAX_GLOSSARY_TOKENS // 2,
    )
    selected: list[str] = []
    for term, _, _ in matches:
        if is_within_prompt_limit([*selected, term], tokenizer):
            selected.append(term)
    return selected


def apply_glossary[W: Word](
    words: Sequence[W], terms: Sequence[str], tokenizer: Tokenizer
) -> list[W]:
    """Return `words` with each word sequence that matches one of `terms` spelled as that term.

    A sequence matches if it differs only in case and spacing, or is a low-confidence proper noun
    that is similar to the term. The longest sequence takes precedence.
    """
    matcher, corrected, index = _TermMatcher(terms, tokenizer), [], 0
    while index < len(words):
        for word_count in range(min(MAX_TERM_WORDS, len(words) - index) if terms else 0, 0, -1):
            run = words[index : index + word_count]
            if term := matcher.find_term(run):
                corrected += _replace_with_term(run, term)
                index += word_count
                break
        else:
            corrected.append(words[index])
            index += 1
    return corrected


class _TermMatcher:
    def __init__(self, terms: Sequence[str], tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        # Normalisation makes C++ equal to C, so skip terms that start or end with a symbol.
        stripped = [term.rstrip(".!?") for term in terms]
        kept = [term for term in stripped if normalize_text(term[:1]) and normalize_text(term[-1])]
        self.terms = set(kept)
        self.terms_by_key = {normalize_text(term): term for term in kept}
        self.keys_by_word_count = defaultdict[int, list[str]](list)
        for key, term in self.terms_by_key.items():
            self.keys_by_word_count[len(term.split())].append(key)

    def find_term(self, words: Sequence[Word]) -> str | None:
        """Return the glossary term that the joined `words` spell, exactly or nearly, or None."""
        _, text, _ = _split_outer_punctuation(join_texts(words))
        if text in self.terms:
            return text
        if term := self.terms_by_key.get(normalize_text(text)):
            term = None if self._is_common_phrase(text, term) else term
        elif min(word.probability for word in words) < MAX_FUZZY_MATCH_CONFIDENCE:
            term = self._find_fuzzy_match(text)
        # Punctuation that the term lacks prevents a match: "I'd" and ID, "1.5" and 15, any comma.
        return term if term and _find_punctuation(text) <= _find_punctuation(term) else None

    def _is_common_phrase(self, text: str, term: str) -> bool:
        """Return whether `text` is ordinary words, not a misspelt `term`: "who" is not "WHO"."""
        is_title_case_word = term.istitle() and term.isalpha()
        if text.islower() and (len(text) < MIN_RECASED_CHARACTERS or is_title_case_word):
            return True
        words = text.replace("-", " ").lower().split()
        return text[1:] == text[1:].lower() and all(map(self._is_common_word, words))

    def _find_fuzzy_match(self, text: str) -> str | None:
        """Return the most similar term if `text` seems a misspelt proper noun, else None."""
        normalized, words = normalize_text(text), text.split()
        if len(normalized) < MIN_FUZZY_MATCH_CHARACTERS or not text[0].isupper():
            return None
        keys = self.keys_by_word_count[len(words)]
        key, _, _ = process.extractOne(
            normalized, keys, scorer=fuzz.ratio, score_cutoff=MIN_FUZZY_MATCH_SIMILARITY_PERCENT
        ) or 3 * [""]
        # A term with a suffix ("Ahab's", "Nantucketer"), or a prefix of a term, is not an error.
        if normalized.startswith(key) or key.startswith(normalized):
            return None
        term = self.terms_by_key[key]
        for word, expected in zip(words, term.split(), strict=True):
            is_mismatch = normalize_text(word) != normalize_text(expected)
            if is_mismatch and (not word[0].isupper() or self._is_common_word(word)):
                return None
        return term

    def _is_common_word(self, word: str) -> bool:
        """Return whether `word` is a single token, as common words are in Whisper's vocabulary."""
        return any(len(self.tokenizer.encode(f" {form}")) == 1 for form in (word, word.lower()))


def _find_punctuation(text: str) -> set[str]:
    """Return the punctuation marks in `text`, except hyphens, each with any following space."""
    return set(re.findall(r"[^\w\s-] ?", text.replace("’", "'")))


def _split_outer_punctuation(text: str) -> tuple[str, str, str]:
    """Split `text` into (leading space and punctuation, body, trailing punctuation)."""
    indices = [index for index, character in enumerate(text) if normalize_text(character)] or [0]
    return text[: indices[0]], text[indices[0] : indices[-1] + 1], text[indices[-1] + 1 :]


def _replace_with_term[W: Word](words: Sequence[W], term: str) -> list[W]:
    """Return `words` spelled as `term`, merged into one word if the word counts differ."""
    prefix, body, suffix = _split_outer_punctuation(join_texts(words))
    if term.islower() and body[0].isupper():  # keep a sentence-initial capital
        term = term[0].upper() + term[1:]
    if body == term:
        return list(words)
    texts = re.findall(" ?[^ ]+", prefix + term + suffix)
    if len(texts) == len(words):
        return [replace(word, text=text) for word, text in zip(words, texts, strict=True)]
    return [replace(words[0], text="".join(texts), end=words[-1].end)]
