"""Break costs by word class, loaded from grammars/<language>.toml, and language guessing.

A grammar file lists lower-case words under the keys of WORD_CLASSES. `-ous` matches every word with
that suffix and `qu'-` every word with that prefix. `fixed_phrases` lists phrases that should not be
split, with `_` between their words. `has_capitalized_nouns` means that two consecutive capitalised
words are not assumed to be a name. `hesitations` lists case-insensitive regular expressions, which
match whole words except in a script without spaces. A file may have only that key.
"""

import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from subtool.document import Document
from subtool.preset.schema import get_layout_language
from subtool.text_segmentation import UNSPACED_CHARACTER

GRAMMAR_DIRECTORY = Path(__file__).with_name("grammars")

# All layout costs share one unitless scale, on which a break after a sentence costs 0.
DEFAULT_BREAK_COST = 11.0  # between two unclassified words; guess
MAX_WEAK_PENALTY = 8.0  # the largest `penalty_after` of a weakly binding word; guess


class WordClass(NamedTuple):
    cost_before: float = DEFAULT_BREAK_COST  # cost of a break before the word
    penalty_after: float = 0.0  # added to the cost of a break after the word


# The costs are guesses.
WORD_CLASSES = {
    "conjunctions": WordClass(cost_before=5, penalty_after=16),
    "coordinators": WordClass(cost_before=6, penalty_after=22),
    "prepositions": WordClass(cost_before=7.5, penalty_after=20),
    "determiners": WordClass(cost_before=9.5, penalty_after=24),
    "subject_pronouns": WordClass(cost_before=6.5, penalty_after=18),
    "pronouns": WordClass(cost_before=10, penalty_after=4),  # as likely an object as a subject
    "auxiliaries": WordClass(cost_before=8.5, penalty_after=8),
    "verbs": WordClass(cost_before=10.5),  # listed only to distinguish them from nouns
    "modifiers": WordClass(penalty_after=7),
    "titles": WordClass(cost_before=10, penalty_after=24),
    # In languages that mark the end of a clause by a suffix.
    "clause_ends": WordClass(penalty_after=-7),
    "phrase_ends": WordClass(penalty_after=-3),
    "postpositives": WordClass(cost_before=14),  # bind to the preceding word
}
# In a language without a grammar file, a very short word is probably a function word. Guesses.
MAX_SHORT_WORD_LETTERS = 2
SHORT_WORD_CLASS = WordClass(cost_before=9, penalty_after=8)
# These do not affect the cost of a break before a word. All other classes are function words.
CONTENT_WORD_CLASSES = {"modifiers", "titles", "clause_ends", "phrase_ends"}

SCRIPT_RANGES_BY_LANGUAGE = {
    "ja": "\u3041-\u30ff",
    "ko": "\uac00-\ud7a3",
    "zh": "\u4e00-\u9fff",
    "th": "\u0e01-\u0e5b",
    "ar": "\u0621-\u064a",
    "he": "\u05d0-\u05ea",
    "hi": "\u0901-\u097f",
}
LANGUAGE_SAMPLE_CUES = 200  # cues used to guess the language; guess
MIN_SCRIPT_FRACTION = 0.2  # of all letters; guess (Japanese is about half kana)
MIN_FUNCTION_WORD_FRACTION = 0.25  # of all words; guess (running text has about half)


class WordTraits(NamedTuple):
    cost_before: float
    penalty_after: float
    word_classes: frozenset[str] = frozenset()
    is_function_word: bool = False


class Grammar:
    """The word classes of one language. Empty for a language without a grammar file."""

    def __init__(self, table: dict) -> None:
        self.has_capitalized_nouns = bool(table.get("has_capitalized_nouns"))
        phrases = [phrase.split("_") for phrase in table.get("fixed_phrases", "").split()]
        self.phrase_bigrams = {tuple(phrase) for phrase in phrases if len(phrase) == 2}
        # An idiom is a fixed phrase of three or more words. The key is its first two words.
        self.idioms_by_bigram: dict[tuple[str, str], list[list[str]]] = {}
        for phrase in phrases:
            if len(phrase) > 2:
                self.idioms_by_bigram.setdefault((phrase[0], phrase[1]), []).append(phrase)
        self.hesitation_pattern = _compile_hesitations(table.get("hesitations", ()))
        self.classes_by_word: dict[str, list[str]] = {}
        self._affixes: list[tuple[str, tuple[str, ...], tuple[str, ...]]] = []
        for word_class in WORD_CLASSES:
            entries = table.get(word_class, "").split()
            prefixes = tuple(entry[:-1] for entry in entries if entry.endswith("-"))
            suffixes = tuple(entry[1:] for entry in entries if entry.startswith("-"))
            if prefixes or suffixes:
                self._affixes.append((word_class, prefixes, suffixes))
            for entry in entries:
                self.classes_by_word.setdefault(entry, []).append(word_class)

    def get_traits(self, word: str) -> WordTraits:
        """Return the classes and break costs of lower-case `word`; if unlisted, use its affixes."""
        word_classes = self.classes_by_word.get(word) or [
            word_class
            for word_class, prefixes, suffixes in self._affixes
            if word.startswith(prefixes) or word.endswith(suffixes)
        ]
        if not self.classes_by_word and word.isalpha() and len(word) <= MAX_SHORT_WORD_LETTERS:
            return WordTraits(*SHORT_WORD_CLASS)
        # Use the mean, so that a break before "of" (also a postpositive) costs more than one
        # before other prepositions.
        function_classes = [name for name in word_classes if name not in CONTENT_WORD_CLASSES]
        costs = [WORD_CLASSES[name].cost_before for name in function_classes]
        cost_before = sum(costs) / len(costs) if costs else DEFAULT_BREAK_COST
        penalties = [0, *(WORD_CLASSES[name].penalty_after for name in word_classes)]
        penalty_after = min(penalties) if min(penalties) < 0 else max(penalties)
        return WordTraits(cost_before, penalty_after, frozenset(word_classes), bool(costs))

    def is_conjunction(self, word: str, text: str) -> bool:
        """Return whether lower-case `word` is a conjunction, given its punctuated `text`.

        A question or an exclamation is not. Without word lists, an unpunctuated word of one
        letter is assumed to be one.
        """
        if any(mark in text for mark in "?!？！؟"):
            return False
        if not self.classes_by_word:
            return len(text) == 1 and text.isalpha()
        word_classes = self.classes_by_word.get(word) or self.classes_by_word.get(f"{word}-", [])
        return "conjunctions" in word_classes or "coordinators" in word_classes


def _compile_hesitations(patterns: Sequence[str]) -> re.Pattern[str] | None:
    """Return a regex for any of `patterns`. Part of a hyphenated word ("uh-huh") does not match."""
    if not patterns:
        return None
    alternatives = "|".join(patterns)
    if not UNSPACED_CHARACTER.search(alternatives):
        alternatives = rf"\b(?<!\w[-'’.])(?:{alternatives})\b(?![-'’.]\w)"
    return re.compile(alternatives, re.IGNORECASE)


def compute_break_cost(previous: WordTraits, following: WordTraits) -> float:
    """Return the cost of a line or cue break between the words `previous` and `following`.

    A `previous.penalty_after` up to MAX_WEAK_PENALTY is divided by 3 if `following` starts a
    phrase, as between "I can" and "if".
    """
    is_weak = 0 < previous.penalty_after <= MAX_WEAK_PENALTY
    if is_weak and following.cost_before <= WORD_CLASSES["prepositions"].cost_before:
        return following.cost_before + previous.penalty_after / 3
    return following.cost_before + previous.penalty_after


@cache
def load_grammar(language: str) -> Grammar:
    base_language = get_layout_language(language)
    if base_language not in _list_grammar_languages():
        return Grammar({})
    return Grammar(tomllib.loads((GRAMMAR_DIRECTORY / f"{base_language}.toml").read_text("utf-8")))


def resolve_language(document: Document) -> str:
    if document.language != "und":
        return document.language
    return guess_language(" ".join(cue.text for cue in document.cues[:LANGUAGE_SAMPLE_CUES]))


def guess_language(text: str) -> str:
    """Return the language of `text` by its script or function words; "und" if neither decides."""
    letter_count = sum(map(str.isalpha, text))
    for language, script_range in SCRIPT_RANGES_BY_LANGUAGE.items():
        if len(re.findall(f"[{script_range}]", text)) > MIN_SCRIPT_FRACTION * letter_count:
            return language
    word_counts = Counter(re.findall(r"[\w']+", text.lower().replace("’", "'")))
    best_language, best_count = "und", MIN_FUNCTION_WORD_FRACTION * word_counts.total()
    for language in _list_grammar_languages():
        if language not in SCRIPT_RANGES_BY_LANGUAGE:
            known_words = word_counts.keys() & load_grammar(language).classes_by_word.keys()
            if (match_count := sum(word_counts[word] for word in known_words)) > best_count:
                best_language, best_count = language, match_count
    return best_language


@cache
def _list_grammar_languages() -> list[str]:
    """Return the languages that have a grammar file, with English first so that it wins ties."""
    tags = (path.stem for path in GRAMMAR_DIRECTORY.glob("*.toml"))
    return sorted(tags, key=lambda tag: (tag != "en", tag))
